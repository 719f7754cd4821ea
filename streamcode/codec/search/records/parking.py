"""Parks an idle encoder's models: compresses their pages, and gives those back to the system.

Sparse tables touch a page for a few entries, and a young channel is mostly its starting values, so a process
with hundreds of encoders holds several times less this way. The models come back bit for bit. Reports read
none of what is parked.
"""

import mmap
from typing import Any, NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from streamcode.codec.records.coder_state import BLOCK, FIELD_COUNTS, HASHED_AT
from streamcode.codec.records.memory import reserve
from streamcode.codec.records.segment import Segment

CAN_PARK = hasattr(mmap, "MADV_DONTNEED")
_PAGE = mmap.PAGESIZE
_LEVEL = 1
_TABLE_BYTES = 1 << 20  # about what the sparse tables touch
_FIRST_SHARE = 0.3
_NOTHING = np.zeros(0, np.uint8)
_PIECE = 1 << 17  # elements of the pool at a time: larger buffers would stay with the allocator


class Footprint(NamedTuple):
    """The bytes of an encoder's channels and sparse tables."""

    held: int  # as they are now
    least: int  # of the channels when parked, which is an estimate until they have been
    parked: bool


class _Stretch(NamedTuple):
    pages: NDArray[np.uint64]  # a row for each
    used: NDArray[np.bool_]
    packed: slice  # of the store


def _pages(whole: NDArray[Any], part: NDArray[Any]) -> tuple[mmap.mmap, int, NDArray[np.uint64]]:
    """The mapping of an array that `reserve` made, and the start and the whole pages of a `part` of it."""
    offset = part.ctypes.data - whole.ctypes.data
    first = -(-offset // _PAGE)
    count = max(0, (offset + part.nbytes) // _PAGE - first)
    view: Any = whole.base
    words = np.frombuffer(view.obj, np.uint64, count * _PAGE // 8, first * _PAGE)
    return view.obj, first * _PAGE, words.reshape(count, _PAGE // 8)


class Parked:
    """What one encoder has parked; true while there is any."""

    def __init__(self) -> None:
        self._stretches: list[_Stretch] = []
        self._store = _NOTHING
        self._stored = 0
        self._share = _FIRST_SHARE  # of the channels' bytes, that parking last left

    def footprint(self, segment: Segment | None) -> Footprint:
        if not segment:
            return Footprint(0, 0, False)
        channels = 8 * int(segment.state["pool_used"])
        return Footprint(
            self._stored if self else channels + _TABLE_BYTES, int(self._share * channels), bool(self)
        )

    def park(self, segment: Segment) -> None:
        state, packer = segment.state, zstandard.ZstdCompressor(_LEVEL)
        used = segment.pool[: state["pool_used"]]
        counts = state["counts"][: segment.templates.field_count * FIELD_COUNTS]
        hashed = state["chances"][HASHED_AT:][: state["blocks_used"] * BLOCK]
        tables = hashed, state["memos"], counts, state["steps"]["counts"]
        # A mapping of its own: in the heap, what lives this long would pin all that is freed around it.
        self._store, self._stored = reserve(np.uint8, 2 * sum(part.nbytes for part in (used, *tables))), 0
        for at in range(0, len(used), _PIECE):
            self._park(segment.pool, used[at : at + _PIECE], packer)
        self._share = self._stored / used.nbytes if len(used) else self._share
        for part in tables:
            self._park(segment.states, part, packer)

    def _park(self, whole: NDArray[Any], part: NDArray[Any], packer: zstandard.ZstdCompressor) -> None:
        mapping, start, pages = _pages(whole, part)
        used = pages.max(axis=1) > 0
        packed = np.frombuffer(packer.compress((pages if used.all() else pages[used]).ravel().data), np.uint8)
        place = slice(self._stored, self._stored + len(packed))
        self._store[place], self._stored = packed, place.stop
        self._stretches.append(_Stretch(pages, used, place))
        mapping.madvise(mmap.MADV_DONTNEED, start, pages.nbytes)

    def __bool__(self) -> bool:
        return bool(self._stretches)

    def wake(self) -> None:
        while self._stretches:
            pages, used, place = self._stretches[-1]
            words = np.frombuffer(zstandard.decompress(self._store[place].data), np.uint64)
            pages[used] = words.reshape(-1, _PAGE // 8)
            self._stretches.pop()
        self._store = _NOTHING
