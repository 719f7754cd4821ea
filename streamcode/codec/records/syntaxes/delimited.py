"""Lines whose columns are parted by tabs, semicolons, commas, bars or spaces. A bare number is one column.

This is the last syntax, which takes what no other claims. `registry` says what makes a syntax.
"""

from streamcode.codec.records.memory import peek
from streamcode.codec.records.syntaxes import chars, roles
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.chars import class_of, is_digit, seek, skip
from streamcode.codec.records.tokens import ROOT, Text, Tokens
from streamcode.kernels.jit import inline


@inline
def tokenize(lexer: lex.Lexer, text: Text, tokens: Tokens, at: int, end: int, found: int) -> int:
    """Give each column a slot, or one for each number of a date. Each of several lines is a scope."""
    delimiter, many = _delimiter(found), found & chars.NEWLINE > 0
    column, scope = 0, lexer.scopes[0]
    while not lexer.failed:
        if column == 0:
            scope = lex.enter(lexer, 0, ROOT, False, many)
            if many:
                lex.mark(lexer, tokens, at, at, ROOT, roles.OPEN, 0)
        start, first = at, skip(text, at, end, chars.BLANK)
        if first < end and class_of(text, first) == chars.QUOTE:
            start, stop = first + 1, seek(text, first + 1, end, chars.QUOTE)
            while stop + 1 < end and class_of(text, stop + 1) == chars.QUOTE:
                stop = seek(text, stop + 2, end, chars.QUOTE)
            at = seek(text, stop, end, delimiter | chars.NEWLINE)
        else:
            at = stop = seek(text, first, end, delimiter | chars.NEWLINE)
        role = roles.UNSAMPLED if _is_local_time(text, start, stop) else roles.VALUE
        alone = column == 0 and at == end and not many and role == roles.VALUE
        field, column = lex.numbered(lexer, ROOT, lex.COLUMN, -1 if alone else column), column + 1
        while not lexer.failed:
            cut = seek(text, start, stop, chars.PUNCTUATION) if role == roles.UNSAMPLED else stop
            lex.mark(lexer, tokens, start, cut, lex.distinct(lexer, scope, field), role, 0)
            start = cut + 1
            if start >= stop:
                break
        if at < end and class_of(text, at) != chars.NEWLINE:
            at += 1
            continue
        lex.close(lexer, tokens, scope, at)
        column, at = 0, skip(text, at, end, chars.NEWLINE)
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
