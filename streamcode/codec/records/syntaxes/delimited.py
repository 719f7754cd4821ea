"""Lines whose columns are parted by tabs, semicolons, commas, bars or spaces. A bare number is one column.

This is the last syntax, which takes what no other claims. `registry` describes its functions.
"""

from collections.abc import Sequence

from streamcode.codec.records.memory import peek
from streamcode.codec.records.syntaxes import chars, roles
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.chars import class_of, is_digit, seek, skip
from streamcode.codec.records.tokens import Text, Tokens
from streamcode.kernels.jit import inline


@inline
def tokenize(lexer: lex.Lexer, text: Text, tokens: Tokens, at: int, end: int, found: int) -> int:
    """Give each column a slot, or one for each number of a date. Several lines are elements of an array."""
    delimiter, many = _delimiter(found), found & chars.NEWLINE > 0
    scope = lexer.scopes[0]
    lex.enter(scope, many)
    while not lexer.failed:
        if many and scope.element < 0:
            lex.open_element(lexer, text, tokens, scope, at)
        start, first = at, skip(text, at, end, chars.BLANK)
        if first < end and class_of(text, first) == chars.QUOTE:
            start, stop = first + 1, seek(text, first + 1, end, chars.QUOTE)
            while stop + 1 < end and class_of(text, stop + 1) == chars.QUOTE:
                stop = seek(text, stop + 2, end, chars.QUOTE)
            at = seek(text, stop, end, delimiter | chars.NEWLINE)
        else:
            at = stop = seek(text, first, end, delimiter | chars.NEWLINE)
        role = roles.UNSAMPLED if _is_local_time(text, start, stop) else roles.VALUE
        while True:
            cut = seek(text, start, stop, chars.PUNCTUATION) if role == roles.UNSAMPLED else stop
            lex.slot(lexer, text, tokens, start, cut, role)
            start = cut + 1
            if start >= stop:
                break
        if at < end and class_of(text, at) != chars.NEWLINE:
            at += 1
            continue
        if many:
            lex.close_element(lexer, text, tokens, scope, at)
        at = skip(text, at, end, chars.NEWLINE)
        if at == end:
            break
    return lex.DOUBTFUL if delimiter == chars.BLANK else lex.LIKELY


@inline
def _is_local_time(text: Text, at: int, end: int) -> bool:
    """Is this a date or a time that ISO 8601 does not cover, such as 1/2/2026 9:30 or 01.02.2026?"""
    if not 4 <= end - at <= 32 or not is_digit(peek(text, at)):
        return False
    mark = at + 1 + is_digit(peek(text, at + 1))
    if peek(text, mark) == chars.SLASH or class_of(text, mark) & chars.COLON:
        return True
    return (
        end - at >= 8
        and (peek(text, mark) == chars.POINT or peek(text, mark) == chars.DASH)
        and peek(text, at + 5) == peek(text, mark)
    )


@inline
def _delimiter(found: int) -> int:
    """A tab or semicolon comes before a comma, which may then be a decimal point."""
    if found & (chars.TAB | chars.SEMICOLON):
        return chars.TAB if found & chars.TAB else chars.SEMICOLON
    return chars.COMMA if found & chars.COMMA else chars.BAR if found & chars.BAR else chars.BLANK


def name_slots(text: str, columns: Sequence[str]) -> list[str] | None:
    """Name each slot after its column: by `columns`, and past those by its number."""
    names, column, last = [], -1, ""
    parts = roles.TEXT_MARK.split(text)
    for before, mark in zip(parts[::2], parts[1::2], strict=False):
        if mark == chr(roles.OPEN):
            column = -1
        elif mark == chr(roles.LOOP):
            names.append("[]")
        else:
            column += not (mark == last == chr(roles.UNSAMPLED) and before in ("/", ":", ".", "-", " "))
            names.append(columns[column] if column < len(columns) else str(column))
        last = mark
    return ["value"] if names == ["0"] else names
