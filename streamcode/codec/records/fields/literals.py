"""The bytes that no model codes, under zstd, with those of earlier frames as its dictionary."""

import msgspec
import zstandard

from streamcode.codec.wire import Bytes
from streamcode.errors import DamagedError

_HISTORY = 1 << 15
_MAGIC = zstandard.FRAME_HEADER  # the same in every frame, and so left out
_LEVELS = {"fast": (3,), "default": (3,), "max": (3, 17)}  # on random digits, trying harder does worse


def _plain_columns(count: int) -> bytes:
    """The definitions of a line of so many values between commas."""
    parents, names = [*range(5, 5 + count)], [b"%d" % column for column in range(count)]
    texts, fields = [b"", *[b","] * (count - 1), b"\n"], [8, *[1] * (count - 1), -4 - count]
    roles, spellings = b"\1" * count + b"\0", [0] * (count + 1)
    return msgspec.msgpack.encode([0, [], parents, names, texts, roles, spellings, fields, [], []])


_PRIMER = b"".join(map(_plain_columns, range(16, 0, -1)))  # part of the format


class Literals:
    """Either direction, from one keyframe to the next.

    Args:
        primed: Start with the definitions of plain tables, which would be much of a small file.
    """

    def __init__(self, primed: bool) -> None:
        self._history = _PRIMER * primed

    def pack(self, content: bytes, level: str) -> bytes:
        """Compress a body's `content` as hard as `level` asks."""
        if not content:
            return b""
        packers = [zstandard.ZstdCompressor(effort, self._dictionary()) for effort in _LEVELS[level]]
        self._remember(content)
        return min((packer.compress(content) for packer in packers), key=len)[len(_MAGIC) :]

    def unpack(self, packed: Bytes, limit: int) -> bytes:
        """Return a body's content, which must be no longer than `limit` bytes."""
        if not packed:
            return b""
        try:
            if not 0 < zstandard.frame_content_size(whole := _MAGIC + packed) <= limit:
                raise DamagedError("a frame is damaged: it claims more text than it can hold")
            content = zstandard.ZstdDecompressor(self._dictionary()).decompress(whole)
        except zstandard.ZstdError:
            raise DamagedError("a frame is damaged: its text cannot be read") from None
        self._remember(content)
        return content

    def _dictionary(self) -> zstandard.ZstdCompressionDict | None:
        if len(self._history) < 8:
            return None
        return zstandard.ZstdCompressionDict(self._history, zstandard.DICT_TYPE_RAWCONTENT)

    def _remember(self, content: bytes) -> None:
        self._history = (self._history + content[-_HISTORY:])[-_HISTORY:]
