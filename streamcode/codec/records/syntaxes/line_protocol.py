"""InfluxDB's line protocol, and logs of `name=value` pairs.

`registry` describes the three functions that make a syntax.
"""

import re
from collections.abc import Sequence

from streamcode.codec.records.memory import peek
from streamcode.codec.records.syntaxes import chars, roles
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.chars import class_of, is_digit, read_digits, seek_unescaped
from streamcode.codec.records.tokens import Text, Tokens
from streamcode.kernels.jit import inline

_SIGNED, _UNSIGNED = b"iu"  # the suffixes of integers
_DATE_BYTES = 10
_WORD_ENDS = chars.BLANK | chars.COMMA | chars.EQUALS


@inline
def claims(text: Text, at: int, end: int, found: int) -> bool:
    """Claim a value whose second word starts with a name and `=`."""
    if not found & chars.EQUALS:
        return False
    at = seek_unescaped(text, seek_unescaped(text, at, end, chars.BLANK) + 1, end, _WORD_ENDS)
    return at < end and class_of(text, at) == chars.EQUALS


@inline
def tokenize(lexer: lex.Lexer, text: Text, tokens: Tokens, at: int, end: int, found: int) -> int:
    """The measurement and the tags' values are tags, and the time at the end is no sample.

    A line that starts with a pair or a date, as logs do, has no measurement, and so only values.
    """
    word_end = seek_unescaped(text, at, end, _WORD_ENDS)
    dated = (
        word_end - at >= _DATE_BYTES and read_digits(text, at, 4) >= 0 and peek(text, at + 4) == chars.DASH
    )
    named, blanks = class_of(text, word_end) != chars.EQUALS and not dated, 0
    while at < end and not lexer.failed:
        start = at
        if class_of(text, at) == chars.QUOTE:
            start, stop = at + 1, seek_unescaped(text, at + 1, end, chars.QUOTE)
            at = min(stop + 1, end)
        else:
            at = stop = seek_unescaped(text, at, end, _WORD_ENDS | chars.NEWLINE)
            suffix = peek(text, max(stop - 1, start))
            if named and blanks and stop - start > 1 and ((suffix == _SIGNED) | (suffix == _UNSIGNED)):
                stop -= is_digit(peek(text, stop - 2))
        after = class_of(text, at) if at < end else chars.NEWLINE
        if after != chars.EQUALS and stop > start:
            is_time = blanks == 2 and class_of(text, start - 1) & chars.BLANK
            role = roles.TAG if blanks == 0 else roles.UNSAMPLED if is_time else roles.VALUE
            lex.slot(lexer, text, tokens, start, stop, role if named else roles.VALUE)
        blanks = 0 if after == chars.NEWLINE else blanks + (after & chars.BLANK > 0)
        at += 1
    return lex.SURE


def name_slots(text: str, columns: Sequence[str]) -> list[str] | None:
    """Name each slot by the word before its `=`."""
    if "=" not in text:
        return None
    names = []
    for before in roles.TEXT_MARK.split(text)[:-1:2]:
        if before.rstrip('"').endswith("="):
            key = re.split(r"(?<!\\)[ ,\n]", before.rstrip('"')[:-1])[-1]
            names.append(re.sub(r"\\([ ,=])", r"\1", key)[: lex.LONGEST_NAME])
        else:
            names.append("time" if before.endswith(" ") else "measurement")
    return names
