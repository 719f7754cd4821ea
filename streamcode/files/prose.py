"""Blocks of text that templates do not suit, under a general compressor."""

import bz2
import lzma

import zstandard

from streamcode.codec.frames import MAX_PART_BYTES
from streamcode.errors import DamagedError

_LZMA, _BZIP2, _ZSTD = b"\0", b"\1", b"\2"
_LZMA2 = {"id": lzma.FILTER_LZMA2, "dict_size": 1 << 22}
_BEST_OVER_QUICK = 0.5


def squeeze(text: bytes, rival: int, thorough: bool) -> bytes:
    """Return a payload. The slow methods run only if they have a chance against the `rival` size."""
    payloads = [_ZSTD + zstandard.compress(text, 3)]
    if thorough and len(payloads[0]) * _BEST_OVER_QUICK < rival:
        filters = [{**_LZMA2, "preset": 9, "pb": 0}]
        payloads += [
            _LZMA + lzma.compress(text, lzma.FORMAT_RAW, filters=filters),
            _BZIP2 + bz2.compress(text),
        ]
    return min(payloads, key=len)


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
