// The latest alarms. Each is a link to its place in the chart.

import { addressOf, chosen } from "./address.js";
import { byId, emptyRow, node, showRows } from "./dom.js";
import { fixed, moment, seriesName } from "./format.js";

let rows = new Map();  // by address, so that focus and clicks survive a refresh

export function showAlarms({ alarms, alarms_sampled, topics }, whyNone) {
  rows = new Map(alarms.map((alarm) => [addressOf(alarm), rows.get(addressOf(alarm)) ?? rowOf(alarm, topics.length > 1)]));
  showRows(byId("alarm-rows"), rows.size ? [...rows.values()] : [emptyRow(whyNone ?? "No alarm since this worker started", 3)]);
  byId("alarms-note").textContent = alarms_sampled ? "on a sample of the series" : "";
  markAlarm();
}

export function markAlarm() {
  for (const [address, row] of rows) row.querySelector("a").ariaCurrent = address === addressOf(chosen() ?? {});
}

function rowOf(alarm, withTopic) {
  const where = [withTopic && alarm.topic, seriesName(alarm.series), alarm.field].filter(Boolean).join(" · ");
  const link = node("a", "", node("span", "name", where), node("small", "", alarm.why));
  link.href = addressOf(alarm);
  link.addEventListener("click", () => byId("trace").scrollIntoView({ block: "nearest" }));
  return node("tr", "", node("td", "", link), node("td", "", ...moment(alarm.time).split(" ").map((part) => node("div", "", part))), node("td", "", fixed(alarm.bits, 0)));
}
