"""Parks an idle encoder's models: compresses their pages, and gives those back to the system.

Hash tables touch a page for each few entries, and a young channel is mostly its starting values, so a process
with hundreds of encoders holds several times less this way. The models come back bit for bit. Reports read
none of what is parked.
"""

import mmap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from streamcode.codec.records.coder_state import HASHED_AT
from streamcode.codec.records.segment import Segment
from streamcode.codec.records.tables import Index

CAN_PARK = hasattr(mmap, "MADV_DONTNEED")
_PAGE = mmap.PAGESIZE
_FEW_ENTRIES = 8  # an index with no more is not worth a look at its buckets
_LEVEL = 1
_PIECE = 1 << 17  # elements of the pool at a time: larger buffers would stay with the allocator


class _Stretch(NamedTuple):
    pages: NDArray[np.uint64]  # a row for each
    used: NDArray[np.bool_]
    packed: bytes


def _buckets(struct: Any) -> Iterator[NDArray[Any]]:
    """Those of each index in a struct, however deep."""
    if struct.dtype == Index.dtype:
        yield from [struct["buckets"]] * int(struct["count"] > _FEW_ENTRIES)
    else:
        for name, (kind, _) in struct.dtype.fields.items():
            if kind.names:
                yield from _buckets(struct[name])


def _park(whole: NDArray[Any], part: NDArray[Any], packer: zstandard.ZstdCompressor) -> _Stretch:
    """Park the whole pages of a `part` of an array that `reserve` made."""
    offset = part.ctypes.data - whole.ctypes.data
    first = -(-offset // _PAGE)
    count = max(0, (offset + part.nbytes) // _PAGE - first)
    mapping: Any = whole.base
    pages = np.frombuffer(mapping.obj, np.uint64, count * _PAGE // 8, first * _PAGE).reshape(
        count, _PAGE // 8
    )
    used = pages.max(axis=1) > 0
    # Copied, since what zstandard returns still holds the room for its worst case.
    stretch = _Stretch(pages, used, bytes(memoryview(packer.compress(pages[used].tobytes()))))
    mapping.obj.madvise(mmap.MADV_DONTNEED, first * _PAGE, count * _PAGE)
    return stretch


class Parked:
    """What one encoder has parked; true while there is any."""

    def __init__(self) -> None:
        self._stretches: list[_Stretch] = []

    def park(self, segment: Segment, others: list[NDArray[np.void]]) -> None:
        """Park the models of `segment`, and the indexes in the `others` of the encoder's structs."""
        state, packer = segment.state, zstandard.ZstdCompressor(_LEVEL)
        used = segment.pool[: state["pool_used"]]
        parts = [(segment.pool, used[at : at + _PIECE]) for at in range(0, len(used), _PIECE)]
        parts += [(segment.states, part) for part in (state["chances"][HASHED_AT:], state["memos"])]
        parts += [(whole, part) for whole in (segment.states, *others) for part in _buckets(whole[0])]
        for whole, part in parts:
            self._stretches.append(_park(whole, part, packer))

    def __bool__(self) -> bool:
        return bool(self._stretches)

    def wake(self) -> None:
        while self._stretches:
            pages, used, packed = self._stretches[-1]
            pages[used] = np.frombuffer(zstandard.decompress(packed), np.uint64).reshape(-1, _PAGE // 8)
            self._stretches.pop()
