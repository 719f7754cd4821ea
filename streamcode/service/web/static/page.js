// Keeps the page fresh. A hidden tab asks for nothing, so it costs the service nothing.

import { markAlarm } from "./alarms.js";
import { ask, byId, NoAnswer } from "./dom.js";
import { markChosen, refreshTable } from "./series.js";
import { showHealth, showSummary } from "./summary.js";
import { clearOldTrace, refreshTrace } from "./trace.js";

const PAUSE_MS = 1500;
const TYPING_MS = 150;

async function attempt(work) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof NoAnswer)) return reportError(error);
    showHealth("No answer from the service");
    clearOldTrace("No answer from the service");
    document.body.classList.add("stale");
  }
}

async function refresh() {
  showSummary(await ask("summary"));
  await refreshTable();
  await refreshTrace();
  document.body.classList.remove("stale");
}

let typing;
byId("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(attempt, TYPING_MS, refreshTable);
});
addEventListener("hashchange", () => {
  markChosen();
  markAlarm();
  clearOldTrace("Loading");
  attempt(refreshTrace);
});

for (;;) {
  if (!document.hidden) await attempt(refresh);
  await new Promise((resume) => setTimeout(resume, PAUSE_MS));
}
