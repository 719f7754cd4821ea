"""Chooses each field's reference, by trying on a sample which earlier numbers its own repeat.

A guess is worth its flag if the steps that it spares cost more. The thresholds are heuristics, and the limits
bound the search's time.
"""

from math import log2

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Integers
from streamcode.codec.records.fields.references import LATEST, NONE, OWN, PAIRED
from streamcode.codec.records.templates.chains import Reference
from streamcode.codec.search.records.sample import Floats, Sample, bits_of_steps, predecessors

_MAX_FIELDS, _LEAST_TOKENS = 96, 24
_MAX_TRIED, _MAX_RIVALS = 192, 32  # tokens of a field, and other fields
_LEAST_CLOCK = 1e8
_EXACT = 2.0**50  # floats hold whole numbers below this
_LEAST_HITS, _LEAST_SHARE = 0.4, 0.25  # of the guesses, and of the field's bits that they must save

Choice = tuple[float, int, int, int, int]  # the bits saved, kind, other field, shift and offset


def choose_references(sample: Sample) -> dict[int, Reference]:
    """Return a reference for each field that gains by one."""
    search = _Search(sample.take(np.abs(sample.value) < 1e100))
    return {field: found for field in search.places if (found := search.choose(field))}


class _Search:
    def __init__(self, sample: Sample) -> None:
        sample = sample._replace(source=np.unique(sample.source, return_inverse=True)[1])
        self._sample, self._fields = sample, sample.tokens["field"].astype(np.int64)
        counts, self._size = np.bincount(self._fields), len(self._fields) + 1
        self._by_field = np.argsort(self._fields.astype(np.uint16), kind="stable")
        self._field_keys = self._fields[self._by_field] * self._size + self._by_field
        self._models = self._fields * self._size + sample.source
        self._by_model = np.argsort(self._models, kind="stable")
        self._model_keys = self._models[self._by_model] * self._size + self._by_model
        common = np.sort(np.argsort(-counts, kind="stable")[:_MAX_FIELDS])
        self._common, ends = common[counts[common] >= _LEAST_TOKENS], counts.cumsum()
        self.places = {
            field: self._by_field[ends[field] - counts[field] : ends[field]]
            for field in self._common.tolist()
        }
        ranges = [(sample.value[places].min(), sample.value[places].max()) for places in self.places.values()]
        self._low, self._high = np.array(ranges).reshape(-1, 2).T

    def choose(self, field: int) -> Reference | None:
        sample, places = self._sample, self.places[field]
        values, index = sample.value[places], int(np.searchsorted(self._common, field))
        if self._low[index] == self._high[index]:
            return None
        exponents = sample.tokens["exponent"][places][values != 0]
        scale = max(int(exponents.min()), -100)
        later = (np.diff(sample.record[places], prepend=-1) == 0) & (
            np.diff(sample.source[places], prepend=-1) == 0
        )
        shifts, rivals = self._rivals(index)
        repeats = 3 * later.sum() >= len(later)
        steps = np.diff(values[-_MAX_TRIED:])
        if not (repeats or len(rivals) > 1 or 3 * np.count_nonzero(steps[1:] == steps[:-1]) > len(steps)):
            return None
        ladder = repeats and _is_ladder(values, later)
        tried = [(kind, *self._try_others(field, scale, kind, rivals, shifts)) for kind in (LATEST, OWN)]
        tried = [each for each in tried if each[1].mean(1).max() >= _LEAST_HITS]
        if not (tried or repeats):
            return None
        costs = self._costs(
            places, values / 10.0 ** max(np.median(exponents), -100), later if ladder else None
        )
        choices: list[Choice] = [(-1, NONE, field, 0, 0)]
        for kind, hits, offsets in tried:
            # A field that runs on from source to source, like a long table's time, misses as labels wrap.
            runs_on = (rivals == field) & (offsets == 0)
            savings = _savings(hits, costs[-_MAX_TRIED:], values[-_MAX_TRIED:], ~runs_on)
            savings += costs.mean() * (runs_on & (savings > 0)) + 1e-9 * (offsets == 0) * (kind == LATEST)
            best = int(np.argmax(savings))
            choices.append((savings[best], kind, int(rivals[best]), int(shifts[best]), int(offsets[best])))
        if repeats:
            neighbour = int(np.bincount(self._fields[places - 1]).argmax())
            others = ({neighbour} - {field}) | ({field} if ladder else set())
            choices += [self._try_paired(field, other, costs) for other in others]
        saving, kind, other, shift, offset = max(choices)
        if saving <= _LEAST_SHARE * costs.mean():
            kind, other, shift, offset = NONE, field, 0, 0
        return Reference(field, other, kind, bool(ladder), shift, scale, offset) if kind or ladder else None

    def _rivals(self, index: int) -> tuple[Integers, Integers]:
        """Return the shifts, which clocks need, and the fields whose numbers are in one field's range."""
        low, high = self._low, self._high
        clocks = (low > _LEAST_CLOCK) & (low[index] > _LEAST_CLOCK)
        shifts = 3 * np.rint(np.log10(np.where(clocks, low[index] / np.maximum(low, 1), 1)) / 3).astype(
            np.int64
        )
        slack = 1e-4 * abs(high[index])
        near = np.flatnonzero(
            (low * 10.0**shifts <= high[index] + slack) & (high * 10.0**shifts >= low[index] - slack)
        )
        near = near[np.argsort(np.abs(near - index), kind="stable")[:_MAX_RIVALS]]
        return shifts[near], self._common[near]

    def _costs(self, places: Integers, units: Floats, rungs: NDArray[np.bool_] | None) -> Floats:
        """Estimate the bits of each number without a guess."""
        steps = np.diff(units, prepend=units[0])
        if rungs is not None:
            usual = np.rint(steps) == np.rint(np.median(steps[rungs]))
            return np.where(rungs & ~usual, 3 + bits_of_steps(steps), 0)
        later, earlier = predecessors(self._sample.source[places])
        steps[later] = units[later] - units[earlier]
        bends = steps.copy()
        bends[later] -= steps[earlier]
        costs = min((bits_of_steps(each) for each in (steps, bends)), key=np.sum)
        return np.asarray(np.minimum(costs + 1.5 * (costs > 0), 1 + log2(len(np.unique(units[:1024])))))

    def _before(self, kind: int, others: Integers, places: Integers) -> Floats:
        """Return the number that each of `others` had before each of `places`, or NaN."""
        if kind == OWN:
            keys, order, groups = (
                self._model_keys,
                self._by_model,
                others * self._size + self._sample.source[places],
            )
        else:
            keys, order, groups = self._field_keys, self._by_field, others + 0 * places
        at = np.searchsorted(keys, groups * self._size + places) - 1
        return np.where((at >= 0) & (keys[at] // self._size == groups), self._sample.value[order[at]], np.nan)

    def _try_others(
        self, field: int, scale: int, kind: int, rivals: Integers, shifts: Integers
    ) -> tuple[NDArray[np.bool_], Integers]:
        """For each rival, return which of the field's last numbers it would guess, and with what offset."""
        places = self.places[field][-_MAX_TRIED:]
        values, sources = self._sample.value[places], self._sample.source[places]
        with np.errstate(over="ignore", invalid="ignore"):
            misses = np.rint(
                (values - self._before(kind, rivals[:, None], places) * 10.0 ** shifts[:, None]) / 10.0**scale
            )
        offsets = np.sort(misses)[:, len(places) // 2]
        offsets[~(np.abs(offsets) < _EXACT) | (np.abs(values).max() / 10.0**scale > _EXACT)] = 0
        hits = misses == offsets[:, None]
        hits[rivals == field] &= kind == LATEST and 2 * np.count_nonzero(np.diff(sources)) > len(sources)
        return hits, offsets

    def _try_paired(self, field: int, other: int, costs: Floats) -> Choice:
        places = self.places[field]
        keys = np.unique(self._before(LATEST, np.array(other), places), return_inverse=True)[1]
        later, earlier = predecessors(keys * self._size + self._sample.source[places])
        values, hits = self._sample.value[places], np.zeros((1, len(places)), bool)
        hits[0, later] = values[later] == values[earlier]
        return _savings(hits, costs, values, np.ones(1, bool))[0], PAIRED, other, 0, 0


def _savings(hits: NDArray[np.bool_], costs: Floats, values: Floats, flagged: NDArray[np.bool_]) -> Floats:
    """Estimate the bits a number that each row of `hits` saves. Hits that chance would give save nothing."""
    rates, chance = hits.mean(1), np.unique(values, return_counts=True)[1].max() / len(values)
    shares = np.clip([rates, 1 - rates], 1e-9, 1)
    savings = hits @ costs / len(costs) + flagged * (shares * np.log2(shares)).sum(0)
    return np.where(
        rates >= min(max(_LEAST_HITS, 2 * chance), 0.97), np.maximum(savings, 1e-6 * ~flagged), -1
    )


def _is_ladder(values: Floats, later: NDArray[np.bool_]) -> bool:
    """Do the numbers go one way within a record, and mostly start again at the next?"""
    signs = np.sign(np.diff(values, prepend=values[0]))
    direction = signs[later].mean()
    return bool(abs(direction) > 0.8 and (signs[~later] * direction).mean() < -0.2)
