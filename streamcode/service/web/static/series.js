// The table of series, and the chart of the one that is chosen.

import { drawNoTrace, drawTrace } from "./charts.js";
import { ask, byId, emptyRow, node } from "./dom.js";
import { count, fixed, times } from "./format.js";

// A sound is foreseen so well that its bands hide under its line, so the page opens on another series.
const suitsOpening = ({ pcm, fields }) => !pcm && fields.length > 0;

const PIXELS_A_SAMPLE = 4;

const rows = new Map();  // by key; rows are kept across refreshes so that focus and clicks survive
let chosen = null;

export async function refreshTable() {
  const search = byId("search").value;
  const { series, matches, total } = await ask("series", { search });
  if (search !== byId("search").value) return;
  if (!chosen && series.length) choose(series.find(suitsOpening) ?? series[0]);

  const body = byId("series-rows");
  const wanted = series.map(rowOf);
  for (const [key, row] of rows) if (!wanted.includes(row)) rows.delete(key);
  if (!wanted.length) wanted.push(emptyRow(total ? "No series matches" : "No series yet", 4));
  // Rows do not change places under the pointer.
  const moved = (row, index) => (body.matches(":hover") ? row.parentNode !== body : row !== body.children[index]);
  if (wanted.length !== body.children.length || wanted.some(moved)) {
    const focused = document.activeElement;
    body.replaceChildren(...wanted);
    focused?.focus({ preventScroll: true });
  }
  byId("series-note").textContent =
    series.length < total ? `Showing ${count(series.length)} of ${count(matches)}${search ? " matches" : ""}, largest first` : "";
}

export async function refreshTrace() {
  if (!chosen?.fields.length) return drawNoTrace(chosen ? "These records hold no numbers" : "No series yet");
  const samples = Math.round(byId("trace-chart").clientWidth / PIXELS_A_SAMPLE);
  const query = { series: chosen.key, field: byId("field").selectedIndex, samples };
  const trace = await ask("trace", query);
  if (query.series !== chosen?.key || query.field !== byId("field").selectedIndex) return;
  if (trace) drawTrace(trace);
  else chosen = null;  // the service has restarted, or forgotten the series
}

const label = (series) => series.name || "(no key)";

function rowOf(series) {
  if (!rows.has(series.key)) {
    const fields = series.fields.slice(0, 12).join(", ") || "no numbers";
    const name = node("button", "", node("span", "name", label(series)), node("small", "name", fields));
    name.title = `${label(series)}\n${fields}`;
    const row = node("tr", "", node("td", "", name), node("td"), node("td"), node("td"));
    row.addEventListener("click", () => {
      choose(series);
      refreshTrace();
    });
    rows.set(series.key, row);
  }
  const row = rows.get(series.key);
  row.classList.toggle("chosen", series.key === chosen?.key);
  [count(series.samples), fixed(series.bits_per_value), times(series.ratio)].forEach((text, index) => {
    row.cells[index + 1].textContent = text;
  });
  return row;
}

function choose(series) {
  chosen = series;
  for (const [key, row] of rows) row.classList.toggle("chosen", key === series.key);
  byId("trace-name").textContent = label(series);
  byId("field").replaceChildren(...series.fields.map((field) => node("option", "", field)));
  byId("field").hidden = !series.fields.length;
}
