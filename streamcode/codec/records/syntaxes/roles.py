"""The roles of slots. Each is also the byte that marks such a slot in a template's text."""

import re

# docs/format-records.md says what token each takes.
END, VALUE, TAG, UNSAMPLED, CLOCK, OPEN, LOOP, OPAQUE, CHUNK = range(9)
COUNT = 9

MARK = re.compile(rb"([\x00-\x08])")
TEXT_MARK = re.compile(MARK.pattern.decode())
