// The forecasters' ranking and calibration, at one horizon.

import { COLOURS, drawCalibration } from "./charts.js";
import { byId, emptyRow, node, track } from "./dom.js";
import { count, fixed, percent } from "./format.js";

const menu = byId("horizon");
let standings = [];
let picked = null;

menu.addEventListener("change", () => {
  picked = menu.value;
  draw();
});

export function showForecasters(latest, sampled) {
  // Colours follow the names' order, so that they stay put when ranks change.
  const names = [...new Set(["streamcode", ...latest.map(({ name }) => name).sort()])];
  standings = latest.map((standing) => ({ ...standing, colour: names.indexOf(standing.name) % COLOURS }));

  const horizons = [...new Set(standings.map(({ horizon }) => horizon))];
  if (horizons.length !== menu.length || horizons.some((horizon, index) => horizon !== menu[index].value)) {
    menu.replaceChildren(...horizons.map((horizon) => new Option(`${horizon} ahead`, horizon)));
  }
  const busiest = horizons.toSorted((one, other) => at(other).length - at(one).length)[0];
  const shown = horizons.includes(picked) ? picked : busiest;
  if (menu.value !== shown) menu.value = shown;
  menu.hidden = !horizons.length;
  byId("ranking-note").textContent = `ranked by skill: the mean lead in bits on shared outcomes${sampled ? ", on a sample of the series" : ""}`;
  draw();
}

const at = (wanted) => standings.filter(({ horizon }) => horizon === wanted);

function draw() {
  const forecasters = at(menu.value);
  const best = Math.max(...forecasters.map(({ information }) => information));
  const rows = forecasters.map((forecaster) => rowOf(forecaster, best));
  byId("ranking-rows").replaceChildren(...(rows.length ? rows : [emptyRow("No forecast has been scored yet", 6)]));
  drawCalibration(forecasters);
}

function rowOf({ rank, name, colour, scored, skill, information, covered_50, covered_90, significant }, best) {
  const who = node("div", "who", node("span", "rank", count(rank)), node("span", "dot"), node("span", "name", name));
  if (significant) who.append(node("span", "lead", "clearly ahead of the next"));
  const score = node("div", "score", track(best > 0 ? information / best : 0), node("span", "figure", `${fixed(information)} bits`));
  const row = node("tr", "",
    node("td", "", who), node("td", "wide", count(scored)), node("td", "", fixed(skill)), node("td", "", score),
    node("td", "wide", percent(covered_50, 1)), node("td", "", percent(covered_90, 1)));
  row.style.setProperty("--colour", `var(--colour-${colour})`);
  return row;
}
