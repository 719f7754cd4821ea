"""The roles of slots. In version 1, each is also the byte that marks such a slot in a template's text."""

import re

# docs/format-records.md says what token each takes.
END, VALUE, TAG, UNSAMPLED, CLOCK, OPEN, LOOP, OPAQUE, CHUNK = range(9)
MARKS = 9
NEST, CLOSE, SPLIT, BLANK, NAME, METRIC, BASE_TAG, BASE_CLOCK, OFFSET_CLOCK = range(MARKS, 18)
COUNT = 18

MARK = re.compile(rb"([\x00-\x08])")
TEXT_MARK = re.compile(MARK.pattern.decode())


def _set_of(*members: int) -> int:
    return sum(1 << role for role in members)


# Sets of roles, as bits: test one with `SET >> role & 1`.
STRUCTURE = _set_of(END, OPEN, NEST, CLOSE, SPLIT, BLANK)  # these have no field model
TAGS = _set_of(TAG, METRIC, BASE_TAG, NAME)
CLOCKS = _set_of(CLOCK, BASE_CLOCK, OFFSET_CLOCK)
