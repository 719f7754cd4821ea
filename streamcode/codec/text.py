"""Dictionary coding of text columns: each distinct string gets the next id, and travels once."""

from typing import Any

import msgspec
import numpy as np
import zstandard

from streamcode.codec.columns import Array
from streamcode.codec.frames import MAX_PART_BYTES
from streamcode.codec.layout import Dtype
from streamcode.errors import DamagedError, DataError

Text = str | bytes | None
News = list[tuple[int, list[Text]]]  # for each text column, its width and the strings that are new to it
_MOST_STRINGS, _MOST_CHARACTERS = 1 << 16, 1 << 23  # past either, ids start again with the next frame
_TYPES: dict[str, set[type]] = {"U": {str}, "T": {str}, "S": {bytes}, "O": {str, bytes, type(None)}}


class Vocabulary:
    """The strings that one column has had since the keyframe."""

    def __init__(self, dtype: Dtype) -> None:
        self._dtype = dtype
        self._ids: dict[Text, int] = {}
        self._strings: list[Text] = []
        self._characters = self.width = 0

    def number(self, column: Array) -> tuple[Array, tuple[int, list[Text]]]:
        """Give each string its id. Nothing is remembered until `learn`."""
        strings, known = column.tolist(), self._ids
        if strangers := {kind for kind in set(map(type, strings)) if not issubclass(kind, Text)}:
            raise DataError(
                f"a column of objects may hold only text and None, not {strangers.pop().__name__}"
            )
        fresh = [string for string in dict.fromkeys(strings) if string not in known]
        ids = dict(zip(fresh, range(len(self._strings), len(self._strings) + len(fresh)), strict=True))
        numbers = np.array([ids[string] if string in ids else known[string] for string in strings], np.int32)
        plain = [str.__str__(s) if isinstance(s, str) else s if s is None else bytes(s) for s in fresh]
        return numbers, (column.itemsize if self._dtype.kind in "US" else 0, plain)

    def learn(self, width: int, fresh: list[Text]) -> None:
        self._ids.update(zip(fresh, range(len(self._strings), len(self._strings) + len(fresh)), strict=True))
        self._strings += fresh
        self._characters += sum(map(len, filter(None, fresh)))
        self.width = width

    def spell(self, ids: Array) -> Array:
        used, places = np.unique(ids, return_inverse=True)
        if len(used) and not 0 <= used[0] <= used[-1] < len(self._strings):
            raise DamagedError("a frame is damaged: it names text that was never sent")
        strings, dtype = [self._strings[index] for index in used.tolist()], self._dtype
        if not set(map(type, strings)) <= _TYPES[dtype.kind] or self.width * len(ids) > 8 * MAX_PART_BYTES:
            raise DamagedError("a frame is damaged: its text does not fit its column")
        if dtype.kind in "US":
            dtype = np.dtype(f"{dtype.str[:2]}{self.width // (4 if dtype.kind == 'U' else 1)}")
        return np.array(strings, dtype)[places]

    def trim(self) -> None:
        if len(self._strings) > _MOST_STRINGS or self._characters > _MOST_CHARACTERS:
            self._ids, self._strings, self._characters = {}, [], 0


def _wrapped(text: Text) -> object:
    """MessagePack's strings cannot hold half of a surrogate pair, which Python's can."""
    return msgspec.msgpack.Ext(0, text.encode(errors="surrogatepass")) if isinstance(text, str) else text


def _unwrapped(_: int, content: memoryview) -> str:
    return str(content, "utf-8", "surrogatepass")


def pack(news: News) -> bytes:
    """Write `news` as MessagePack, under zstd if that is smaller."""
    try:
        plain = msgspec.msgpack.encode(news)
    except UnicodeEncodeError:
        plain = msgspec.msgpack.encode([(width, [*map(_wrapped, fresh)]) for width, fresh in news])
    if len(plain) > MAX_PART_BYTES:
        raise DataError(f"a frame holds at most {MAX_PART_BYTES:,} bytes of new text")
    return min(plain, zstandard.compress(plain, 9), key=len)


def unpack(packed: memoryview, columns: int) -> News:
    """Undo `pack`, for a frame with so many text `columns`."""
    try:
        plain: bytes | memoryview = packed
        if packed[:4] == zstandard.FRAME_HEADER:
            if not 0 <= zstandard.frame_content_size(packed) <= MAX_PART_BYTES:
                raise ValueError
            plain = zstandard.decompress(packed)
        news = msgspec.msgpack.decode(plain, type=list[tuple[int, list[Any]]], ext_hook=_unwrapped)
        sound = all(width >= 0 and all(isinstance(s, Text) for s in new) for width, new in news)
        if len(news) != columns or not sound:
            raise ValueError
    except (ValueError, msgspec.MsgspecError, zstandard.ZstdError, RecursionError):
        raise DamagedError("a frame is damaged: its text cannot be read") from None
    return news
