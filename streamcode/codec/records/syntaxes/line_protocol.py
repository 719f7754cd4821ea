"""InfluxDB's line protocol, and logs of `name=value` pairs.

Each of several lines is a scope, with its own tags and time. `registry` says what makes a syntax.
"""

from streamcode.codec.records.memory import peek
from streamcode.codec.records.syntaxes import chars, roles
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.chars import class_of, is_digit, read_digits, seek_unescaped
from streamcode.codec.records.tokens import LINE_TIME, MEASUREMENT, ROOT, Text, Tokens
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
    """The measurement and the tags' values are tags, and the number at the end is the time.

    A line that starts with a pair or a date, as logs do, has no measurement, and so only values.
    """
    word_end = seek_unescaped(text, at, end, _WORD_ENDS)
    dated = (
        word_end - at >= _DATE_BYTES and read_digits(text, at, 4) >= 0 and peek(text, at + 4) == chars.DASH
    )
    named, blanks = class_of(text, word_end) != chars.EQUALS and not dated, 0
    many, field = found & chars.NEWLINE > 0, -1
    scope = lex.enter(lexer, 0, ROOT, False, False)
    while at < end and not lexer.failed:
        start = at
        if many and not scope.closes and class_of(text, at) != chars.NEWLINE:
            lex.mark(lexer, tokens, at, at, ROOT, roles.OPEN, 0)
            scope = lex.enter(lexer, 0, ROOT, False, True)
        if class_of(text, at) == chars.QUOTE:
            start, stop = at + 1, seek_unescaped(text, at + 1, end, chars.QUOTE)
            at = min(stop + 1, end)
        else:
            at = stop = seek_unescaped(text, at, end, _WORD_ENDS | chars.NEWLINE)
            suffix = peek(text, max(stop - 1, start))
            if named and blanks and stop - start > 1 and ((suffix == _SIGNED) | (suffix == _UNSIGNED)):
                stop -= is_digit(peek(text, stop - 2))
        after = class_of(text, at) if at < end else chars.NEWLINE
        if after == chars.EQUALS:
            field = lex.child(lexer, ROOT, lex.PAIR_KEY, text, start, stop - start)
        elif stop > start:
            spaced = start > lexer.start and class_of(text, start - 1) & chars.BLANK > 0
            role = roles.TAG if blanks == 0 else roles.CLOCK if blanks == 2 and spaced else roles.VALUE
            field = lex.distinct(lexer, scope, field if field >= 0 else LINE_TIME if spaced else MEASUREMENT)
            lex.mark(lexer, tokens, start, stop, field, role if named else roles.VALUE, 0)
        if after != chars.EQUALS:
            field = -1
        if after == chars.NEWLINE:
            lex.close(lexer, tokens, scope, at)
            scope.closes = False
        blanks = 0 if after == chars.NEWLINE else blanks + (after & chars.BLANK > 0)
        at += 1
    lex.close(lexer, tokens, scope, end)
    return lex.SURE
