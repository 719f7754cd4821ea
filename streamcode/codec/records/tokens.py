"""What the stages of the records codec hand to each other.

A *template* is a record's fixed text with *slots* in it. A *token* is what one record puts in one slot.
Slots of the same name, in whatever template, are one *field*. Records whose *tags* agree have one *source*,
and a *field model* is the model of one field of one source.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.kernels.structs import Float32, Int16, Int32, Struct, UInt8

Text = NDArray[np.uint8]
Tokens = NDArray[Any]  # of TOKEN
Rows = NDArray[Any]  # of ROW

SLACK = 512  # spare bytes after any text, for whole-word reads and for printing one number unchecked

# The fields that every Kafka record starts with.
TIMESTAMP, KEY, HEADERS = range(3)
ENVELOPE = 3

# The kinds of token. A decimal is `number` times ten to the `exponent`, and `number` ends in no zero.
NULL, TEXT, DECIMAL = range(3)


class Token(Struct):
    """What one record puts in one slot."""

    number: int  # for text, 1 more than its place among the remembered strings, or 0
    start: int
    length: Int32  # -1 for none
    slot: Int32
    form: Int32
    free: Int32  # the bits of the form that make no difference to this token
    exponent: Int16
    kind: UInt8
    places: UInt8  # the digits after the point, and so the most that the form may ask for
    width: UInt8


class Row(Struct):
    """One record: where its bytes and tokens lie, and what coding it came to."""

    offset: int
    start: int  # of the value in the batch's text
    length: int
    size: int  # of the key, value and headers
    token: Int32  # its first
    end: Int32
    shape: Int32
    template: Int32
    source: Int32
    literal: Int32  # the bytes it left to zstd
    samples: Int32
    bits: Float32
