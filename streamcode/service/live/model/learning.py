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
from streamcode.kernels.jit import bare_kernel
from streamcode.service.live.model.learner import PACE_SAMPLES, Learner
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
    entries["centre"], places = np.nan, np.flatnonzero(wanted)
    while len(active):
        learners, first, reached = (
            [models.learners[at] for at in active.tolist()],
            starts[active],
            stops[active],
        )
        cursors = np.array([learner.cursor() for learner in learners])
        room = -cursors[:, PROGRESS].sum()
        count_moves(cursors, first, reached, _ticks(learners, first, reached, times), moves)
        room += cursors[:, PROGRESS].sum()
        (rows, head, tail), owners = np.empty((3, room)), np.empty(room, np.intp)
        held, (added, heads) = np.array([each.end for each in learners]), np.zeros((2, len(active)), np.intp)
        _make_rows(first, reached, held, values, moves, judged, ends, rows, added, head, heads, tail, owners)
        _extend(learners, cursors, rows, added)

        # A channel's first rows are only learnt, which is quicker, and its last ones are also judged.
        head, rows = head[: heads.sum()], tail[: (added - heads).sum()]
        for states, slots, part in models.groups(active, heads) if len(head) else ():
            fleet.teach(states, head[part], slots)
        known = np.flatnonzero(~np.isnan(rows))
        row_pit, asked, samples = np.empty(len(rows)), np.full(len(rows), -1), owners[known]
        chosen = wanted[samples]
        asked[known[chosen]] = places.searchsorted(samples[chosen])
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


@bare_kernel
def _make_rows(
    starts: Rows,
    stops: Rows,
    held: Rows,
    values: Floats,
    moves: Rows,
    judged: Flags,
    ends: Rows,
    rows: Floats,
    added: Rows,
    head: Floats,
    heads: Rows,
    tail: Floats,
    owners: Rows,
) -> None:
    """Write the `rows` that each channel's samples make with their `moves`, and count them in `added`.

    They go to `tail` too if they are `judged`, with their sample in `owners`, and otherwise to `head`, which
    `heads` counts. `ends` gets the channel's rows after each sample, with the `held` ones.
    """
    in_head = in_tail = 0
    for index in range(len(starts)):
        first, first_in_head = in_head + in_tail, in_head
        for at in range(starts[index], stops[index]):
            for left in range(moves[at], 0, -1):
                row = rows[in_head + in_tail] = values[at] if left == 1 else np.nan
                if judged[at]:
                    tail[in_tail], owners[in_tail], in_tail = row, at, in_tail + 1
                else:
                    head[in_head], in_head = row, in_head + 1
            ends[at] = held[index] + in_head + in_tail - first
        added[index], heads[index] = in_head + in_tail - first, in_head - first_in_head


def _extend(learners: list[Learner], cursors: Times, rows: Floats, counts: Rows) -> None:
    """Give each learner its count of the `rows`."""
    data, start = rows.data, 0
    columns = *cursors[:, LAST:].T.tolist(), np.cumsum(counts).tolist()
    for learner, last, progress, behind, stop in zip(learners, *columns, strict=True):
        learner.rows += data[start:stop]
        learner.last, learner.progress, learner.behind, start = last, progress, behind, stop
