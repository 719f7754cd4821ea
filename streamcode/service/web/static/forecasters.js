// The forecasters' ranking and calibration, at one horizon.

import { byId, emptyRow, node, showOptions } from "./dom.js";
import { count, fixed, percent } from "./format.js";

const EDGE_SHARE = 0.05;  // of outcomes: with more on a band's edge, the table and the histogram disagree
const CHANCE = 0.5;  // over the root of the count: how far halving two deciles can be out by luck

const menu = byId("horizon");
let [standings, whyNone, picked] = [[], "", null];

menu.addEventListener("change", () => {
  picked = menu.value;
  draw();
});

export function showForecasters({ forecasters, sampled, ranking_is_old }, why) {
  [standings, whyNone] = [forecasters, why ?? "No forecast has met its outcome so far"];
  const horizons = [...new Set(standings.map(({ horizon }) => horizon))];
  const busiest = horizons.toSorted((one, other) => at(other).length - at(one).length)[0];
  showOptions(menu, horizons, horizons.includes(picked) ? picked : busiest, (horizon) => `${horizon} ahead`);
  byId("ranking-note").textContent = [
    ranking_is_old && "The last ranking from before this worker lost its partitions.",
    `Ranked by skill: the mean lead in bits on shared outcomes${sampled ? ", on a sample of the series" : ""}.`,
    "Information is over each forecaster's own outcomes.",
  ].filter(Boolean).join(" ");
  draw();
}

const at = (wanted) => standings.filter(({ horizon }) => horizon === wanted);

function draw() {
  const forecasters = at(menu.value);
  byId("ranking-rows").replaceChildren(...(forecasters.length ? forecasters.map(rowOf) : [emptyRow(whyNone, 6)]));
  drawCalibration(forecasters);
}

function rowOf({ rank, name, scored, skill, information, covered_50, covered_90, significant, held_by, note }) {
  const remarks = [significant && "clearly ahead of the next", held_by && `held to the skill of ${held_by}, who beats it`, note];
  const named = node("div", "", node("span", "name", name), node("small", "", remarks.filter(Boolean).join("; ")));
  const figures = [count(scored), fixed(information), percent(covered_50, 1), percent(covered_90, 1)];
  return node("tr", "",
    node("td", "", node("div", "who", node("span", "rank", count(rank)), named)),
    node("td", "skill", fixed(skill)), ...figures.map((figure) => node("td", "", figure)));
}

function drawCalibration(forecasters) {
  const shown = forecasters.filter(({ deciles }) => deciles);
  const top = Math.max(0.2, ...shown.flatMap(({ deciles }) => deciles));
  byId("calibration-chart").replaceChildren(...shown.map((forecaster) => histogram(forecaster, top)));

  const names = (some) => some.map(({ name }) => name).join(", ");
  const points = forecasters.filter(({ deciles }) => !deciles);
  const tied = shown.filter(({ deciles, covered_50, scored }) =>
    covered_50 - middleHalf(deciles) > EDGE_SHARE + CHANCE / Math.sqrt(scored));
  byId("calibration-note").textContent = [
    !forecasters.length && whyNone,
    points.length && `No distribution to draw: ${names(points)}.`,
    tied.length && `For ${names(tied)}, many outcomes fall exactly on a band's edge, as dry days do on 0. ` +
      "The table counts those inside the band, and the histogram shares each among the deciles that it spans.",
  ].filter(Boolean).join(" ");
}

const middleHalf = (deciles) => deciles.slice(3, 7).reduce((sum, share) => sum + share) + (deciles[2] + deciles[7]) / 2;

function histogram({ name, deciles }, top) {
  const bars = node("div", "deciles", ...deciles.map((share, index) => {
    const bar = node("span");
    bar.style.height = `${(100 * share) / top}%`;
    bar.title = `Decile ${index + 1}: ${percent(share, 1)}`;
    return bar;
  }));
  bars.style.setProperty("--level", `${10 / top}%`);
  Object.assign(bars, { role: "img", ariaLabel: deciles.map((share) => percent(share)).join(", ") });
  return node("figure", "", bars, node("figcaption", "name", name));
}
