"""Blocks of text that templates do not suit, under a general compressor."""

import bz2
import lzma

import zstandard

from streamcode.codec.frames import MAX_PART_BYTES
from streamcode.errors import DamagedError

_LZMA, _BZIP2, _ZSTD = b"\0", b"\1", b"\2"
COLUMNS = b"\3"  # the method of `long_tables`
_LZMA2 = {"id": lzma.FILTER_LZMA2, "dict_size": 1 << 22}


def as_zstd(text: bytes) -> bytes:
    return _ZSTD + zstandard.compress(text, 3)


def as_xz(text: bytes) -> bytes:
    # A dictionary no longer than the text finds the same matches, and is quicker to set up.
    settings = {**_LZMA2, "dict_size": min(_LZMA2["dict_size"], max(len(text), 4096)), "preset": 9, "pb": 0}
    return _LZMA + lzma.compress(text, lzma.FORMAT_RAW, filters=[settings])


def as_bzip2(text: bytes) -> bytes:
    return _BZIP2 + bz2.compress(text)


def expand(payload: memoryview) -> bytes:
    method, body = payload[:1], payload[1:]
    try:
        if method == _LZMA:
            return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[_LZMA2]).decompress(body, MAX_PART_BYTES)
        if method == _BZIP2:
            return bz2.BZ2Decompressor().decompress(body, MAX_PART_BYTES)
        if method == _ZSTD and 0 <= zstandard.frame_content_size(body) <= MAX_PART_BYTES:
            return zstandard.decompress(body)
    except (lzma.LZMAError, OSError, zstandard.ZstdError):
        pass
    raise DamagedError("a frame is damaged: its text cannot be read")
