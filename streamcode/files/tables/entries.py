"""What a single field of text looks like. The same patterns serve Python's `re` and Arrow's."""

import re
from functools import lru_cache

from streamcode.files.tables.numbers import NUMBER
from streamcode.inputs.text_times import DATE

MISSING = r"|na|n/a|#n/a|<na>|-?nan|nat|null|\?"
# These too are gaps among numbers or times, but labels in a column of text.
NO_VALUE = MISSING + "|none|-+|\\.|\u2013|\u2014|#[a-z/0]+[!?]"
VALUES = ("number", "time")

_KINDS = {
    "gap": re.compile(NO_VALUE, re.IGNORECASE),
    "number": re.compile(NUMBER, re.IGNORECASE),
    "time": re.compile(DATE + r"|\d\d?:\d\d[\d:.,]*( ?[ap]m)?", re.IGNORECASE),
}


@lru_cache(1 << 14)
def kind_of(entry: str) -> str:
    """Return "gap", "number", "time" or "word"."""
    entry = entry.strip()
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(entry)), "word")
