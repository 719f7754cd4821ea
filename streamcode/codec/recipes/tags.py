"""The bytes that name the steps of a recipe, and the spelling of its numbers."""

import math
from decimal import Decimal
from enum import IntEnum

from streamcode.codec.grids.floats import FLOAT32, FLOAT64
from streamcode.codec.wire import Cursor, varint
from streamcode.errors import DamagedError

DEPTHS, DIVISORS = (1, 2, 3, 63), (1, 10, 100, 1000)  # of context mixing
LOW_BYTES = {FLOAT64: 6, FLOAT32: 2}  # that OCTAVES stores as they are
NANS = {FLOAT64: 0x7FF8 << 48, FLOAT32: 0x7FC0 << 16}  # the bits of what MISSING leaves out
MOST_WRAP = 48  # bits
MOST_NESTING = 5  # of tables within tables
MOST_TRANSFORMS = 12  # of one column


class Tag(IntEnum):
    """What comes next in a recipe."""

    # A table that is rearranged
    SERIES = 0
    FLAT = 1
    # A column that is transformed, with the next tag for what is left
    SCALED = 2
    SUMS = 3
    DICTIONARY = 4
    FORMULA = 5
    PERIOD = 6
    REMAINDERS = 7
    POLYNOMIAL = 8
    # A column that is complete
    PROGRESSION = 9
    LISTED = 10
    COPY = 11
    RUNS = 12
    # A line for the row loop
    CHANNEL = 13
    SEASONAL = 14
    TRACKED = 15
    MIXED = 16  # and the 15 after it, for 4 codings at 4 depths
    DECIMAL = 32  # and the 22 after it: the formula that divides by a power of ten, and is always exact
    SMOOTH = 55  # stands before CHANNEL, SEASONAL or TRACKED: the channel has no prior
    # More transforms
    OCTAVES = 56
    MATCHES = 57
    SINGLES = 58
    SHUFFLED = 59
    SORTED = 60  # a table
    GAPS = 61  # a column that is complete
    MISSING = 62  # a transform
    WAVEFORM = 63  # stands where SMOOTH may: the line holds a converter's counts
    WRAPPED = 64  # a transform


def damaged() -> DamagedError:
    """The error for a recipe that no encoder writes."""
    return DamagedError("a frame is damaged: its recipe makes no sense")


def integer(number: int) -> bytes:
    """Spell an int64 as its leading digits and a count of zeros, since times and steps tend to be round."""
    zeros = 0
    while number and number % 10 == 0 and zeros < 7:
        number, zeros = number // 10, zeros + 1
    return varint(_fold(number) << 3 | zeros)


def read_integer(cursor: Cursor) -> int:
    """Undo `integer`."""
    folded, zeros = divmod(cursor.varint((1 << 67) - 1), 8)
    return _checked(_unfold(folded) * 10**zeros)


def _fold(number: int) -> int:
    return number << 1 ^ number >> 63


def _unfold(folded: int) -> int:
    return folded >> 1 ^ -(folded & 1)


def _checked(number: int) -> int:
    if not -(1 << 63) <= number < 1 << 63:
        raise damaged()
    return number


def step_and_start(step: int, start: int) -> bytes:
    """Spell two int64, of which the second tends to be a multiple of the first."""
    if step > 0 and start % step == 0:
        return integer(step) + varint(_fold(start // step) + 1)
    return integer(step) + b"\0" + integer(start)


def read_step_and_start(cursor: Cursor) -> tuple[int, int]:
    """Undo `step_and_start`."""
    step, folded = read_integer(cursor), cursor.varint(1 << 64)
    return step, _checked(_unfold(folded - 1) * step) if folded else read_integer(cursor)


def real(number: float) -> bytes:
    """Spell a finite float as the digits and exponent of its shortest decimal."""
    decimal = Decimal(repr(number))
    exponent = int(decimal.as_tuple().exponent)
    digits = int("".join(map(str, decimal.as_tuple().digits)))
    return integer(-digits if number < 0 else digits) + integer(exponent)


def read_real(cursor: Cursor) -> float:
    """Undo `real`."""
    number = float(f"{read_integer(cursor)}e{read_integer(cursor)}")
    if not math.isfinite(number):
        raise damaged()
    return number
