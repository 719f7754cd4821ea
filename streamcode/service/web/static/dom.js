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

// Rows keep the focus, and do not change places under the pointer.
export function showRows(body, wanted) {
  const moved = (row, index) => (body.matches(":hover") ? row.parentNode !== body : row !== body.children[index]);
  if (wanted.length === body.children.length && !wanted.some(moved)) return;
  const focused = document.activeElement;
  body.replaceChildren(...wanted);
  focused?.focus({ preventScroll: true });
  if (body.contains(focused) && focused.matches(":focus-visible")) focused.scrollIntoView({ block: "nearest" });
}

// A menu is changed only where it differs, which would close it if it were open.
export function showOptions(menu, values, selected, label = String) {
  if (values.length !== menu.length || values.some((value, index) => value !== menu[index].value)) {
    menu.replaceChildren(...values.map((value) => new Option(label(value), value)));
  }
  if (menu.value !== selected) menu.value = selected;
  menu.hidden = !values.length;
}

export class NoAnswer extends Error {}

export async function ask(path, query = {}) {
  try {
    const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(10000) });
    if (response.ok) return await response.json();
  } catch (cause) {
    throw new NoAnswer(path, { cause });
  }
  throw new NoAnswer(path);
}
