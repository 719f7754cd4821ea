// The cards that describe the whole worker.

import { drawHistory } from "./charts.js";
import { byId, node, track } from "./dom.js";
import { showForecasters } from "./forecasters.js";
import { bytes, count, duration, fixed, percent, times } from "./format.js";

export function showHealth(problem) {
  byId("health").textContent = problem ?? "Healthy";
  byId("health").classList.toggle("bad", problem != null);
}

export function showSummary(summary) {
  byId("source").textContent = summary.source;
  document.title = `streamcode: ${summary.source}`;
  showHealth(summary.problem);
  showSavings(summary.savings);
  showCriteria(summary.bits_per_value);
  showVitals(summary);
  showForecasters(summary.forecasters, summary.sampled);
  drawHistory(summary.history);
}

// The last bar is streamcode's own.
function showBars(id, bars, write, longest = Math.max(...bars.map(([, value]) => value))) {
  const rows = bars.map(([label, value], index) =>
    node("div", index === bars.length - 1 ? "ours" : "",
      node("span", "", label), track(value / longest), node("span", "figure", write(value))));
  byId(id).replaceChildren(...rows);
}

function showSavings({ input_bytes, zstd_bytes, written_bytes, over_zstd }) {
  const against = (size, name) =>
    size >= written_bytes ? `${times(size / written_bytes)} smaller than ${name}` : `${times(written_bytes / size)} the size of ${name}`;
  byId("saving").textContent = percent(over_zstd);
  byId("saving").classList.toggle("bad", over_zstd < 0);
  byId("saving-note").textContent =
    over_zstd == null ? "Waiting for the first records" : `${against(zstd_bytes, "zstd")}\n${against(input_bytes, "the input")}`;
  showBars("byte-bars", [["Input", input_bytes], ["With zstd", zstd_bytes], ["Written", written_bytes]], bytes);
}

function showCriteria({ raw, prior, squared_error, information }) {
  const bars = [["Raw", raw], ["Prior alone", prior], ["Squared error", squared_error], ["Information", information]];
  // Raw values are often so much longer that, drawn to scale, they would hide how the models differ.
  const longest = Math.max(prior, squared_error, information);
  showBars("bit-bars", bars, fixed, Math.max(longest, Math.min(raw, 1.5 * longest)));
  const gain = squared_error - information;
  byId("criteria-note").textContent = information == null
    ? "Waiting for enough values to measure."
    : `The information criterion ${gain < 0 ? "costs" : "saves"} ${fixed(Math.abs(gain))} bits a value ` +
      `(${percent(Math.abs(gain) / (squared_error || 1))}) over squared error.`;
}

function showVitals({ totals, samples_per_second, live_series, lag, latency }) {
  const vitals = [
    ["Values a second", count(samples_per_second)],
    ["Live series", count(live_series)],
    ["Lag, records", count(lag)],
    ["Latency", duration(latency)],
    ["Commits", count(totals.commits)],
    ["Recoveries", count(totals.recoveries)],
    ["Opaque records", count(totals.opaque_records)],
    ["Evictions", count(totals.evictions)],
    ["Anomalies, drifts", `${count(totals.anomalies)} · ${count(totals.drifts)}`],
  ];
  if (totals.lost_records) vitals.unshift(["Lost to retention", count(totals.lost_records), "bad"]);
  byId("vitals").replaceChildren(
    ...vitals.map(([name, figure, mood]) => node("div", mood, node("dt", "", name), node("dd", "", figure))));
}
