"""Gives a commit's samples to their channels' learners and online models, in rounds that end at reviews.

Models without seasons are the rows of one array, so that one call runs them all.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from streamcode.forecast import fleet
from streamcode.forecast.hills import Hills
from streamcode.forecast.online.distribution import Entry
from streamcode.inputs.arrays import Flags, Floats, Rows
from streamcode.service.live.model.learner import PACE_SAMPLES, Learner, spread
from streamcode.service.live.model.pace import DUE, LAST, PROGRESS, Times, count_moves


class Recent(Protocol):
    """A channel's latest samples."""

    times: Times
    values: Floats


class Models(NamedTuple):
    """The online models of some channels. Channel i has `plain[slots[i]]`, unless its learner has its own."""

    plain: Floats
    slots: Rows
    learners: Sequence[Learner]
    criterion: str

    def relearn(self, index: int) -> None:
        learner = self.learners[index]
        seasons = learner.reviews[-1].seasons
        fleet.teach(model := fleet.new_states(1, self.criterion, seasons), learner.latest())
        learner.seasonal = model if seasons else None
        if not seasons:
            self.plain[self.slots[index]] = model

    def groups(self, channels: Rows, counts: Rows) -> Iterator[tuple[Floats, Rows, Rows | slice]]:
        """Part entries, of which each of the `channels` has so many in turn, by the array of their model.

        Each part comes as that array, each entry's row in it, and the entries' places.
        """
        own = [self.learners[index].seasonal for index in channels.tolist()]
        plain, stops = np.array([model is None for model in own], bool), np.cumsum(counts)
        places = slice(None) if plain.all() else np.flatnonzero(np.repeat(plain, counts))
        yield self.plain, np.repeat(self.slots[channels[plain]], counts[plain]), places
        for at in np.flatnonzero(~plain).tolist():
            model, count, stop = own[at], int(counts[at]), int(stops[at])
            assert model is not None
            yield model, np.zeros(count, np.intp), slice(stop - count, stop)


class Learnt(NamedTuple):
    forecasts: Hills  # made just before each wanted sample. One whose step has had a sample gets none
    pit: Floats  # of each judged sample, and NaN for the others
    ends: Rows  # how many rows its learner had after each
    moves: Rows  # the steps of its calendar from the sample before


def learn(
    models: Models,
    histories: Sequence[Recent],
    counts: Rows,
    times: Times,
    values: Floats,
    judged: Flags,
    wanted: Flags,
) -> Learnt:
    """Take in samples, of which each channel has so many in turn. They are the last of its history.

    The last of each channel's are `judged`, and the last of those are `wanted` with their forecasts.
    """
    stops = np.cumsum(counts)
    starts, active = stops - counts, np.arange(len(counts))
    (moves, ends), pit = np.empty((2, len(values)), np.intp), np.full(len(values), np.nan)
    entries, hills, hill_count = np.zeros(np.count_nonzero(wanted), Entry.dtype), [], 0
    entries["centre"], places = np.nan, np.cumsum(wanted) - 1
    while len(active):
        learners, first, reached = (
            [models.learners[at] for at in active.tolist()],
            starts[active],
            stops[active],
        )
        cursors = np.array([learner.cursor() for learner in learners])
        count_moves(cursors, first, reached, _ticks(learners, first, reached, times), moves)
        taken = reached - first
        lasts = np.cumsum(taken) - 1
        samples = np.arange(lasts[-1] + 1) + np.repeat(reached - 1 - lasts, taken)
        moved = moves[samples]
        rows, after = spread(values[samples], moved)
        added = np.diff(after[lasts], prepend=0)
        ends[samples] = after + np.repeat(_extend(learners, cursors, rows, added) - after[lasts], taken)

        # A channel's first rows are only learnt, which is quicker, and its last ones are also judged.
        last = judged[samples]
        tail, samples = np.repeat(last, moved), samples[last & (moved > 0)]
        heads = added - np.diff(np.append(0, np.cumsum(tail))[after[lasts]], prepend=0)
        head, rows = rows[~tail], rows[tail]
        for states, slots, part in models.groups(active, heads) if len(head) else ():
            fleet.teach(states, head[part], slots)
        known = np.flatnonzero(~np.isnan(rows))
        row_pit, asked = np.empty(len(rows)), np.full(len(rows), -1)
        asked[known] = np.where(wanted[samples], places[samples], -1)
        for states, slots, part in models.groups(active, added - heads):
            forecasts, _, row_pit[part] = fleet.observe_forecasts(states, slots, rows[part])
            if len(kept := np.flatnonzero((own := asked[part]) >= 0)):
                found = forecasts.entries[kept]
                used, which = np.unique(found["hill"], return_inverse=True)
                found["hill"] = hill_count + which
                entries[own[kept]], hill_count = found, hill_count + len(used)
                hills.append(forecasts.hills[used].tobytes())
        pit[samples] = row_pit[known]

        for at in np.flatnonzero(cursors[:, PROGRESS] >= cursors[:, DUE]).tolist():
            index, history = int(active[at]), histories[active[at]]
            seen = len(history.values) - int(stops[index] - reached[at])
            recent = slice(max(seen - PACE_SAMPLES, 0), seen)
            if learners[at].review(history.times[recent], history.values[recent]):
                models.relearn(index)
                ends[reached[at] - 1] = learners[at].end
        starts[active] = reached
        active = active[reached < stops[active]]
    joined = bytearray().join([*hills, bytes(fleet.NO_HILLS.itemsize)])  # a missing entry names a hill too
    return Learnt(Hills(entries, np.frombuffer(joined, fleet.NO_HILLS.dtype)), pit, ends, moves)


def _ticks(learners: list[Learner], starts: Rows, stops: Rows, times: Times) -> Times:
    uneven = [at for at, learner in enumerate(learners) if learner.reviews[-1].pace.uneven]
    ticks = times.copy() if uneven else times
    for at in uneven:
        ticks[starts[at] : stops[at]] = learners[at].reviews[-1].pace.ticks(times[starts[at] : stops[at]])
    return ticks


def _extend(learners: list[Learner], cursors: Times, rows: Floats, counts: Rows) -> Rows:
    """Give each learner its count of the `rows`, and return how many it then has had."""
    data, start, ends = rows.data, 0, []
    columns = *cursors[:, LAST:].T.tolist(), np.cumsum(counts).tolist()
    for learner, last, progress, behind, stop in zip(learners, *columns, strict=True):
        learner.rows += data[start:stop]
        learner.last, learner.progress, learner.behind, start = last, progress, behind, stop
        ends.append(learner.end)
    return np.array(ends)
