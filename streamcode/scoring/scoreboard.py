"""Totals by forecaster and horizon, and a ranking by pairwise Diebold-Mariano tests on shared outcomes."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamcode.errors import OptionError
from streamcode.inputs.arrays import Floats, Rows
from streamcode.scoring.diebold_mariano import LossDifferential
from streamcode.scoring.leads import horizon_order
from streamcode.scoring.scores import Scores
from streamcode.scoring.totals import Totals, add_into

SIGNIFICANCE = 0.05
_GAINS = ("information", "hit")
_LOSSES = ("crps", "fair_crps", "pinball", "brier", "absolute_error", "squared_error")
# The names that summaries and tables give them.
_ALSO = {"bits": "information", "hit_rate": "hit", "mae": "absolute_error", "rmse": "squared_error"}


@dataclass(frozen=True)
class Standing:
    """`score` is the mean over all of a forecaster's rows; the rest is on the rows shared with `rival`."""

    horizon: str
    rank: int | None  # None if it shares no outcome with the others at this horizon
    forecaster: str
    count: int
    score: float
    rival: str | None = None  # the next one down with shared outcomes
    shared: int = 0
    lead: float = np.nan
    p_value: float = np.nan
    significant: bool = False


class Recent(msgspec.Struct, frozen=True):
    """A forecaster's latest rows, which wait for others' forecasts of the same outcomes."""

    keys: NDArray[np.uint64]
    gains: Floats


class Scoreboard:
    """Totals of all that is added. The ranking is `by` one score, on the outcomes that forecasters share.

    Outcomes are the same if they have the same series and valid time or, without times, the same place
    among the rows added. A forecaster's latest `memory` rows at each horizon wait for the others'.
    """

    def __init__(self, by: str = "information", memory: int = 2**20) -> None:
        by = _ALSO.get(by.lower(), by.lower())
        if by not in _GAINS + _LOSSES:
            raise OptionError(f"cannot rank by {by!r}; choose from {', '.join(_GAINS + _LOSSES)}")
        self.by, self.memory = by, memory
        # Keyed by horizon, then forecaster. Values are never changed, so a shallow copy is a snapshot.
        self.entries: dict[tuple[str, str], Totals] = {}
        self.recent: dict[tuple[str, str], Recent] = {}
        self.differentials: dict[tuple[str, str, str], LossDifferential] = {}

    def add(self, forecaster: str, scores: Scores, horizon: object = 1) -> Totals:
        """Count the `scores` of a `forecaster` at a `horizon`, and give those rows' own totals."""
        entry, added = (str(horizon), forecaster), scores.totals(forecaster, str(horizon))
        before = self.entries.get(entry, Totals(forecaster, str(horizon)))
        self.entries[entry] = before + added
        first = before.count + before.skipped + before.late
        times = np.arange(first, first + len(scores), dtype=float) if scores.time is None else scores.time
        gains = scores.bounded(self.by) * (1 if self.by in _GAINS else -1)
        scored = np.isfinite(gains)
        self._match(entry, _keys(scores.series, times)[scored], times[scored], gains[scored])
        return added

    def totals(self) -> list[Totals]:
        """The totals of each forecaster at each horizon, nearest horizon first."""
        return sorted(self.entries.values(), key=lambda each: (horizon_order(each.horizon), each.forecaster))

    def ranking(self) -> list[Standing]:
        """At each horizon, the forecasters in order of their mean lead over the others on shared outcomes."""
        horizons = groupby(self.totals(), lambda each: each.horizon)
        return [standing for _, entries in horizons for standing in self._rank(list(entries))]

    def __add__(self, other: Scoreboard) -> Scoreboard:
        """The totals and ranking of two boards that scored different outcomes."""
        both = Scoreboard(self.by, self.memory)
        both.entries, both.differentials = dict(self.entries), dict(self.differentials)
        for entry, totals in other.entries.items():
            add_into(both.entries, entry, totals)
        for pair, differential in other.differentials.items():
            add_into(both.differentials, pair, differential)
        return both

    def _match(self, entry: tuple[str, str], keys: NDArray[np.uint64], times: Floats, gains: Floats) -> None:
        horizon, name = entry
        mine = self.recent.get(entry, Recent(keys[:0], gains[:0]))
        ordered, first = np.unique(keys, return_index=True)
        new = np.delete(np.arange(len(ordered)), _shared(ordered, mine.keys)[0])
        ordered, first = ordered[new], first[new]
        for (their_horizon, rival), theirs in self.recent.items():
            if their_horizon != horizon or rival == name:
                continue
            found, there = _shared(ordered, theirs.keys)
            here = first[found]
            if len(here):
                lead = (gains[here] - theirs.gains[there]) * (1 if name < rival else -1)
                pair = horizon, min(name, rival), max(name, rival)
                add_into(self.differentials, pair, LossDifferential.of(times[here], lead, np.ones(len(here))))
        first.sort()
        keys, gains = keys[first], gains[first]
        kept = slice(-max(self.memory, len(keys)), None)
        self.recent[entry] = Recent(np.append(mine.keys, keys)[kept], np.append(mine.gains, gains)[kept])

    def _rank(self, entries: list[Totals]) -> list[Standing]:
        horizon = entries[0].horizon
        leads: dict[str, dict[str, float]] = {totals.forecaster: {} for totals in entries}
        for (their_horizon, first, second), differential in self.differentials.items():
            if their_horizon == horizon:
                leads[first][second], leads[second][first] = differential.mean, -differential.mean

        def mean_lead(totals: Totals) -> float:
            mine = leads[totals.forecaster]
            return sum(mine.values()) / (len(mine) + 1) if mine else -np.inf

        order, standings = sorted(entries, key=mean_lead, reverse=True), []
        for place, totals in enumerate(order, 1):
            name, mine = totals.forecaster, leads[totals.forecaster]
            mean = totals.sums[self.by] / totals.counts[self.by] if self.by in totals.sums else np.nan
            own = (horizon, place if mine or len(entries) == 1 else None, name, totals.count, mean)
            rival = next((below.forecaster for below in order[place:] if below.forecaster in mine), None)
            if rival is None:
                standings.append(Standing(*own))
                continue
            differential = self.differentials[horizon, min(name, rival), max(name, rival)]
            shared, lead, p_value = int(differential.counts.sum()), mine[rival], differential.test()[1]
            significant = p_value < SIGNIFICANCE and lead > 0
            standings.append(Standing(*own, rival, shared, lead, p_value, significant))
        return standings


def _keys(series: NDArray[np.uint64], times: Floats) -> NDArray[np.uint64]:
    return series ^ (times + 0.0).view(np.uint64)  # adding 0 makes -0.0 the same time as 0.0


def _shared(ordered: NDArray[np.uint64], keys: NDArray[np.uint64]) -> tuple[Rows, Rows]:
    """The places, in each, of the keys that both have."""
    places = np.searchsorted(ordered, keys)
    both = np.flatnonzero(places < len(ordered))
    both = both[ordered[places[both]] == keys[both]]
    return places[both], both
