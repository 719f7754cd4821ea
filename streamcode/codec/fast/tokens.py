"""Code a column that no predictor suits, such as times, counts or states.

Each value, or each step, becomes a one-byte token and some raw bits. zstd codes the tokens, which
also finds their runs and periods.
"""

from typing import Any, NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from streamcode.codec.fast.fields import damaged, read_signed, signed
from streamcode.codec.fast.grids import Grid, indices
from streamcode.codec.wire import Cursor, sized
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.kernels.scalars import bit_length, log2
from streamcode.kernels.simd import lane, load, reinterpret, splat, store

_DIRECT = 128  # below this, each number is a token; above it, each half of an octave
_TOKENS = _DIRECT + 2 * 57
_SAMPLE = 2048
_PADDING = 16
# Short matches among noisy tokens cost more than they save.
_ZSTD = zstandard.ZstdCompressionParameters(
    strategy=zstandard.STRATEGY_FAST, window_log=17, hash_log=12, min_match=7, write_content_size=1
)


class Survey(NamedTuple):
    """What a sample of a column suggests."""

    value_bits: float
    step_bits: float
    usual_step: int

    @property
    def bits(self) -> float:
        return min(self.value_bits, self.step_bits)


def sample_of(column: NDArray[Any], first: int = 0) -> NDArray[Any]:
    """Evenly spaced values. With `first=1`, the ones that follow them."""
    return column[first : len(column) - 1 + first : len(column) // _SAMPLE | 1]


def survey(column: NDArray[Any], grid: Grid) -> Survey:
    values = indices(sample_of(column), grid)
    steps = indices(sample_of(column, 1), grid) - values
    usual = int(np.sort(steps)[len(steps) // 2])
    counts = np.empty(_TOKENS, np.int64)
    return Survey(_cost(values, False, int(values.min()), counts), _cost(steps, True, usual, counts), usual)


def encode(column: NDArray[Any], grid: Grid, found: Survey) -> bytes:
    values, stepping = indices(column, grid), found.step_bits < found.value_bits
    pivot = found.usual_step if stepping else int(values.min())
    tokens, raw = np.empty(len(values), np.uint8), np.empty(8 * len(values) + _PADDING, np.uint8)
    length = _split(values, stepping, pivot, tokens, raw)
    squeezed = zstandard.ZstdCompressor(compression_params=_ZSTD).compress(tokens.data)
    return b"".join([bytes([stepping]), signed(pivot), sized(squeezed), sized(raw[:length].data)])


def decode(cursor: Cursor, base: int, spacing: int, out: NDArray[Any]) -> None:
    stepping, pivot, squeezed, raw = cursor.varint(1), read_signed(cursor), cursor.sized(), cursor.sized()
    try:
        if zstandard.frame_content_size(squeezed) != len(out):  # zstd would allocate whatever it says
            raise damaged("a column has the wrong length")
        tokens = zstandard.ZstdDecompressor().decompress(squeezed, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise damaged("a column's tokens cannot be read") from error
    values = out if out.dtype == np.int64 and out.flags.c_contiguous else np.empty(len(out), np.int64)
    padded = np.frombuffer(b"".join([raw, bytes(_PADDING)]), np.uint8)
    if len(tokens) != len(out) or not _join(tokens, padded, bool(stepping), pivot, base, spacing, values):
        raise damaged("a column does not end where it should")
    if values is not out:
        out[:] = values


@inline
def _token(offset: Any, stepping: bool) -> tuple[Any, Any, Any]:
    """Return the token, how many raw bits go with it, and the number that ends in them."""
    number = np.uint64(offset << 1 ^ offset >> 63 if stepping else offset)
    length = bit_length(number | np.uint64(_DIRECT)) - 2
    wide = number >= np.uint64(_DIRECT)
    token = _DIRECT + 2 * (length - 7) + np.int64(number >> np.uint64(length)) if wide else np.int64(number)
    return token, length if wide else 0, np.int64(number)


@bare_kernel
def _cost(sample: Any, stepping: bool, pivot: int, counts: Any) -> float:
    """Estimate the bits for each value."""
    counts[:] = 0
    bits = 0.0
    for value in sample:
        token, length, _ = _token(value - pivot, stepping)
        counts[token] += 1
        bits += length
    for count in counts:
        if count:
            bits += count * log2(len(sample) / count) + 1
    return bits / len(sample)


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
        tokens[row], length, number = _token(values[row] - last - pivot, stepping)
        if stepping:
            last = values[row]
        if length > 32:
            at, held = _put(raw, at, held, number, 32)
            number, length = number >> 32, length - 32
        at, held = _put(raw, at, held, number, length)
    return (at + 7) >> 3


@inline
def _get(raw: Any, at: int, length: Any) -> Any:
    return lane(reinterpret(load(raw, at >> 3, 8), np.int64), 0) >> (at & 7) & ((1 << length) - 1)


@bare_kernel
def _join(tokens: Any, raw: Any, stepping: bool, pivot: int, base: int, spacing: int, values: Any) -> bool:
    at, end, last = 0, 8 * (len(raw) - _PADDING), -pivot if stepping else 0
    for row in range(len(values)):
        token = tokens[row] + 0
        if at > end or token >= _TOKENS:
            return False
        length = (token - _DIRECT + 12 >> 1) * (token >= _DIRECT)
        number = (2 + (token & 1) if token >= _DIRECT else token) << length | _get(raw, at, min(length, 32))
        if length > 32:
            number |= _get(raw, at + 32, length - 32) << 32
        at += length
        if stepping:
            last += pivot + (np.int64(np.uint64(number) >> np.uint64(1)) ^ -(number & 1))
        else:
            last = pivot + number
        values[row] = base + spacing * last
    return bool(end - 8 < at <= end)
