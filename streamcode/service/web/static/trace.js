// The chart of the chosen field: its latest samples, or those around an alarm.

import { addressOf, choose, chosen, settle } from "./address.js";
import { drawNoTrace, drawTrace } from "./charts.js";
import { ask, byId, showOptions } from "./dom.js";
import { seriesName } from "./format.js";

const PIXELS_A_SAMPLE = 4;
const menu = byId("field");
let drawn = null;  // the address whose samples are in the chart

menu.addEventListener("change", () => choose({ ...chosen(), field: menu.value, alarm: null }));

function frame(view, fields, note = "") {
  byId("trace-name").textContent = view ? seriesName(view.series) : "Samples and forecast";
  showOptions(menu, fields, view?.field);
  byId("trace-note").textContent = note;
  byId("latest").hidden = view?.alarm == null;
  byId("latest").href = addressOf({ ...view, alarm: null });
}

// A curve must never stand under another's name, so it goes as soon as the address changes.
export function clearOldTrace(reason) {
  if (drawn === location.hash) return;
  const view = chosen();
  const sameSeries = drawn && view?.series === new URLSearchParams(drawn.slice(1)).get("series");
  frame(view, sameSeries ? [...menu].map(({ value }) => value) : []);
  drawNoTrace(reason);
  drawn = null;
}

export async function refreshTrace() {
  const [address, view] = [location.hash, chosen()];
  if (!view) return clearOldTrace("No series so far");
  const samples = Math.round(byId("trace-chart").clientWidth / PIXELS_A_SAMPLE);
  const trace = await ask("trace", { ...view, samples });
  if (address !== location.hash) return;
  if (view.field == null && trace?.values.length) settle({ ...view, field: trace.field });
  frame({ ...view, field: trace?.field }, trace?.fields ?? [], trace?.values.length ? noteOf(trace) : "");
  if (trace?.values.length) drawTrace(trace);
  else drawNoTrace(whyEmpty(trace, view));
  drawn = location.hash;
}

function noteOf({ ended, held, at }) {
  if (at != null) return "The samples around the alarm.";
  if (ended) return "The input has ended. These are its last samples.";
  return held ? "" : "This worker no longer reads this partition: it has moved, or is being recovered. These are the last samples here.";
}

function whyEmpty(trace, view) {
  if (!trace) return "This worker has not seen this series since it started. It will be drawn when it comes.";
  if (!trace.fields.length) return "These records hold no numbers";
  if (!trace.fields.includes(trace.field)) return `This series has had no field “${trace.field}”`;
  if (view.alarm != null) return "The samples around this alarm are no longer held";
  if (trace.ended) return "The input has ended, and its last records have no number in this field";
  return trace.held ? "The latest records have no number in this field" : "This worker no longer reads this series' partition";
}
