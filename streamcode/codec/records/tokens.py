"""What the stages of the records codec hand to each other.

A record is a chain of *slots*, each some fixed bytes and a place for a *token*. In version 1 a *template*
lists a record's slots. Slots of the same name are one *field*. Records, or *scopes* within them, whose *tags*
agree have one *source*, and a *field model* is the model of one field of one source.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.kernels.jit import inline
from streamcode.kernels.scalars import prefetch
from streamcode.kernels.structs import Float32, Int16, Int32, Struct, UInt8

Text = NDArray[np.uint8]
Tokens = NDArray[Any]  # of TOKEN
Rows = NDArray[Any]  # of ROW

SLACK = 512  # spare bytes after any text, for whole-word reads and for printing one number unchecked

# The fields that every Kafka record starts with.
TIMESTAMP, KEY, HEADERS = range(3)
ENVELOPE = 3
# Version 2's further fixed fields. The fields of a value descend from ROOT.
ROOT, OPAQUE_VALUE, PCM_VALUE, MEASUREMENT, LINE_TIME = range(3, 8)
FIXED_FIELDS = 8

# Version 2's templates say only what a value is. PCM layouts follow these two.
CHAINED, UNREAD = range(2)

# The kinds of token. A decimal is `number` times ten to the `exponent`, and `number` ends in no zero.
NULL, TEXT, DECIMAL = range(3)


class Token(Struct):
    """What one record puts in one slot."""

    number: int  # for text, 1 more than its place among the remembered strings, or 0; for a scope, its label
    start: int
    length: Int32  # -1 for none
    slot: Int32
    form: Int32
    free: Int32  # the bits of the form that make no difference to this token
    exponent: Int16
    kind: UInt8
    places: UInt8  # the digits after the point, and so the most that the form may ask for
    width: UInt8
    series: Int32  # the source that names its series, in version 2
    column: Int32  # a sample's place among that series' fields; or the source that a scope opens
    # The rest is the encoder's, and says what slot the token needs.
    spelling: int
    field: Int32
    gap: Int32  # the fixed bytes before it, which end `lead` bytes before its start
    lead: UInt8
    role: UInt8
    splits: UInt8  # not 0 if it tells sources apart, though it is no tag


# A large batch's tokens outgrow the CPU's cache, so each pass over them prefetches so many ahead.
_TOKEN_SIZE, _TOKENS_AHEAD = Token.dtype.itemsize, 24


@inline
def token_at(tokens: Tokens, at: int) -> Token:
    """The token at `at`, in a pass over them all."""
    prefetch(tokens, _TOKEN_SIZE * (at + _TOKENS_AHEAD))
    return tokens[np.uint64(at)]  # type: ignore[no-any-return]


class Row(Struct):
    """One record: where its bytes and tokens lie, and what coding it came to."""

    offset: int
    start: int  # of the value in the batch's text
    length: int
    size: int  # of the key, value and headers
    token: Int32  # its first
    end: Int32
    template: Int32
    source: Int32
    literal: Int32  # the bytes it left to zstd
    samples: Int32
    bits: Float32
    doubt: UInt8  # the encoder's: why its value may hide fields, if it may
