"""Decodes a column that was coded as a signal: a mix of earlier channels, a linear predictor, and ANS."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.fast import lattice, lpc
from streamcode.codec.fast.bits import PADDING, read_signed, read_varint
from streamcode.codec.fast.cells import cells
from streamcode.codec.fast.fields import damaged
from streamcode.codec.fast.hills import by_slot
from streamcode.codec.fast.planes import TILE_ROOM, collect, mix
from streamcode.codec.fast.scratch import Scratch
from streamcode.codec.fast.shuffles import LANES
from streamcode.codec.fast.tans import OPENING_WORDS
from streamcode.kernels.jit import bare_kernel

Plane = NDArray[np.int32]
Fitted = tuple[int, int, NDArray[np.int64]]  # the order, the steps in a span, and the coefficients' codes

MIN_ROWS = 256
MAX_SOURCES = 16
_FITTED_LIMITS = 1, lpc.MAX_FINENESS, 31  # of the settings that follow the span


class Neighbours:
    """What the signals coded so far in a block leave for the next: their planes, and the latest errors."""

    _planes: Plane
    _over_errors: Plane
    plane: Plane  # the slot that was opened last

    def __init__(
        self, rows: int, channels: int = 1, paired: bool = True, scratch: Scratch | None = None
    ) -> None:
        self.closing = False  # set by a decoder, once no signal can follow the next
        self.size, self.count = (-(-rows // LANES) | paired) * LANES, 0  # `paired` steps are even in number
        self._slots, self._scratch = min(channels, MAX_SOURCES + 1), scratch or Scratch()

    def open(self) -> Plane:
        """Make room, unless an earlier signal has, and return the next slot. They are used in turn."""
        if not hasattr(self, "_planes"):
            end = (self._slots + 2) * self.size
            whole = self._scratch.array("planes", end + TILE_ROOM + lpc.WORK, np.int32)
            room, self.tile = whole[:end].reshape(-1, self.size), whole[end : end + TILE_ROOM]
            self._planes, self.errors, self.spare = room[:-2], room[-2, LANES:], room[-1, LANES:]
            self._over_errors, self.work = room[-2], whole[end + TILE_ROOM :].view(np.float32)
            self.weights = np.empty(self._slots, np.int16)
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
    data: NDArray[np.uint8], at: int, out: NDArray[Any], neighbours: Neighbours, fitted: Fitted | None
) -> int:
    """Fill `out` from byte `at` of padded `data`, and add it to `neighbours`. Returns the next byte.

    Without `fitted` coefficients, the predictor is a lattice.
    """
    if len(out) < MIN_ROWS:
        raise damaged("a signal has an impossible length")
    plane, count, limits = neighbours.open(), neighbours.count, _FITTED_LIMITS if fitted else lattice.LIMITS
    base, spacing, place, mask, start, end = _read_fields(
        data, at, len(limits), count, neighbours.weights, plane
    )
    settings, words = data[place : place + len(limits)].tolist(), data[start : end + PADDING]
    linked, power = (settings[0], 1) if fitted else (settings[1], settings[-1])
    if not end or any(map(int.__gt__, settings, limits)) or linked > count or not power:
        raise damaged("a signal's settings are out of range")
    if fitted:
        order, span, codes = fitted
        codes = codes.reshape(order, LANES, -(-(len(plane) // LANES - 1) // span))
        sound = lpc.restore(
            plane, (span, *settings), codes, neighbours.errors, words, cells().by_state, neighbours.work
        )
    else:
        work = np.zeros(lattice.WORK, np.float32)
        sound = lattice.restore(plane, tuple(settings), neighbours.errors, words, by_slot(power), work)
    if not sound:
        raise damaged("a signal does not end where it should")
    if mask:
        mix(plane, neighbours.earlier, neighbours.weights[:count], mask, 1, 0, plane)
    collect(plane, base, spacing, out, neighbours.tile)
    neighbours.count += 1
    return int(end)


@bare_kernel
def _read_fields(data: Any, at: int, settings: int, count: int, weights: Any, plane: Any) -> tuple[Any, ...]:
    """Fill the `weights`, by slot, of `count` earlier signals, and the first samples of a `plane`.

    Returns the base, the spacing, where the so many `settings` lie, the mask, and where the words start and
    end. The end is 0 if a field is out of range.
    """
    base, at = read_signed(data, at)
    spacing, place = read_signed(data, at)
    mask, at = read_varint(data, place + settings)
    excess, weights[count % len(weights)] = mask >> LANES, 0
    for age in range(min(count, MAX_SOURCES) if mask else 0):
        weight, at = read_signed(data, at)
        weights[(count - 1 - age) % len(weights)] = weight
        excess |= weight - np.int16(weight)
    for lane in range(LANES):
        sample, at = read_signed(data, at)
        plane[lane] = sample
        excess |= sample - np.int32(sample)
    length, at = read_varint(data, at)
    sound = not excess and not length & 1 and 2 * OPENING_WORDS <= length <= len(data) - PADDING - at
    return base, spacing, place, mask, at, at + length if sound else 0
