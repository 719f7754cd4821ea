"""Keeps totals by forecaster and horizon, and compares every two forecasters on their shared outcomes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import Floats, Rows, quietly
from streamcode.scoring import comparisons
from streamcode.scoring.comparisons import AT_LEVELS, FAIR_CRPS, GAINS, OUTCOME, Recent
from streamcode.scoring.diebold_mariano import LossDifferential
from streamcode.scoring.distributions.base import Distribution
from streamcode.scoring.leads import horizon_order
from streamcode.scoring.ranking import Comparison, Standing, rank
from streamcode.scoring.resolution import differ
from streamcode.scoring.scores import Scores
from streamcode.scoring.totals import Totals, add_into

Entry = tuple[str, str]  # a horizon and a forecaster
Pair = tuple[str, str, str]  # a horizon and two forecasters, in the order of their names
_TIE = 1e-12  # relative differences of scores below this are left by arithmetic


class Scoreboard:
    """Totals of all that is added, and a ranking on the outcomes that forecasters share.

    Outcomes are the same if they have the same series and valid time or, without times, the same place
    among the rows added.

    Args:
        by: The score to rank by.
        memory: So many of a forecaster's latest rows at each horizon wait for the others'.
        strict: Whether two different values of one outcome are an error. If not, they are not compared.
    """

    def __init__(self, by: str = "information", memory: int = 2**20, strict: bool = True) -> None:
        self.by, self.memory, self.strict = comparisons.score_named(by), memory, strict
        # Values are never changed, so a shallow copy is a snapshot.
        self.entries: dict[Entry, Totals] = {}
        self.recent: dict[Entry, Recent] = {}
        self.differentials: dict[Pair, LossDifferential] = {}
        self.crps_differentials: dict[Pair, LossDifferential] = {}  # of the rows on which bits are unfair
        # For scores at quantile levels: the forecasts behind `recent`, in the batches that they came in.
        self._forecasts: dict[Entry, list[Distribution]] = defaultdict(list)

    def add(self, forecaster: str, scores: Scores, horizon: object = 1) -> Totals:
        """Count the `scores` of a `forecaster` at a `horizon`, and give those rows' own totals."""
        entry, added = (str(horizon), forecaster), scores.totals(forecaster, str(horizon))
        before = self.entries.get(entry, Totals(forecaster, str(horizon)))
        first = before.count + before.skipped + before.late
        times = np.arange(first, first + len(scores), dtype=float) if scores.time is None else scores.time
        with quietly():
            self._match(entry, scores, times)
        self.entries[entry] = before + added
        return added

    def totals(self) -> list[Totals]:
        """The totals of each forecaster at each horizon, nearest horizon first."""
        return sorted(self.entries.values(), key=lambda each: (horizon_order(each.horizon), each.forecaster))

    def ranking(self, baseline: str | None = None, references: Collection[str] = ()) -> list[Standing]:
        """At each horizon, the forecasters in order of their `skill`.

        Args:
            baseline: The forecaster to which skill is scaled, so that its own is 1, or 0 for a gain.
            references: Forecasters that are ranked, but do not enter the others' relative skill.
        """
        names = sorted({name for _, name in self.entries})
        if baseline is not None and baseline not in names:
            raise OptionError(f"the baseline {baseline!r} is none of the forecasters: {', '.join(names)}")
        compared: dict[str, dict[tuple[str, str], Comparison]] = defaultdict(dict)
        for pair in self.differentials | self.crps_differentials:
            compared[pair[0]][pair[1:]] = self._comparison(pair)
        return [
            standing
            for horizon, entries in groupby(self.totals(), lambda each: each.horizon)
            for standing in rank(list(entries), compared[horizon], self.by, baseline, references)
        ]

    def __add__(self, other: Scoreboard) -> Scoreboard:
        """The totals and ranking of two boards that scored different outcomes."""
        both = Scoreboard(self.by, self.memory, self.strict)
        for name in ("entries", "differentials", "crps_differentials"):
            for key, value in (*getattr(self, name).items(), *getattr(other, name).items()):
                add_into(getattr(both, name), key, value)
        return both

    def _comparison(self, pair: Pair) -> Comparison:
        """Forecasters that change their forms are compared in the way that covers more of their rows."""
        found = filter(None, (self.differentials.get(pair), self.crps_differentials.get(pair)))
        each = max(found, key=lambda differential: differential.counts.sum())
        by_crps = each is self.crps_differentials.get(pair)
        advantage = each.mean if self.by in GAINS and not by_crps else each.log_ratio
        if by_crps and "brier" in self.entries[pair[:2]].sums:
            advantage /= 2
        lead = advantage if by_crps else each.mean
        return Comparison(int(each.counts.sum()), lead, advantage, each.test()[1], by_crps)

    def _match(self, entry: Entry, scores: Scores, times: Floats) -> None:
        horizon, name = entry
        new = Recent.of(scores, times, self.by)
        old = self.recent.get(entry, new.take(slice(0))).filled()
        rows = np.flatnonzero(scores.scored if self.by == "information" else np.isfinite(new.gains))
        ordered, first = np.unique(new.keys[rows], return_index=True)
        rows, (again, before) = rows[first], _shared(ordered, old.keys)
        self._agree(name, name, new.take(rows[again]), old.take(before))
        ordered, rows = np.delete(ordered, again), np.delete(rows, again)
        found = []
        for (their_horizon, rival), waiting in self.recent.items():
            if their_horizon == horizon and rival != name:
                here, there = _shared(ordered, waiting.keys)
                here, waiting = rows[here], waiting.filled()
                same = self._agree(name, rival, new.take(here), waiting.take(there))
                if len(same):
                    found.append((rival, waiting, here[same], there[same]))
        for rival, waiting, here, there in found:
            mine, theirs = new.take(here), waiting.take(there)
            if self.by in AT_LEVELS:
                self._at_shared_levels(scores, (horizon, rival), here, there, (mine, theirs))
            if rival < name:
                mine, theirs = theirs, mine
            self._compare((horizon, min(name, rival), max(name, rival)), times[here], mine, theirs)
        rows.sort()
        self.recent[entry] = kept = (old + new.take(rows)).take(slice(-max(self.memory, len(rows)), None))
        if self.by in AT_LEVELS and len(rows):
            if scores.forecast is None:
                raise DataError(f"joined scores cannot be ranked by {self.by}; add their parts one by one")
            batches = self._forecasts[entry]
            batches.append(scores.forecast[rows])
            while sum(map(len, batches[1:])) >= len(kept.keys):
                del batches[0]

    def _agree(self, name: str, rival: str, mine: Recent, theirs: Recent) -> Rows:
        """The rows on which both have the same outcome."""
        ours, others = mine.details[:, OUTCOME], theirs.details[:, OUTCOME]
        conflicts = differ(ours, others)
        if self.strict and conflicts.any():
            at = conflicts.argmax()
            raise DataError(
                f"one series and time has two outcomes: {ours[at]:.10g} for {name!r} and {others[at]:.10g} "
                f"for {rival!r}; tell outcomes apart with valid= and series="
            )
        return np.flatnonzero(~conflicts)

    def _at_shared_levels(
        self, scores: Scores, rival: Entry, here: Rows, there: Rows, pair: tuple[Recent, Recent]
    ) -> None:
        """Replace the gains of the `pair`, which are copies, by those at the levels that both state."""
        for forecast, among, rows in self._batches(rival, there):
            if scores.forecast is not None and not comparisons.same_levels(scores.forecast, forecast):
                parts = pair[0].take(among), pair[1].take(among)
                both = scores.forecast, forecast
                losses = comparisons.pinball_on_shared_levels(both, (here[among], rows), parts)
                for each, loss in zip(pair, losses, strict=True):
                    each.gains[among] = -AT_LEVELS[self.by] * loss

    def _batches(self, entry: Entry, rows: Rows) -> Iterator[tuple[Distribution, Rows, Rows]]:
        """Each forecast behind these `rows` of `recent`, which of them it has, and where."""
        stop = len(self.recent[entry].keys)
        for forecast in reversed(self._forecasts[entry]):
            start = stop - len(forecast)
            if len(among := np.flatnonzero((start <= rows) & (rows < stop))):
                yield forecast, among, rows[among] - start
            stop = start

    def _compare(self, pair: Pair, times: Floats, first: Recent, second: Recent) -> None:
        def count(sums: dict[Pair, LossDifferential], lead: Floats, loss: Floats) -> None:
            if (rows := np.isfinite(lead)).any():
                lead = np.where(np.abs(lead) < _TIE * np.abs(loss), 0, lead)[rows]
                total = float(loss[rows].sum())
                add_into(sums, pair, LossDifferential.of(times[rows], lead, np.ones(len(lead)), total))

        if self.by != "information":
            count(self.differentials, first.gains - second.gains, -first.gains)
            return
        unfair, loss = comparisons.unfair_in_bits(first, second), first.details[:, FAIR_CRPS]
        bits = comparisons.lead_in_bits(first, second)
        count(self.differentials, np.where(unfair, np.nan, bits), np.zeros(len(bits)))
        count(self.crps_differentials, np.where(unfair, second.details[:, FAIR_CRPS] - loss, np.nan), loss)


def _shared(ordered: NDArray[np.uint64], keys: NDArray[np.uint64]) -> tuple[Rows, Rows]:
    """The places, in each, of the keys that both have."""
    places = np.searchsorted(ordered, keys)
    both = np.flatnonzero(places < len(ordered))
    both = both[ordered[places[both]] == keys[both]]
    return places[both], both
