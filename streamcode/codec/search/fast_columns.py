"""Writes a block of the fast level: chooses the way to code each column, from estimates on a sample.

The thresholds were tuned on the benchmark recordings.
"""

from typing import Any, NamedTuple

import numpy as np

from streamcode.codec.fast import floats, runs, signals, tokens, ways
from streamcode.codec.fast.columns import SIGNED, Arrangement, Channels, Column, bits_of
from streamcode.codec.fast.fields import signed
from streamcode.codec.fast.grids import UNIT, Grid, find_grid
from streamcode.codec.fast.scratch import acquire
from streamcode.codec.fast.signals import Neighbours
from streamcode.codec.fast.ways import MAX_DEPTH
from streamcode.codec.search.distinct import Dictionary, find_dictionary
from streamcode.codec.search.fast_bins import Binner
from streamcode.codec.search.fast_conversions import find_conversion, split
from streamcode.codec.search.fast_samples import Sample, affinities, repeats_stretches
from streamcode.codec.search.fast_signals import encode_signal
from streamcode.codec.wire import varint
from streamcode.kernels.jit import bare_kernel

_FEW = 64  # rows too few for runs or a dictionary to pay
_MINOR = 4096  # the same, for a part that is not chief: there the time of more parts counts
_TABLE_ROWS = 50_000  # longer columns are always tried as signals
_WORTH = 0.25  # the bits a value that following a channel must promise to be worth a trial
_PART = 1 << 14  # rows on which a long column is tried first
_MOST_DISTINCT = 1 << 16
_DEAR = 14  # bits a value, from which values that recur may lie in clusters too narrow for bins
_MOSTLY = 0.72  # the share of expected rows from which runs decode as quickly as bins
_OFTEN_ZERO = 0.35  # zeros that are this common in floats come in spells, as dry days do


class _Place(NamedTuple):
    """Where a column lies in its block."""

    binner: Binner
    neighbours: Neighbours | None  # None where no signal is worth trying
    depth: int
    lead: float = 0  # the bits a value that a later channel may save if this is a signal
    follows: bool = False  # whether this one may save by following an earlier channel
    conversion: bytes = b""  # the fields of one that turns this column into floats with no fixes

    def chief_part(self) -> "_Place":
        """The place of the column that holds the most of this one."""
        return _Place(self.binner, self.neighbours, self.depth + 1, self.lead, self.follows)

    def part(self, neighbours: Neighbours | None = None) -> "_Place":
        """The place of another column that this one holds."""
        return _Place(self.binner, neighbours, self.depth + 1)

    def has_room(self, rows: int) -> bool:
        """Whether a column of so many `rows` may repay ways that hold further columns."""
        return self.depth < MAX_DEPTH and rows >= (_FEW if self.neighbours else _MINOR)


class _Estimate(NamedTuple):
    """The order of differences that bins code best, and the bits for each value."""

    bits: float
    order: int


def encode_block(channels: Channels) -> bytes:
    """Code channels in at most one byte more than each holds, and one for the block."""
    arrangement = _arrange(len(channels[0]), len(channels), channels[0].dtype)
    if arrangement != Arrangement.CHANNELS:
        channels = [np.ravel(channels, "C" if arrangement == Arrangement.BY_CHANNEL else "F")]
    scratch, parts = acquire(), [bytes([arrangement])]
    binner, neighbours = Binner(scratch), Neighbours(len(channels[0]), len(channels), scratch=scratch)
    for column, (lead, follow) in zip(channels, affinities(channels), strict=True):
        parts.append(_column(_workable(column), _Place(binner, neighbours, 0, lead, follow > _WORTH)))
    scratch.release()
    return b"".join(parts)


def _workable(column: Column) -> Column:
    """Spare kernels a copy for each kind of array. Wide unsigned integers wrap just as signed ones do."""
    column = column if column.flags.carray else column.copy()
    return bits_of(column) if column.dtype.kind == "u" and column.itemsize >= 4 else column


def _arrange(rows: int, channels: int, dtype: np.dtype[Any]) -> Arrangement:
    """A column has a fixed cost in bytes and in time, so short channels share one if they are alike."""
    alike = channels > 64 or (dtype.kind != "f" and dtype.itemsize <= 4)
    if channels == 1 or rows >= (2048 if alike else 128):
        return Arrangement.CHANNELS
    return Arrangement.BY_CHANNEL if rows >= 8 else Arrangement.BY_ROW


def _column(column: Column, place: _Place) -> bytes:
    """Code a column in at most one byte more than it holds."""
    if len(column) > 2 and place.depth <= MAX_DEPTH:
        neighbours, floating = place.neighbours, column.dtype.kind == "f"
        signals_before = neighbours.count if neighbours else 0
        sample = Sample(bits_of(column) if floating else column)
        coded = _runs(column, sample, place) or (_floats if floating else _integers)(column, sample, place)
        if len(coded) <= column.nbytes:
            return coded
        if neighbours and neighbours.count > signals_before:
            neighbours.retract()
    return bytes([ways.STORED]) + column.tobytes()


def _runs(column: Column, sample: Sample, place: _Place) -> bytes | None:
    """Code a column as runs, if most of its rows are one value, or one step from the row before."""
    floating = column.dtype.kind == "f"
    (zeros, filled, stepped), (start, step, _) = sample.shares, sample.medians
    if floating and step:
        stepped = 0
    if floating and zeros >= _OFTEN_ZERO and zeros > stepped and zeros >= filled:
        start, filled = 0, max(zeros, _MOSTLY)
    if max(filled, stepped) < (_MOSTLY if place.has_room(len(column)) else 1):
        return None
    values = sample.column.astype(np.int64, copy=False)
    if filled >= stepped:
        expectation, step = runs.FILLED, 0
    else:
        expectation, start = (
            runs.STEPPED if step else runs.HELD,
            (values.item(0) - step + 2**63) % 2**64 - 2**63,
        )
    lengths, others = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    count = _find_runs(values, expectation, start, step, lengths, others)
    if not (count or step or floating):
        return bytes([ways.CONSTANT]) + signed(start)
    parts = [bytes([ways.RUNS, expectation]), signed(start), signed(step) if step else b"", varint(count)]
    if count:
        others = others[:count]
        if not step:
            others = others.astype(SIGNED[column.itemsize], copy=False).view(column.dtype)
        # What is left of a signal may be a signal still.
        smooth = place.neighbours and not step and count >= (1024 if expectation == runs.HELD else 16384)
        parts.append(_column(lengths[:count], place.part()))
        parts.append(_column(others, place.part(Neighbours(count) if smooth else None)))
    return b"".join(parts)


@bare_kernel
def _find_runs(values: Any, expectation: int, start: int, step: int, lengths: Any, others: Any) -> int:
    """Undo `runs.expand`, and return the count of runs."""
    count, length, last = 0, 0, start
    for value in values:
        lengths[np.uint64(count)] = length
        others[np.uint64(count)] = value - last if expectation == runs.STEPPED else value
        expected = int(value == last + step)
        count, length = count + 1 - expected, (length + 1) & -expected
        last = start if expectation == runs.FILLED else value
    return count


def _integers(column: Column, sample: Sample, place: _Place) -> bytes:
    grid = find_grid(sample.column)
    if not grid.spacing:
        return bytes([ways.CONSTANT]) + signed(grid.base)
    if not (place.neighbours or place.has_room(len(column))):  # too slight to be worth pricing
        order = int(sample.spreads[1] < sample.spreads[0])
        return _binned(sample.column, grid, sample, order, place, np.inf)
    estimate = _estimate(sample, grid, place)
    hopeful = (
        place.has_room(len(column))
        and estimate.bits > 2
        and sample.looks_sparse(grid.spacing if estimate.bits < _DEAR else -1)
    )
    if hopeful and (found := find_dictionary(column, min(len(column) // 2, _MOST_DISTINCT))):
        ranked = Sample(found.ranks)
        ranks = _estimate(ranked, UNIT, place)
        gap = (int(found.values[-1]) - int(found.values[0])) // abs(grid.spacing) // len(found.values)
        saved = (estimate.bits - ranks.bits - 0.1) * len(column)
        if saved > len(found.values) * (gap.bit_length() + 1) + 256:
            return _dictionary(found, column.dtype, place, ranked, ranks)
    return _coded(column, grid, sample, estimate, place)


def _binned(column: Column, grid: Grid, sample: Sample, order: int, place: _Place, most: float) -> bytes:
    """Code integers in bins, or return no bytes if that would take over `most`."""
    binned = place.binner.encode(column, order, sample.medians[order], grid, most)
    return bytes([ways.BINS]) + binned if binned else b""


def _estimate(sample: Sample, grid: Grid, place: _Place) -> _Estimate:
    """Price the orders whose spread gives them a chance. A higher one must save a little."""
    values, steps, bends = sample.spreads
    best = _Estimate(np.inf, 0)
    for order, hopeful in enumerate((values <= 8 * steps + 8, steps < 2 * values + 2, bends < steps)):
        if hopeful and (bits := place.binner.price(sample.differences[order], grid)) < best.bits - 0.02:
            best = _Estimate(bits, order)
    return best


def _coded(column: Column, grid: Grid, sample: Sample, estimate: _Estimate, place: _Place) -> bytes:
    """Code integers as a signal, in bins or as tokens."""
    neighbours, expected = place.neighbours, estimate.bits * len(column) / 8
    coded, bar = b"", np.inf
    long = len(column) >= signals.MIN_ROWS and estimate.bits > 0.5
    hopeful = neighbours and long and place.depth < MAX_DEPTH and _may_be_signal(column, sample, place)
    if (
        neighbours
        and hopeful
        and _fits_lanes(column, grid)
        and not _loses(column, grid, sample, estimate, place)
    ):
        coded = encode_signal(sample.column, grid, neighbours, place.binner)
        # Bins decode sooner, but only a signal can help later channels.
        bar = len(coded) * (0.97 if place.lead else 1.01) - max(place.lead - _WORTH, 0) * len(column) / 8
    if bar > 0.98 * expected:
        coded = _binned(sample.column, grid, sample, estimate.order, place, bar) or coded
    if long and repeats_stretches(sample.column, estimate.bits):
        usual_step = sample.medians[1] // grid.spacing if estimate.order else None
        repeated = bytes([ways.TOKENS]) + signed(grid.base) + signed(grid.spacing)
        repeated += tokens.encode(column, grid, usual_step)
        coded = repeated if len(repeated) < 0.8 * len(coded) - 64 else coded
    if neighbours and coded[0] == ways.FITTED:
        neighbours.accept()
    return coded


def _may_be_signal(column: Column, sample: Sample, place: _Place) -> bool:
    """Narrow integers mostly are. Few columns of a table gain from it, and their spreads tell which."""
    if column.itemsize < 8 or len(column) > _TABLE_ROWS or place.lead > 1:
        return True
    if place.lead > _WORTH or place.follows:
        return max(sample.shares) < 0.3
    values, steps, bends = sample.spreads  # steps / values is 1.41 in noise, and bends / steps in a walk
    smooth = bends < 1.1 * steps
    drifting_noise = 1.65 * steps < bends < 2 * steps and steps < 1.2 * values
    ringing = steps * steps > 0.85 * bends * values
    return max(sample.shares) < 0.1 and (smooth or drifting_noise or ringing or sample.clustered)


def _loses(column: Column, grid: Grid, sample: Sample, estimate: _Estimate, place: _Place) -> bool:
    """Whether a long, rough column does better in bins than as a signal, on a part that is typical of it."""
    if (
        len(column) < 8 * _PART
        or estimate.order > 1
        or estimate.bits > 7
        or place.lead > _WORTH
        or place.follows
    ):
        return False
    part = column[len(column) // 2 :][:_PART]
    binned = len(_binned(part, grid, sample, estimate.order, place, np.inf))
    typical = abs(8 * binned / _PART - estimate.bits) < 0.1 * estimate.bits
    return typical and len(encode_signal(part, grid, Neighbours(_PART), place.binner)) > 1.02 * binned


def _fits_lanes(column: Column, grid: Grid) -> bool:
    """Narrow integers always do, as they wrap where the lanes do."""
    return column.itemsize <= 4 or int(column.max()) - int(column.min()) < min(grid.spacing << 31, 2**63)


def _dictionary(found: Dictionary, dtype: Any, place: _Place, ranked: Sample, estimate: _Estimate) -> bytes:
    values = _column(found.values.astype(SIGNED[dtype.itemsize], copy=False).view(dtype), place.part())
    if place.conversion:  # it takes less time on the distinct values alone
        values = place.conversion + values + ways.NO_FIXES
    ranks = _coded(found.ranks, UNIT, ranked, estimate, place.chief_part())
    return b"".join([bytes([ways.DICTIONARY]), varint(len(found.values)), values, ranks])


def _is_patchy(column: Column, sample: Sample) -> bool:
    """Whether floats have NaNs in many places. Of their bits, those of a NaN are the greatest."""
    if sample.differences.item(0, ~(sample.size // 32)) >> 8 * column.itemsize - 10 != 0x1FF:
        return False
    missing = np.isnan(column[len(column) // 2 :][:1024])
    return bool(12 * np.count_nonzero(missing[1:] != missing[:-1]) > len(missing))


def _widened(singles: Column) -> Column:
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return singles.astype(np.float64)


def _floats(column: Column, sample: Sample, place: _Place) -> bytes:
    bits, conversion = bits_of(column), None
    if column.itemsize > 2:
        values = column if column.itemsize == 8 else _widened(column)
        straight = place.has_room(len(column)) and sample.is_straight(24, 512 if column.itemsize == 8 else 8)
        conversion = find_conversion(values, column.itemsize, straight)
    exact = conversion and conversion.exact
    if (not conversion or conversion.poor) and not exact and sample.has_ramps():
        conversion = None  # within an octave, a float's bits are linear in its value
    elif (  # with a dictionary, fixes are paid for once for each distinct value, and NaN is a value like any
        place.depth < MAX_DEPTH - 1
        and (not exact or _is_patchy(column, sample))
        and sample.looks_sparse(1)
        and (found := find_dictionary(bits, min(len(column) // 3, _MOST_DISTINCT), floating=True))
    ):
        estimate = _estimate(ranked := Sample(found.ranks), UNIT, place)
        if not (exact and estimate.order):
            return _dictionary(found, column.dtype, place, ranked, estimate)
    if not conversion:
        return bytes([ways.ORDERED]) + _column(floats.ordered(bits), place.chief_part())
    integers, fixes, fixed = split(values, conversion)
    head = bytes([ways.CONVERTED]) + conversion.fields()
    if not fixed:  # a dictionary of the integers takes the conversion in
        coded = _column(integers, place.chief_part()._replace(conversion=head))
        return coded if coded[0] == ways.DICTIONARY else b"".join([head, coded, ways.NO_FIXES])
    parts = [head, _column(integers, place.chief_part()), _column(fixes, place.part())]
    return b"".join([*parts, _column(bits[fixes == floats.EXCEPTION], place.part())])
