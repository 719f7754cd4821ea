// The two charts. Plotly reads markup in its labels, so no user's text is ever handed to it.

import { byId } from "./dom.js";

const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`).trim();
const line = (x, y, more) => ({ x, y, mode: "lines", hoverinfo: "skip", ...more });

// Plotly knows no time zones: shift the instant so that it reads as local time.
const local = (milliseconds) => milliseconds - new Date(milliseconds).getTimezoneOffset() * 60000;

const axis = (more) => ({
  gridcolor: colour("grid"), zeroline: false, fixedrange: true, automargin: true, ticklabelstandoff: 6, nticks: 6,
  spikecolor: colour("faint"), spikethickness: 1, spikedash: "solid", ...more,
});

const drawn = new Map();  // by chart: what is in it, since drawing that again is slow

function draw(id, empty, traces, layout) {
  const [chart, content] = [byId(id), JSON.stringify([empty, traces, layout])];
  if (drawn.get(id) === content) return;
  drawn.set(id, content);
  chart.toggleAttribute("data-empty", Boolean(empty));
  if (empty) {
    chart.dataset.empty = empty;
    Plotly.purge(chart);
    return;
  }
  const shared = {
    margin: { l: 8, r: 8, t: 6, b: 8 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(chart).fontFamily, size: 11, color: colour("soft") },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("edge"), font: { color: colour("ink") } },
    hovermode: "x unified",
    showlegend: false,
    dragmode: false,
  };
  Plotly.react(chart, traces, { ...shared, ...layout }, { displayModeBar: false, responsive: true });
}

export function drawHistory({ times, over_zstd, over_raw }) {
  const x = times.map(local);
  const hover = (name) => ({ hoverinfo: "all", mode: x.length > 1 ? "lines" : "markers", hovertemplate: `%{y:.1%} ${name}<extra></extra>` });
  const traces = [
    line(x, over_raw, { line: { color: colour("faint"), width: 1.5 }, ...hover("over the input") }),
    line(x, over_zstd, {
      line: { color: colour("accent"), width: 2 }, fill: "tozeroy", fillcolor: colour("wash"), ...hover("over zstd"),
    }),
  ];
  draw("history-chart", !x.length && "Waiting for records", traces, {
    xaxis: axis({ type: "date", showgrid: false, tickformat: "%H:%M:%S", nticks: 4, tickangle: 0 }),
    yaxis: axis({ tickformat: ".0%", range: [Math.min(0, ...over_zstd), 1.02] }),
  });
}

export const drawNoTrace = (reason) => draw("trace-chart", reason);

export function drawTrace(trace) {
  const { times, values, bands, surprise, alarms, at } = trace;
  const x = times ? times.map(local) : values.map((_, index) => index - (at ?? values.length - 1));
  const band = (low, high, fill) => [
    line(x, low, { line: { width: 0 }, connectgaps: true }),
    line(x, high, { line: { width: 0 }, connectgaps: true, fill: "tonexty", fillcolor: colour(fill) }),
  ];
  const anomalous = values.map((_, index) => alarms.includes(index));
  const anomalies = (row) => row.filter((_, index) => anomalous[index]);
  const traces = [
    ...band(bands[0], bands[3], "wash"),
    ...band(bands[1], bands[2], "band"),
    line(x, values, {
      mode: values.length < 30 ? "lines+markers" : "lines",
      line: { color: colour("ink"), width: 1.3 },
      hoverinfo: "all",
      hovertemplate: "%{y}<extra></extra>",
    }),
    line(anomalies(x), anomalies(values), {
      mode: "markers", marker: { color: colour("alarm"), size: 9, line: { color: colour("card"), width: 1.5 } },
    }),
    {
      type: "bar", x, y: surprise, yaxis: "y2", hovertemplate: "%{y:.1f} bits of surprise<extra></extra>",
      marker: { color: anomalous.map((is) => colour(is ? "alarm" : "faint")), line: { width: 0 } },
    },
  ];
  const along = times ? { type: "date" } : { type: "linear", title: { text: `samples from the ${at == null ? "latest" : "alarm"}`, standoff: 4, font: { size: 11 } } };
  draw("trace-chart", null, traces, {
    shapes: at == null ? [] : [{ type: "line", yref: "paper", x0: x[at], x1: x[at], y0: 0, y1: 1, layer: "below", line: { color: colour("alarm"), width: 1, dash: "dot" } }],
    bargap: 0.25,
    hoversubplots: "axis",
    xaxis: axis({ ...along, showgrid: false, anchor: "y2", tickangle: 0 }),
    yaxis: axis({ domain: [0.27, 1], exponentformat: "SI", minexponent: 6 }),
    yaxis2: axis({ domain: [0, 0.19], range: [0, Math.max(10, ...surprise)], nticks: 3 }),
    annotations: [{
      text: "surprise, bits", xref: "paper", yref: "paper", x: 0, y: 0.19, yanchor: "bottom", showarrow: false,
    }],
  });
}
