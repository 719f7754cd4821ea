"""Codes a column that repeats stretches of itself, such as a cycle of ids or a timetable.

Each value, or each step, becomes a one-byte token and some raw bits. zstd codes the tokens, which
finds the repeats.
"""

from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

from streamcode.codec.fast.bits import PADDING, padded, read_bits, unzigzag, zigzag
from streamcode.codec.fast.fields import damaged, read_signed, signed
from streamcode.codec.fast.grids import Grid, indices
from streamcode.codec.wire import Cursor, sized
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import bit_length
from streamcode.kernels.simd import reinterpret, splat, store

_DIRECT = 128  # below this, each number is a token; above it, each half of an octave
_TOKENS = _DIRECT + 2 * 57
# Short matches among noisy tokens cost more than they save.
_ZSTD = zstandard.ZstdCompressionParameters(
    strategy=zstandard.STRATEGY_FAST, window_log=17, hash_log=12, min_match=7, write_content_size=1
)


def encode(column: NDArray[Any], grid: Grid, usual_step: int | None) -> bytes:
    """Code a column's indices on a grid: as steps that lie around `usual_step` or, without one, as values."""
    values, stepping = indices(column, grid), usual_step is not None
    pivot = int(values.min()) if usual_step is None else usual_step
    tokens, raw = np.empty(len(values), np.uint8), np.empty(8 * len(values) + PADDING, np.uint8)
    length = _split(values, stepping, pivot, tokens, raw)
    squeezed = zstandard.ZstdCompressor(compression_params=_ZSTD).compress(tokens.data)
    return b"".join([bytes([stepping]), signed(pivot), sized(squeezed), sized(raw[:length].data)])


def decode(cursor: Cursor, out: NDArray[np.int64]) -> None:
    """Read a column's grid and its indices from `cursor`, and fill `out` with its values."""
    base, spacing = read_signed(cursor), read_signed(cursor)
    stepping, pivot, squeezed, raw = cursor.varint(1), read_signed(cursor), cursor.sized(), cursor.sized()
    try:
        if zstandard.frame_content_size(squeezed) != len(out):  # zstd would allocate whatever it says
            raise damaged("a column has the wrong length")
        tokens = zstandard.ZstdDecompressor().decompress(squeezed, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise damaged("a column's tokens cannot be read") from error
    if len(tokens) != len(out) or not _join(tokens, padded(raw), bool(stepping), pivot, base, spacing, out):
        raise damaged("a column does not end where it should")


@inline
def _token_of(offset: Any, stepping: bool) -> tuple[Any, Any, Any]:
    """Return the token, how many raw bits go with it, and the number that ends in them."""
    number = np.uint64(zigzag(offset) if stepping else offset)
    length = bit_length(number | np.uint64(_DIRECT)) - 2
    wide = number >= np.uint64(_DIRECT)
    token = _DIRECT + 2 * (length - 7) + np.int64(number >> np.uint64(length)) if wide else np.int64(number)
    return token, length if wide else 0, np.int64(number)


@inline
def _put(raw: Any, at: int, held: Any, value: Any, length: int) -> tuple[int, Any]:
    """Append up to 56 bits at bit `at`. `held` is the last byte, which is not full yet."""
    held |= (value & ((1 << length) - 1)) << (at & 7)
    store(raw, at >> 3, reinterpret(splat(held, 1), np.uint8))
    return at + length, held >> ((at & 7) + length & ~7)


@bare_kernel
def _split(values: Any, stepping: bool, pivot: int, tokens: Any, raw: Any) -> int:
    at, held, last = 0, 0, -pivot if stepping else 0
    for row in range(len(values)):
        tokens[row], length, number = _token_of(values[row] - last - pivot, stepping)
        if stepping:
            last = values[row]
        if length > 32:
            at, held = _put(raw, at, held, number, 32)
            number, length = number >> 32, length - 32
        at, held = _put(raw, at, held, number, length)
    return (at + 7) >> 3


@bare_kernel
def _join(tokens: Any, raw: Any, stepping: bool, pivot: int, base: int, spacing: int, values: Any) -> bool:
    at, end, last = 0, 8 * (len(raw) - PADDING), -pivot if stepping else 0
    for row in range(len(values)):
        token = tokens[row] + 0
        if at > end or token >= _TOKENS:
            return False
        length = (token - _DIRECT + 12 >> 1) * (token >= _DIRECT)
        number = (2 + (token & 1) if token >= _DIRECT else token) << length | read_bits(raw, at, length)
        at += length
        if stepping:
            last += pivot + unzigzag(number)
        else:
            last = pivot + number
        values[row] = base + spacing * last
    return bool(end - 8 < at <= end)
