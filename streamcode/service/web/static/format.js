// Numbers as people read them. A figure that is not known yet is null, and shows as a dash.

const known = (write) => (value, ...rest) => (value == null ? "–" : write(value, ...rest));
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = known((value) => (value < 1e5 ? Math.round(value).toLocaleString("en") : compact.format(value)));
export const fixed = known((value, places = 2) => value.toFixed(places).replace("-", "−"));
export const percent = known((share, places = 0) => `${fixed(100 * share, places)}%`);
export const times = known((ratio) => `${fixed(ratio, ratio < 100 ? 1 : 0)}×`);
export const duration = known((seconds) => (seconds < 1 ? `${Math.round(1000 * seconds)} ms` : `${fixed(seconds, 1)} s`));
export const seriesName = (name) => (name.length > 200 ? `${name.slice(0, 120)}…${name.slice(-60)}` : name || "(no key)");

export function moment(milliseconds) {
  const date = new Date(milliseconds);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString("sv", today ? { timeStyle: "medium" } : {});  // Swedish writes ISO 8601
}

export const bytes = known((size) => {
  const power = Math.min(5, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${power ? fixed(size / 1000 ** power, 1) : Math.round(size)} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
});
