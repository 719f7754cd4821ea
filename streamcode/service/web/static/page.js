// Keeps the page fresh. A hidden tab asks for nothing, so it costs the service nothing.

import { ask, byId } from "./dom.js";
import { refreshTable, refreshTrace } from "./series.js";
import { showHealth, showSummary } from "./summary.js";

const PAUSE_MS = 1500;
const TYPING_MS = 150;

async function refresh() {
  try {
    showSummary(await ask("summary"));
    await refreshTable();
    await refreshTrace();
    document.body.classList.remove("stale");
  } catch (error) {
    console.error(error);
    showHealth("No answer from the service");
    document.body.classList.add("stale");
  }
}

let typing;
byId("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(refreshTable, TYPING_MS);
});
byId("field").addEventListener("change", refreshTrace);

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resume) => setTimeout(resume, PAUSE_MS));
}
