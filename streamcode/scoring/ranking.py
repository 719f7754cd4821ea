"""Orders forecasters by pairwise relative skill (Cramer and others, 2022), as forecast hubs do.

A forecaster's relative skill is the geometric mean of the ratios of its loss to each rival's, itself
included, on the outcomes that the two share. For a gain such as bits it is the mean difference. That alone
still rewards skipping the outcomes on which third parties do well, so each forecaster's figure is held to
that of any rival who beats it directly.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from streamcode.inputs.arrays import Flags, Floats
from streamcode.scoring.comparisons import AT_LEVELS, GAINS
from streamcode.scoring.totals import Totals

SIGNIFICANCE = 0.05
_NEARLY_ALL = 0.9  # of a forecaster's outcomes: if a rival with more has these, it is the one that skips


@dataclass(frozen=True)
class Standing:
    """A forecaster's place at one horizon.

    Attributes:
        rank: None if it can be compared with nobody.
        score: The mean over all of its own rows, which no rival changes.
        rival: The next one down with `shared` outcomes. `lead` and `p_value` are on those.
        skill: The figure that the order follows: `relative_skill`, but no better than that of `held_by`.
        relative_skill: For a gain, the mean lead over all, so higher is better. For a loss, the geometric
            mean ratio to all, so lower is better.
        held_by: A rival with a worse relative skill that beats it on their shared outcomes.
        note: Why it has no rank, or was compared by another score.
    """

    horizon: str
    rank: int | None
    forecaster: str
    count: int
    score: float
    rival: str | None = None
    shared: int = 0
    lead: float = np.nan
    p_value: float = np.nan
    significant: bool = False
    skill: float = np.nan
    relative_skill: float = np.nan
    held_by: str | None = None
    note: str | None = None


class Comparison(NamedTuple):
    """The first of two forecasters against the second. `advantage` is the lead, or log2 of a loss ratio."""

    shared: int
    lead: float
    advantage: float
    p_value: float
    by_crps: bool  # in place of bits


def rank(
    entries: Sequence[Totals],
    comparisons: Mapping[tuple[str, str], Comparison],
    by: str,
    baseline: str | None,
    references: Collection[str],
) -> list[Standing]:
    """Rank the `entries` of one horizon. `Scoreboard.ranking` describes the other parameters."""
    names = [each.forecaster for each in entries]
    place = {name: at for at, name in enumerate(names)}
    table = np.full((len(names), len(names), len(Comparison._fields)), np.nan)
    for (first, second), each in comparisons.items():
        table[place[first], place[second]] = each
        table[place[second], place[first]] = each._replace(lead=0 - each.lead, advantage=-each.advantage)
    shared, lead, advantage, p_value, by_crps = table.transpose(2, 0, 1)
    met, counts = shared > 0, np.array([each.count for each in entries])
    has_score = np.array([by in each.sums or (by == "information" and each.count > 0) for each in entries])
    ranked = met.any(axis=1) | (has_score & (has_score.sum() == 1))
    merit = _mean_advantage(advantage, met, np.array([name not in references for name in names]) & ranked)
    beats = (p_value < SIGNIFICANCE) & (lead > 0)
    outlasts = (lead >= 0) & (counts[:, None] > counts) & (shared >= _NEARLY_ALL * counts)
    held, order = _hold(np.where(ranked, merit, -np.inf), beats, outlasts)
    if baseline in place and ranked[place[baseline]]:
        merit = merit - merit[place[baseline]]
    figures = np.where(ranked, merit if by in GAINS else 2.0**-merit, np.nan).tolist()

    def note(at: int) -> str | None:
        if not ranked[at]:
            what = "outcome and quantile level" if by in AT_LEVELS else "scored outcome"
            return f"it shares no {what} with another" if has_score[at] else "it has no such score"
        if passed := [names[each] for each in order[order.index(at) :] if outlasts[each, at]]:
            return (
                f"it skips outcomes and is no better than {passed[0]} on the rest, but leads form a cycle;"
                " compare them on the same outcomes"
            )
        if "fair_crps" not in entries[at].sums or by == "fair_crps":
            return None
        fair = "fair Brier score" if "brier" in entries[at].sums else "fair CRPS"
        if (by_crps[at] == 1).any():
            return f"an ensemble loses bits for being small, so its leads come from a ratio of {fair}"
        if by in ("crps", "brier", *AT_LEVELS):
            return f"an ensemble loses for being small, so it and each rival are compared by {fair}"
        return None if by == "information" else "an ensemble loses this for being small; crps has a fair form"

    standings = []
    for position, at in enumerate(order, 1):
        totals, rival = entries[at], next((below for below in order[position:] if met[at, below]), None)
        pair = (at, at if rival is None else rival)
        standings.append(
            Standing(
                totals.horizon,
                position if ranked[at] else None,
                totals.forecaster,
                totals.count,
                totals.sums[by] / totals.counts[by] if by in totals.sums else np.nan,
                None if rival is None else names[rival],
                int(np.nan_to_num(shared[pair])),
                float(lead[pair]),
                float(p_value[pair]),
                bool(beats[pair]),
                figures[held[at]],
                figures[at],
                None if held[at] == at else names[held[at]],
                note(at),
            )
        )
    return standings


def _mean_advantage(advantage: Floats, met: Flags, field: Flags) -> Floats:
    """Each one's mean advantage over the `field`, or over all if the field alone does not link up."""
    if not field.any() or connected_components(met[field][:, field])[0] > 1:
        field = np.ones_like(field)
    counted = (met | np.eye(len(met), dtype=bool)) & field
    return np.asarray(np.nansum(advantage * counted, axis=1) / np.maximum(counted.sum(axis=1), 1))


def _hold(merit: Floats, beats: Flags, outlasts: Flags) -> tuple[list[int], list[int]]:
    """Whose merit each forecaster is held to, and the order. Within a cycle nobody holds anybody."""
    above = (beats & _acyclic(beats)) | (outlasts & _acyclic(beats | outlasts))
    superiors = {at: np.flatnonzero(column).tolist() for at, column in enumerate(above.T)}
    held, depth = list(range(len(merit))), [0] * len(merit)
    for at in TopologicalSorter(superiors).static_order():
        held[at] = min([at, *(held[each] for each in superiors[at])], key=merit.__getitem__)
        depth[at] = max((depth[each] + 1 for each in superiors[at]), default=0)
    return held, sorted(range(len(merit)), key=lambda at: (-merit[held[at]], depth[at], -merit[at]))


def _acyclic(edges: Flags) -> Flags:
    """The pairs that lie on no cycle of `edges`."""
    component = connected_components(edges, connection="strong")[1]
    return np.asarray(component[:, None] != component)
