// The table of series. It is one stop for Tab, and the arrow keys move within it.

import { choose, chosen, settle } from "./address.js";
import { ask, byId, emptyRow, node, showRows } from "./dom.js";
import { count, fixed, seriesName, times } from "./format.js";

// A sound is foreseen so well that its bands hide under its line, so the page opens on another series.
const suitsOpening = ({ pcm, samples }) => !pcm && samples > 0;
const viewOf = ({ topic, partition, name, match }) => ({ topic, partition, series: name, field: match });

const body = byId("series-rows");
let rows = new Map();  // by key; rows are kept across refreshes so that focus and clicks survive

export async function refreshTable() {
  const search = byId("search").value;
  const { series, matches, total } = await ask("series", { search });
  if (search !== byId("search").value) return;
  if (!chosen() && series.length) settle(viewOf(series.find(suitsOpening) ?? series[0]));

  rows = new Map(series.map((each) => [each.key, fill(rows.get(each.key) ?? newRow(), each, series)]));
  showRows(body, rows.size ? [...rows.values()] : [emptyRow(total ? "No series matches" : "No series so far", 4)]);
  markChosen();
  byId("series-note").textContent =
    series.length < total ? `Showing ${count(series.length)} of ${count(matches)}${search ? " matches" : ""}, largest first` : "";
}

export function markChosen() {
  const view = chosen();
  const namesakes = [...rows.values()].filter((row) => row.view.series === view?.series && row.view.topic === (view.topic ?? row.view.topic));
  const marked = namesakes.find((row) => `${row.view.partition}` === view.partition) ?? namesakes[0];
  const stop = body.querySelector("tr:focus-within") ?? marked ?? body.firstElementChild;
  for (const row of rows.values()) {
    row.querySelector("button").ariaPressed = row === marked;
    row.querySelector("button").tabIndex = row === stop ? 0 : -1;
  }
}

function newRow() {
  const name = node("button", "", node("span", "name"), node("small", "brief"));
  const row = node("tr", "", node("td", "", name), node("td"), node("td"), node("td"));
  row.addEventListener("click", () => choose(row.view));
  return row;
}

function fill(row, series, all) {
  const namesake = all.some(({ key, topic, name }) => key !== series.key && topic === series.topic && name === series.name);
  const details = [
    all.some(({ topic }) => topic !== series.topic) && series.topic,
    namesake && `partition ${series.partition}`,
    series.match ?? (series.fields.join(", ") || "no numbers"),
  ];
  const texts = [
    seriesName(series.name), details.filter(Boolean).join(" · "),
    count(series.samples), fixed(series.bits_per_value), times(series.ratio),
  ];
  row.querySelectorAll("button > *, td + td").forEach((element, index) => {
    if (element.textContent !== texts[index]) element.textContent = texts[index];
  });
  row.view = viewOf(series);
  return row;
}

body.addEventListener("focusin", markChosen);
body.addEventListener("keydown", (event) => {
  const row = event.target.closest("tr");
  const next = {
    ArrowUp: row.previousElementSibling, ArrowDown: row.nextElementSibling,
    Home: body.firstElementChild, End: body.lastElementChild,
  }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  next?.querySelector("button").focus();
  next?.scrollIntoView({ block: "nearest" });
});
