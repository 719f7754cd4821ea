"""Code a column as a signal: mix out earlier channels, predict what is left, and code the errors."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast.fields import damaged, read_signed, signed
from streamcode.codec.fast.grids import Grid
from streamcode.codec.fast.hills import hills
from streamcode.codec.fast.lattice import MAX_ORDER, WORK, Tuning
from streamcode.codec.fast.planes import WEIGHT_BITS, collect, deal, fit_mix, mix
from streamcode.codec.fast.rans import STATE_WORDS, STEP_WORDS, write_errors
from streamcode.codec.fast.shuffles import LANES
from streamcode.codec.fast.stretches import find_errors, restore
from streamcode.codec.wire import Cursor, varint

Plane = NDArray[np.int32]

MIN_ROWS = 256
MAX_SOURCES = 16
_LIMITS = Tuning(MAX_ORDER, linked=1, memory=16, rests=7, eager=255, quick=16, slow=16, width=31, power=32)
_TRIAL = 384 * LANES  # the samples on which mixes are compared
_BITS = 1 << np.arange(LANES, dtype=np.int32)


class Neighbours:
    """What the signals coded so far in a block leave for the next: their planes, and the latest errors."""

    def __init__(self, rows: int, channels: int = 1) -> None:
        self.size, self.count = -(-rows // LANES) * LANES, 0
        self._slots, self.shared = min(channels, MAX_SOURCES + 1), channels > 1
        # One allocation, since the allocator then hands the next block the same pages.
        room = np.empty((self._slots + 2, self.size), np.int32)
        self._planes, self.errors, self.spare = room[:-2], room[-2, LANES:], room[-1, LANES:]

    @property
    def plane(self) -> Plane:
        """The slot for the next signal. Slots are used in turn."""
        plane: Plane = self._planes[self.count % self._slots]
        return plane

    @property
    def earlier(self) -> Plane:
        """The slots in use. Once they wrap, `plane` is among them."""
        return self._planes[: self.count]

    def slots(self) -> list[int]:
        """Where the earlier signals are, the latest first."""
        return [(self.count - age) % self._slots for age in range(1, min(self.count, MAX_SOURCES) + 1)]

    def accept(self) -> None:
        """Record that the payload keeps the signal that `encode` made last."""
        self.count += 1
        self.errors, self.spare = self.spare, self.errors

    def retract(self) -> None:
        """Undo the last `accept`."""
        self.count -= 1
        self.errors, self.spare = self.spare, self.errors


class _Mix(NamedTuple):
    weights: NDArray[np.int16]  # by slot
    lanes: NDArray[np.int32]  # 1 where it applies


def encode(column: NDArray[Any], grid: Grid, neighbours: Neighbours) -> bytes:
    """Code a column whose indices fit 32 bits."""
    plane = neighbours.plane
    deal(column, grid, plane)
    if chosen := _choose_mix(neighbours):
        plane = _unmixed(neighbours, chosen, len(plane))
        weights = chosen.weights[neighbours.slots()].tolist()
        parts = [varint(int(chosen.lanes @ _BITS)), *map(signed, weights)]
    else:
        parts = [varint(0)]
    tuning = _tune(plane, neighbours)
    parts += map(signed, plane[:LANES].tolist())
    levels = _model(plane, tuning, neighbours)
    words = np.empty(STATE_WORDS + len(plane) // LANES * STEP_WORDS, np.uint16)
    written = words[write_errors(neighbours.spare, levels, hills(tuning.power).by_class, words) :]
    return b"".join([bytes(tuning), *parts, varint(written.nbytes), written.data])


def decode(cursor: Cursor, base: int, spacing: int, out: NDArray[Any], neighbours: Neighbours) -> None:
    tuning = Tuning(*cursor.take(len(_LIMITS)))
    if any(map(int.__gt__, tuning, _LIMITS)) or tuning.linked > neighbours.count or not tuning.power:
        raise damaged("a predictor's settings are out of range")
    mask, weights = cursor.varint(2**LANES - 1), np.zeros(len(neighbours.earlier), np.int16)
    if mask:
        for slot in neighbours.slots():
            weights[slot] = read_signed(cursor, 16)
    firsts = [read_signed(cursor, 32) for _ in range(LANES)]
    written = cursor.sized()
    if len(out) < MIN_ROWS or len(written) % 2 or len(written) < 2 * STATE_WORDS:
        raise damaged("a signal has an impossible length")
    words = np.concatenate([np.frombuffer(written, np.uint16), np.zeros(STEP_WORDS, np.uint16)])
    plane = neighbours.plane
    plane[:LANES] = firsts
    if not restore(plane, tuning, neighbours.errors, words, hills(tuning.power).by_slot, _work()):
        raise damaged("a signal does not end where it should")
    if mask:
        mix(plane, neighbours.earlier, weights, np.sign(mask & _BITS), plane)
    collect(plane, base, spacing, out)
    neighbours.count += 1


def _tune(plane: Plane, neighbours: Neighbours) -> Tuning:
    """Each lane learns its own weights, so short stretches cannot pay for many."""
    steps = neighbours.size // LANES
    order = 2 if steps < 256 else 4 if steps < 768 else 8 if steps < 1536 else 12
    opening = np.abs(plane[LANES : 9 * LANES] - plane[: 8 * LANES]).view(np.uint32)
    width = (int(opening.sum(dtype=np.int64)) // len(opening) // 2).bit_length()
    linked = int(neighbours.count > 0)
    tuning = Tuning(order, linked, memory=8, rests=0, eager=32, quick=3, slow=5, width=width, power=5)
    # Where the time shows, about 1% of size buys a quarter of it.
    return tuning if steps < 16384 else tuning._replace(order=10, memory=7, rests=2)


def _work() -> NDArray[np.float32]:
    return np.zeros(WORK, np.float32)


def _model(plane: Plane, tuning: Tuning, neighbours: Neighbours) -> NDArray[np.uint8]:
    """Leave the errors in `neighbours.spare`, and return the levels."""
    levels = np.empty(len(plane) - LANES, np.uint8)
    find_errors(plane, tuning, neighbours.errors, neighbours.spare, levels, _work())
    return levels


def _unmixed(neighbours: Neighbours, chosen: _Mix, length: int) -> Plane:
    rest = np.empty(length, np.int32)
    mix(neighbours.plane, neighbours.earlier, chosen.weights, -chosen.lanes, rest)
    return rest


def _choose_mix(neighbours: Neighbours) -> _Mix | None:
    """Try the difference from the channel before, and a fit to all earlier ones, on each lane's start."""
    if not (slots := neighbours.slots()):
        return None
    length = min(_TRIAL, neighbours.size)

    def costs(plane: Plane) -> NDArray[np.int32]:
        """A level is a quarter of a bit."""
        levels = _model(plane, _tune(plane, neighbours), neighbours).reshape(-1, LANES)
        total: NDArray[np.int32] = levels[len(levels) // 3 :].sum(axis=0, dtype=np.int32)
        return total

    candidates = [np.zeros(len(neighbours.earlier), np.int16)]
    candidates[0][slots[0]] = 1 << WEIGHT_BITS
    if len(slots) > 1:
        candidates.append(fit_mix(neighbours.plane, neighbours.earlier, np.array(slots)))
    plain, best = costs(neighbours.plane[:length]), None
    most = 64 * len(slots) * length // neighbours.size + length // 32  # the weights' own cost, and noise
    for weights in candidates:
        gains = plain - costs(_unmixed(neighbours, _Mix(weights, np.ones(LANES, np.int32)), length))
        # A short trial misjudges single lanes, so they lean to what suits the others.
        lanes = gains + gains.sum() // LANES // 2 > 0
        if (gain := gains[lanes].sum()) > most:
            most, best = gain, _Mix(weights, lanes.astype(np.int32))
    return best
