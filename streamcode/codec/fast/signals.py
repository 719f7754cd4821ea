"""Decodes a column that was coded as a signal: a mix of earlier channels, a linear predictor, and rANS."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast import lattice, lpc
from streamcode.codec.fast.bits import PADDING, unzigzag
from streamcode.codec.fast.fields import damaged, read_signed
from streamcode.codec.fast.hills import hills
from streamcode.codec.fast.planes import TILE_ROOM, collect, mix
from streamcode.codec.fast.rans import STATE_BYTES, STEP_WORDS
from streamcode.codec.fast.shuffles import LANES
from streamcode.codec.wire import Cursor
from streamcode.kernels.jit import bare_kernel

Plane = NDArray[np.int32]
Fitted = tuple[int, NDArray[np.int16]]  # the steps in a span, and the codes of the coefficients

MIN_ROWS = 256
MAX_SOURCES = 16


class Neighbours:
    """What the signals coded so far in a block leave for the next: their planes, and the latest errors."""

    _planes: Plane
    plane: Plane  # the slot that was opened last

    def __init__(self, rows: int, channels: int = 1) -> None:
        self.closing = False  # set by a decoder, once no signal can follow the next
        self.size, self.count = -(-rows // LANES) * LANES, 0
        self._slots = min(channels, MAX_SOURCES + 1)

    def open(self) -> Plane:
        """Make room, unless an earlier signal has, and return the next slot. They are used in turn."""
        if not hasattr(self, "_planes"):
            # One allocation, since the allocator then hands the next block the same pages.
            room = np.empty((self._slots + 2, self.size), np.int32)
            self._planes, self.errors, self.spare = room[:-2], room[-2, LANES:], room[-1, LANES:]
            self._over_errors = room[-2]
            self.tile, self.work = np.empty(TILE_ROOM, np.int32), np.empty(lpc.WORK, np.float32)
        # The last signal's samples replace the errors as those are read, and so take no room in the cache.
        self.plane = np.asarray(self._over_errors if self.closing else self._planes[self.count % self._slots])
        return self.plane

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


def decode(
    cursor: Cursor, data: NDArray[np.uint8], out: NDArray[Any], neighbours: Neighbours, fitted: Fitted | None
) -> None:
    """Read a signal from `cursor` into `out`, and add it to `neighbours`.

    `data` is the cursor's bytes, padded. Without `fitted` coefficients, the predictor is a lattice.
    """
    base, spacing, limits = read_signed(cursor), read_signed(cursor), (lpc if fitted else lattice).LIMITS
    settings = tuple(cursor.take(len(limits)))
    (linked, paired), power = settings[:2] if fitted else (settings[1], 0), settings[-1]
    if any(map(int.__gt__, settings, limits)) or linked > neighbours.count or not power:
        raise damaged("a predictor's settings are out of range")
    if len(out) < MIN_ROWS:
        raise damaged("a signal has an impossible length")
    mask, plane = cursor.varint(2**LANES - 1), neighbours.open()
    if mask:
        slots, earlier = neighbours.slots(), neighbours.earlier
        weights = np.zeros(len(earlier), np.int16)
        weights[slots] = _read_list(cursor, data, 16, plane[: len(slots)])
    _read_list(cursor, data, 32, plane[:LANES])
    length = len(cursor.sized())
    if length % 2 or length < (2 + paired) * STATE_BYTES:
        raise damaged("a signal has an impossible length")
    words = data[cursor.at - length : cursor.at + 2 * STEP_WORDS]
    shared = neighbours.errors, words, hills(power).by_slot
    if fitted:
        sound = lpc.restore(plane, settings, *fitted, *shared, neighbours.work)
    else:
        sound = lattice.restore(plane, settings, *shared, np.zeros(lattice.WORK, np.float32))
    if not sound:
        raise damaged("a signal does not end where it should")
    if mask:
        mix(plane, earlier, weights, mask, 1, 0, plane)
    collect(plane, base, spacing, out, neighbours.tile)
    neighbours.count += 1


def _read_list(cursor: Cursor, data: NDArray[np.uint8], bits: int, out: Plane) -> Plane:
    """Fill `out` with signed numbers of up to so many `bits`."""
    cursor.at = _read_varints(data, cursor.at, bits, out)
    if cursor.at < 0:
        raise damaged("a number in its header is out of range")
    return out


@bare_kernel
def _read_varints(data: Any, at: int, bits: int, out: Any) -> int:
    for place in range(len(out)):
        number, shift, byte = 0, 0, 0x80
        while byte & 0x80:
            byte = data[at] + 0
            number |= (byte & 0x7F) << min(shift, bits)
            if number >> bits or shift > 63 or at + PADDING >= len(data):
                return -1
            at, shift = at + 1, shift + 7
        out[place] = unzigzag(number)
    return at
