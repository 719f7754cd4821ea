// Names come from users' messages, so the page is built from nodes and text, never from markup.

export const byId = (id) => document.getElementById(id);

export function node(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

export function track(share) {
  const filled = node("span");
  filled.style.width = `${100 * Math.min(Math.max(share || 0, 0), 1)}%`;
  return node("span", share > 1 ? "track cut" : "track", filled);
}

export function emptyRow(text, columns) {
  const td = node("td", "empty", text);
  td.colSpan = columns;
  return node("tr", "", td);
}

export async function ask(path, query = {}) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(10000) });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.json();
}
