"""Writes a signal of the fast level: chooses its mix of earlier channels and its predictor.

The tunings were chosen on the benchmark recordings, for speed as well as size.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast.cells import cells
from streamcode.codec.fast.fields import signed
from streamcode.codec.fast.grids import UNIT, Grid, widened_if_short
from streamcode.codec.fast.lpc import MAX_FINENESS, find_errors
from streamcode.codec.fast.planes import WEIGHT_BITS, deal, mix
from streamcode.codec.fast.shuffles import LANES
from streamcode.codec.fast.signals import Neighbours, Plane
from streamcode.codec.fast.tans import OPENING_WORDS, PAIR_WORDS, write_errors
from streamcode.codec.fast.ways import BINS, FITTED, STORED
from streamcode.codec.search.fast_bins import Binner
from streamcode.codec.search.fast_lpc import fit
from streamcode.codec.search.fast_tones import fit_tone
from streamcode.codec.wire import varint
from streamcode.kernels.jit import bare_kernel
from streamcode.kernels.scalars import bit_length
from streamcode.kernels.simd import convert, load, splat, store, total

_SPAN = 768  # steps, at most
_TRIAL = 96, 256  # the least and the most steps in a trial of mixes
_TRIAL_EVERY = 8192  # steps
_FITTED = 64  # the steps to which a mix is fitted
_TONAL = 6.5  # bits a value that a predictor saves, from which a closer fit may save more
_ALL_LANES, _LANE_BITS = 2**LANES - 1, 1 << np.arange(LANES)
Settings = tuple[int, int, int, int]  # as for `lpc.restore`


class _Model(NamedTuple):
    settings: Settings
    codes: NDArray[np.int64]
    width_codes: NDArray[np.uint8]

    def price(self) -> int:
        """In halves of a bit, as the width codes of pairs count."""
        return int(self.width_codes.sum(dtype=np.int64)) + 2 * self.codes.size * self.settings[2]


def encode_signal(column: NDArray[Any], grid: Grid, neighbours: Neighbours, binner: Binner) -> bytes:
    """Code a column whose indices fit 32 bits."""
    plane, head = neighbours.open(), [varint(0)]
    deal(widened_if_short(column), grid.base, grid.twos, grid.inverse, plane, neighbours.tile)
    linked, weights, mask = _choose_mix(neighbours) if neighbours.count else (False, np.empty(0, np.int16), 0)
    if mask:
        plane = _unmixed(neighbours, weights, mask, 0, len(plane))
        head = [varint(mask), *map(signed, weights[neighbours.slots()].tolist())]
    head += map(signed, plane[:LANES].tolist())
    (span, *settings), codes, width_codes = _model(plane, neighbours, linked, 0)
    words, tables = (
        binner.scratch.array(
            "words", 2 * (OPENING_WORDS + (len(plane) // LANES // 2 + 1) * PAIR_WORDS), np.uint8
        ),
        cells(),
    )
    written = words[write_errors(neighbours.spare, width_codes, tables.by_pair, tables.by_slot, words) :]
    binned = binner.encode(codes.ravel(), 1, 0, UNIT, 2 * codes.size) if codes.size else b""
    parts = [bytes([FITTED, len(codes)]), varint(span // 2)]
    parts += [bytes([BINS]), binned] if binned else [bytes([STORED]), codes.astype("<i2").tobytes()]
    parts += [signed(grid.base), signed(grid.spacing), bytes(settings), *head, varint(len(written))]
    return b"".join([*parts, written.data])


def _model(plane: Plane, neighbours: Neighbours, linked: bool, start: int) -> _Model:
    """Fit and run the predictor of a plane cut at `start`. Leaves the errors in `neighbours.spare`."""
    pairs = len(plane) // LANES // 2
    span = 2 * -(-pairs // -(-2 * pairs // _SPAN))
    most, width = 16 if pairs >= 256 else 8 if pairs >= 64 else 4, _opening_width(plane)
    codes, fineness, gain = fit(plane, span, most)
    model = _run(plane, (span, int(linked), fineness, width), codes, neighbours, start)
    if gain < _TONAL:
        return model
    tonal = _run(
        plane, (span, int(linked), MAX_FINENESS, width), fit_tone(plane, span, most), neighbours, start
    )
    return tonal if tonal.price() < model.price() else _run(plane, model.settings, codes, neighbours, start)


def _run(
    plane: Plane, settings: Settings, codes: NDArray[np.int64], neighbours: Neighbours, start: int
) -> _Model:
    width_codes, before = np.empty((len(plane) - LANES) // 2, np.uint8), neighbours.errors[start:]
    find_errors(plane, settings, codes, before, neighbours.spare, width_codes, neighbours.work)
    return _Model(settings, codes, width_codes)


@bare_kernel
def _opening_width(plane: Any) -> int:
    sizes = np.int64(0)
    for at in range(8 * LANES):
        sizes += abs(np.int64(np.int32(plane[at + LANES] - plane[at])))
    return int(bit_length(sizes // (16 * LANES)))


def _unmixed(neighbours: Neighbours, weights: NDArray[np.int16], mask: int, start: int, length: int) -> Plane:
    rest = np.empty(length, np.int32)
    mix(neighbours.plane, neighbours.earlier, weights, mask, -1, start, rest)
    return rest


def _choose_mix(neighbours: Neighbours) -> tuple[bool, NDArray[np.int16], int]:
    """Try the difference from the channel before, and a fit to all earlier ones, on parts of each lane.

    Returns whether a link is worth its time, the weights by slot, and the mask of the lanes that they suit.
    """
    slots, plane, earlier = neighbours.slots(), neighbours.plane, neighbours.earlier
    candidates = np.zeros((2, len(earlier)), np.int16)
    candidates[0, slots[0]] = 1 << WEIGHT_BITS
    bends, sums = np.empty((len(slots) + 1, _FITTED * LANES)), np.empty((len(slots) + 1, len(slots) + 1))
    shared, unlike, unfitted = _fit_mix(plane, earlier, np.array(slots), bends, sums, candidates[1])
    # Only a mix that may leave less of the second differences is worth a trial.
    hopeful = [candidates[0]] * (unlike < 1.2) + [candidates[1]] * (len(slots) > 1 and unfitted < 0.8)
    linked, best = shared > 0.01, (candidates[0], 0)
    if hopeful:
        steps = len(plane) // LANES
        length, trials = min(steps, max(_TRIAL[0], min(steps // 8, _TRIAL[1])) | 1), -(-steps // _TRIAL_EVERY)
        starts = [LANES * ((steps - length) * (2 * trial + 1) // (2 * trials)) for trial in range(trials)]
        plain = _costs(neighbours, linked, candidates[0], 0, starts, LANES * length)
        most = (
            64 * len(slots) * length * trials // steps + length * trials // 2
        )  # the weights' cost, and noise
        for weights in hopeful:
            gains = plain - _costs(neighbours, linked, weights, _ALL_LANES, starts, LANES * length)
            # A short trial misjudges single lanes, so they lean to what suits the others.
            lanes = gains > -(int(gains.sum()) // LANES // 2)
            if (gain := int(gains @ lanes)) > most:
                most, best = gain, (weights, int(_LANE_BITS @ lanes))
    return linked, *best


def _costs(
    neighbours: Neighbours, linked: bool, weights: Any, mask: int, starts: list[int], length: int
) -> Any:
    """Each lane's sum of width codes, which count quarters of a bit, over the settled end of each trial."""
    costs = np.zeros(LANES, np.int64)
    for start in starts:
        model = _model(_unmixed(neighbours, weights, mask, start, length), neighbours, linked, start)
        _add_widths(model.width_codes, costs)
    return costs


@bare_kernel
def _add_widths(width_codes: Any, costs: Any) -> None:
    for at in range(len(width_codes) // 3 & -LANES, len(width_codes), LANES):
        store(costs, 0, load(costs, 0, LANES) + 2 * convert(load(width_codes, at, LANES), np.int64))


@bare_kernel
def _fit_mix(plane: Any, earlier: Any, slots: Any, bends: Any, sums: Any, weights: Any) -> tuple[Any, ...]:
    """Fill `weights` by least squares on second differences, as the predictor removes what is slow.

    Returns three shares of their energy: what the latest slot explains lane by lane, what
    the difference from that slot leaves, and what the fit leaves.
    """
    size, steps = len(slots), len(plane) // LANES - 2
    for row in range(size + 1):
        samples = earlier[slots[row]] if row < size else plane
        for turn in range(_FITTED):
            at = turn * steps // _FITTED * LANES
            bend = load(samples, at, LANES) - 2 * load(samples, at + LANES, LANES)
            bend += load(samples, at + 2 * LANES, LANES)
            store(bends, (row * _FITTED + turn) * LANES, convert(bend, np.float64))
        for column in range(row + 1):
            products = splat(0.0, LANES)
            for at in range(0, _FITTED * LANES, LANES):
                products += load(bends[row], at, LANES) * load(bends[column], at, LANES)
            sums[row, column] = sums[column, row] = total(products)
        sums[row, row] += sums[row, row] * 2.0**-16 + 1
    across, own, other = splat(0.0, LANES), splat(1.0, LANES), splat(1.0, LANES)
    for at in range(0, _FITTED * LANES, LANES):
        mine, theirs = load(bends[size], at, LANES), load(bends[0], at, LANES)
        across, own, other = across + mine * theirs, own + mine * mine, other + theirs * theirs
    shared, energy = total(across * across / (own * other)) / LANES - 1 / _FITTED, sums[size, size]
    unlike = 1 + (sums[0, 0] - 2 * sums[0, size]) / energy
    for pivot in range(size):  # not LAPACK, whose bits differ between machines
        for row in range(size + 1):
            factor = 0.0 if row == pivot else sums[row, pivot] / sums[pivot, pivot]
            for column in range(size + 1):
                sums[row, column] -= factor * sums[pivot, column]
    for row in range(size):
        weight = min(max(sums[row, size] / sums[row, row], -31.0), 31.0)
        weights[slots[row]] = np.rint(weight * (1 << WEIGHT_BITS))
    return shared, unlike, sums[size, size] / energy
