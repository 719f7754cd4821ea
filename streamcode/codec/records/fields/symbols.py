"""Context-adaptive binary coding of flags and whole numbers.

A number is an Elias gamma code whose bits find their chances by hashing a context. A narrow context starts
from a broad one's chances, so that a new field or detail costs little to learn.
"""

import numpy as np

from streamcode.codec.entropy.adaptive import code_bit, inherit, learn_bit
from streamcode.codec.entropy.rangecoder import Data, code_bits
from streamcode.codec.records.coder_state import BLOCK, FIELD_CHANCES, HASHED_AT, HASHED_BITS, CoderState
from streamcode.codec.records.tables import mix
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length

# Where each kind of flag starts among a field's chances.
HIT, SAME_STYLE, KNOWN, REMEMBERED, MORE, NEGATIVE, NOTHING = 0, 32, 48, 49, 50, 54, 56
FOLLOWS, LABEL_FOLLOWS, RECENT, PATTERNED, ON_LADDER, REFERRED = 64, 68, 72, 73, 74, 96

# What a number stands for. With a field, this makes its context.
OFFSET, SCALE, DIGITS, SHIFT, CORRECTION, SOURCE, TEMPLATE, STYLE, FORM, STRING, LENGTH, MISS = range(12)
NEXT, LABEL, RUNG, RUN = range(12, 16)
_PURPOSES = 16
EXACTLY = 63  # learn every bit, as befits a name
ROUGHLY = 3  # learn only the top bits, as befits a size


@inline
def flag(state: CoderState, data: Data, field: int, which: int, bit: bool) -> bool:
    """Code a `bit` under the chance at `which` among the field's."""
    return code_bit(state.coder, data, state.chances, field * FIELD_CHANCES + which, bit)


@noinline
def rare_flag(state: CoderState, data: Data, field: int, which: int, bit: bool) -> bool:
    """`flag`, kept out of line so that the common path stays short."""
    return flag(state, data, field, which, bit)


@inline
def _context(purpose: int, field: int) -> int:
    """The context of one field's numbers; -1 stands for all fields."""
    return (field + 1) * _PURPOSES + purpose


@inline
def _place(key: int) -> int:
    return mix(key, 0) >> 64 - HASHED_BITS & (1 << HASHED_BITS) - 1


@inline
def _locate(state: CoderState, place: int) -> int:
    """Where a hashed chance lies. Blocks go in the order of first use, so that few pages are touched."""
    block = np.uint64(place // BLOCK)
    if state.blocks[block] == 0:
        state.blocks[block] = state.blocks_used = state.blocks_used + 1
    return int(HASHED_AT + (state.blocks[block] - 1) * BLOCK + place % BLOCK)


@noinline
def _code_symbol(state: CoderState, data: Data, broad: int, narrow: int, value: int, depth: int) -> int:
    """Code a number below 2**63: its length in bits, then `depth` bits under chances, then the rest.

    The chances of the narrow context start from those of the broad one, and both learn.
    """
    chances, length = state.chances, bit_length(value)
    parent, child = _place(broad), _place(narrow)
    node, left, rest, in_length = 1, 6, 0, True
    while left > 0:
        left -= 1
        if in_length:
            bit, at, fallback = length >> left & 1, child + node, parent + node
        else:
            path = node << 6 | length
            bit = value >> left + rest & 1
            at, fallback = _place(mix(narrow, 0) + path), _place(mix(broad, 0) + path)
        at, fallback = _locate(state, at), _locate(state, fallback)
        inherit(chances, at, fallback)
        bit = code_bit(state.coder, data, chances, at, bit == 1)
        if at != fallback:
            learn_bit(chances, fallback, bit)
        node = 2 * node + bit
        if left == 0 and in_length:
            length, in_length = node - 64, False
            node, left = min(length, 1), min(length - 1, depth)
            rest = max(length - 1 - left, 0)
    return node << rest | code_bits(state.coder, data, value, rest)


@inline
def code_given(
    state: CoderState, data: Data, purpose: int, field: int, detail: int, value: int, depth: int
) -> int:
    """Code a `value` of one field and `purpose`, given a `detail` that may tell more of it, or -1.

    `depth` is how many of its top bits are learnt.
    """
    broad = _context(purpose, field)
    return _code_symbol(state, data, broad, broad + (detail + 1 << 20), value, depth)


@noinline
def code_tree(
    state: CoderState, data: Data, purpose: int, field: int, detail: int, value: int, bits: int
) -> int:
    """Code a `value` of a few `bits`, with a chance for each node of their tree, in one context."""
    first, node = _place(_context(purpose, field) + (detail + 1 << 20)), 1
    for left in range(bits - 1, -1, -1):
        at = _locate(state, first + node)
        node = 2 * node + code_bit(state.coder, data, state.chances, at, value >> left & 1 == 1)
    return node - (1 << bits)


@inline
def code_name(state: CoderState, data: Data, purpose: int, field: int, value: int) -> int:
    """Code a `value` that is likely to come again for this `purpose`, in this field or in others."""
    return _code_symbol(state, data, _context(purpose, -1), _context(purpose, field), value, EXACTLY)


@noinline
def code_signed(state: CoderState, data: Data, purpose: int, field: int, value: int) -> int:
    """Code a `value` for a `purpose`: any int64, and often 0."""
    if rare_flag(state, data, field, NOTHING + purpose, value == 0):
        return 0
    negative = code_bits(state.coder, data, int(value < 0), 1)
    size = ~value if negative else value - 1
    size = _code_symbol(state, data, _context(purpose, -1), _context(purpose, field), size, ROUGHLY)
    return ~size if negative else size + 1
