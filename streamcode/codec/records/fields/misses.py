"""Codes the size of a delta model's miss in two steps of adaptive multi-symbol range coding, as AV1 does.

The first gives its length in bits and the second its top bits. Each reads and updates 16 cumulative counts as
one vector, which takes a quarter of the time that version 1 spends on a binary decision for every bit.
"""

import numpy as np

from streamcode.codec.entropy.rangecoder import Data, code_bits, narrow, target
from streamcode.codec.records.coder_state import FIELD_COUNTS, SYMBOLS, TALLIED_FIELDS, CoderState
from streamcode.codec.records.fields import symbols
from streamcode.codec.records.fields.symbols import EXACTLY, code_given
from streamcode.kernels.jit import inline
from streamcode.kernels.scalars import bit_length
from streamcode.kernels.simd import count, load, minimum, store, where

_RANKS = np.arange(1, SYMBOLS + 1, dtype=np.int32)
_ESCAPE = SYMBOLS - 1
_LENGTHS, _TOPS, _WINDOWS = range(0, 3 * SYMBOLS, SYMBOLS)  # a field has three tables for each length

# These are heuristics, which the format fixes.
TOP_BITS = 3
_SEEN, _HALVING = 64, 1 << 15  # what a symbol adds to its count, and the total at which counts are halved
_FRESH_LENGTH, _FRESH_TOP, _INHERITED = 8, 64, 256


@inline
def code_miss(state: CoderState, data: Data, field: int, usual: int, size: int) -> int:
    """Code a `size` below 2**63, whose length in bits has lately been about `usual`."""
    counts, first = state.counts, field % TALLIED_FIELDS * FIELD_COUNTS
    least, length = max(usual - 7, 0) & ~3, bit_length(size)
    table, window = first + 3 * SYMBOLS * usual + _LENGTHS, first + 3 * SYMBOLS * least + _WINDOWS
    if _total(state, table) == 0:
        if _total(state, window) == 0:
            store(counts, window, load(_RANKS, 0, SYMBOLS) * _FRESH_LENGTH)
        share = (_INHERITED << 16) // _total(state, window)
        store(counts, table, (load(counts, window, SYMBOLS) * share >> 16) + load(_RANKS, 0, SYMBOLS))
    symbol = _code_symbol(state, data, table, length - least if 0 <= length - least < _ESCAPE else _ESCAPE)
    _learn(state, table, symbol, SYMBOLS)
    _learn(state, window, symbol, SYMBOLS)
    if symbol == _ESCAPE:
        length = code_given(state, data, symbols.MISS, field, usual, length, EXACTLY) & 63
    else:
        length = least + symbol & 63

    bits = max(min(length - 1, TOP_BITS), 0)
    rest, table = max(length - 1 - bits, 0), first + 3 * SYMBOLS * length + _TOPS
    if _total(state, table) == 0:
        store(counts, table, minimum(load(_RANKS, 0, SYMBOLS), 1 << bits) * _FRESH_TOP)
    top = _code_symbol(state, data, table, size >> rest & (1 << bits) - 1)
    _learn(state, table, top, 1 << bits)
    top |= min(length, 1) << bits
    return top << rest | code_bits(state.coder, data, size, rest) if rest else top


@inline
def _total(state: CoderState, table: int) -> int:
    return int(state.counts[np.uint64(table + SYMBOLS - 1)])


@inline
def _code_symbol(state: CoderState, data: Data, table: int, symbol: int) -> int:
    coder, counts, total = state.coder, state.counts, _total(state, table)
    unit = coder.range // np.uint64(total)
    if coder.decoding:
        symbol = count(load(counts, table, SYMBOLS) <= min(target(coder, unit), total - 1))
    first = counts[np.uint64(table + max(symbol - 1, 0))] * (symbol > 0)
    narrow(coder, data, unit, first, counts[np.uint64(table + symbol)] - first)
    return symbol


@inline
def _learn(state: CoderState, table: int, symbol: int, alphabet: int) -> None:
    ranks, counts = load(_RANKS, 0, SYMBOLS), load(state.counts, table, SYMBOLS)
    if _total(state, table) > _HALVING:
        counts = (counts >> 1) + minimum(ranks, alphabet)
    store(state.counts, table, where(ranks > symbol, counts + _SEEN, counts))
