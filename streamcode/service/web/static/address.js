// What is in view lives in the address, by name, so that it outlasts a reload and a restart of the service.

const KEYS = ["topic", "partition", "series", "field", "alarm"];
const isValid = ([key, value]) => KEYS.includes(key) && (!["partition", "alarm"].includes(key) || /^-?\d+$/.test(value));

export function chosen() {
  const parts = new URLSearchParams(location.hash.slice(1));
  return parts.has("series") ? Object.fromEntries([...parts].filter(isValid)) : null;
}

export const addressOf = (view) =>
  `#${new URLSearchParams(KEYS.filter((key) => view[key] != null).map((key) => [key, view[key]]))}`;

// The user's choice, which Back undoes.
export function choose(view) {
  location.hash = addressOf(view);
}

// What the page has chosen for the user.
export const settle = (view) => history.replaceState(null, "", addressOf(view));
