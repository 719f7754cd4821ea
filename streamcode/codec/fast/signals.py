"""Decodes a column that was coded as a signal: a mix of earlier channels, a lattice predictor, and rANS."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast.fields import damaged, read_signed
from streamcode.codec.fast.hills import hills
from streamcode.codec.fast.lattice import MAX_ORDER, WORK, Tuning, restore
from streamcode.codec.fast.planes import collect, mix
from streamcode.codec.fast.rans import STATE_WORDS, STEP_WORDS
from streamcode.codec.fast.shuffles import LANES
from streamcode.codec.wire import Cursor

Plane = NDArray[np.int32]

MIN_ROWS = 256
MAX_SOURCES = 16
_LIMITS = Tuning(MAX_ORDER, linked=1, memory=16, rests=7, eager=255, quick=16, slow=16, width=31, power=32)
LANE_BITS = 1 << np.arange(LANES, dtype=np.int32)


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
        return np.asarray(self._planes[self.count % self._slots])

    @property
    def earlier(self) -> Plane:
        """The slots in use. Once they wrap, `plane` is among them."""
        return self._planes[: self.count]

    def slots(self) -> list[int]:
        """Where the earlier signals are, the latest first."""
        return [(self.count - age) % self._slots for age in range(1, min(self.count, MAX_SOURCES) + 1)]

    def accept(self) -> None:
        """Record that the payload keeps the signal that the encoder made last."""
        self.count += 1
        self.errors, self.spare = self.spare, self.errors

    def retract(self) -> None:
        """Undo the last `accept`."""
        self.count -= 1
        self.errors, self.spare = self.spare, self.errors


def decode(cursor: Cursor, base: int, spacing: int, out: NDArray[Any], neighbours: Neighbours) -> None:
    """Read a signal from `cursor`, fill `out` with `base + spacing * index`, and add it to `neighbours`."""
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
    work = np.zeros(WORK, np.float32)
    if not restore(plane, tuning, neighbours.errors, words, hills(tuning.power).by_slot, work):
        raise damaged("a signal does not end where it should")
    if mask:
        mix(plane, neighbours.earlier, weights, np.sign(mask & LANE_BITS), plane)
    collect(plane, base, spacing, out)
    neighbours.count += 1
