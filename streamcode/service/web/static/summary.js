// The cards that describe the whole worker.

import { showAlarms } from "./alarms.js";
import { drawHistory } from "./charts.js";
import { byId, node, track } from "./dom.js";
import { showForecasters } from "./forecasters.js";
import { bytes, count, duration, fixed, percent, times } from "./format.js";

export function showHealth(problem, ended = false) {
  byId("health").textContent = problem ?? (ended ? "The input has ended" : "Healthy");
  byId("health").classList.toggle("bad", problem != null);
}

export function showSummary(summary) {
  byId("source").textContent = summary.source;
  document.title = `streamcode: ${summary.source}`;
  showHealth(summary.problem, summary.ended);
  showSavings(summary.savings, summary.totals);
  showCriteria(summary.bits_per_value, whyNoValues(summary));
  showVitals(summary);
  showTopics(summary.topics);
  showForecasters(summary, whyNoForecasts(summary) ?? (summary.ended ? TOO_FEW : null));
  showAlarms(summary, whyNoForecasts(summary));
  drawHistory(summary.history);
}

const TOO_FEW = "The input ended with too few values in a field";

function whyNoValues({ totals, ended }) {
  if (totals.records && !totals.samples) return "These records hold no numbers";
  return ended ? TOO_FEW : "A field is measured once it has 16 values";
}

function whyNoForecasts(summary) {
  if (summary.totals.records && !summary.totals.samples) return whyNoValues(summary);
  return summary.only_sound && !summary.sampled ? "Sound is compressed, but not forecast or watched" : null;
}

const stateShare = ({ state_bytes, written_bytes }) => (written_bytes ? state_bytes / written_bytes : null);

function showTopics(topics) {
  byId("topics").hidden = !topics.length;
  byId("topic-rows").replaceChildren(...topics.map(({ source, problem, totals, over_zstd, lag, lag_seconds }) => {
    const figures = [count(totals.records), percent(over_zstd), percent(stateShare(totals)), count(lag), duration(lag_seconds)];
    const name = node("td", "", node("span", "name", source), node("small", "bad", problem ?? ""));
    return node("tr", "", name, ...figures.map((figure) => node("td", "", figure)));
  }));
}

// The last bar is streamcode's own.
function showBars(id, bars, write, longest = Math.max(...bars.map(([, value]) => value))) {
  const rows = bars.map(([label, value], index) =>
    node("div", index === bars.length - 1 ? "ours" : "",
      node("span", "", label), track(value / longest), node("span", "figure", write(value))));
  byId(id).replaceChildren(...rows);
}

function showSavings({ input_bytes, zstd_bytes, written_bytes, over_zstd }, totals) {
  const against = (size, name) =>
    size >= written_bytes ? `${times(size / written_bytes)} smaller than ${name}` : `${times(written_bytes / size)} the size of ${name}`;
  byId("saving").textContent = percent(over_zstd);
  byId("saving").classList.toggle("bad", over_zstd < 0);
  byId("saving-note").textContent =
    over_zstd == null ? "Waiting for the first records" : `${against(zstd_bytes, "zstd")}\n${against(input_bytes, "the input")}`;
  showBars("byte-bars", [["Input", input_bytes], ["With zstd", zstd_bytes], ["Written", written_bytes]], bytes);
  byId("state-note").textContent = totals.state_bytes
    ? `The state of live forecasts is ${percent(stateShare(totals))} of what is written: ${bytes(totals.state_bytes)}.`
    : written_bytes ? "No state of live forecasts is written." : "";
}

function showCriteria({ raw, prior, squared_error, information }, whyNone) {
  const bars = [["Raw", raw], ["Prior alone", prior], ["Squared error", squared_error], ["Information", information]];
  // Raw values are often so much longer that, drawn to scale, they would hide how the models differ.
  const longest = Math.max(prior, squared_error, information);
  showBars("bit-bars", bars, fixed, Math.max(longest, Math.min(raw, 1.5 * longest)));
  const gain = squared_error - information;
  byId("criteria-note").textContent = information == null
    ? `${whyNone}.`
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
    ["Alarms, drifts", `${count(totals.anomalies)} · ${count(totals.drifts)}`],
  ];
  if (totals.lost_records) vitals.unshift(["Lost to retention", count(totals.lost_records), "bad"]);
  byId("vitals").replaceChildren(
    ...vitals.map(([name, figure, mood]) => node("div", mood, node("dt", "", name), node("dd", "", figure))));
}
