"""Where the tokens are in JSON, in line protocol and in delimited lines."""

from streamcode.codec.records.memory import peek
from streamcode.codec.records.syntaxes.lexer import (
    APOSTROPHE,
    BACKSLASH,
    BLANK,
    BRACKET,
    COLON,
    COMMA,
    EQUALS,
    MAX_DEPTH,
    NEWLINE,
    PUNCTUATION,
    QUOTE,
    WHITE,
    Lexer,
    class_of,
    close_element,
    enter,
    open_element,
    seek,
    seek_unescaped,
    skip,
    slot,
)
from streamcode.codec.records.syntaxes.numbers import DASH, POINT, is_digit, read_digits
from streamcode.codec.records.syntaxes.times import SLASH
from streamcode.codec.records.tokens import TAG, UNSAMPLED, VALUE, Text, Tokens
from streamcode.kernels.jit import inline

LEFT_BRACE, LEFT_BRACKET, _RIGHT_BRACKET, _SIGNED, _UNSIGNED = b"{[]iu"
_DATE_BYTES = 10
_WORD_ENDS = WHITE | COMMA | COLON | BRACKET | QUOTE | BACKSLASH


@inline
def is_opening(byte: int) -> bool:
    return (byte == LEFT_BRACE) | (byte == LEFT_BRACKET)


@inline
def lex_json(lexer: Lexer, text: Text, tokens: Tokens, at: int, end: int, has_keys: bool) -> None:
    """Read JSON leniently: with single quotes, bare words, braces for brackets, and JSON inside a string."""
    depth, last, embedded = 0, at, False
    level = lexer.levels[0]
    enter(level, False)
    while at < end and not lexer.failed:
        byte, kind = peek(text, at), class_of(text, at)
        opens = is_opening(byte)
        if kind & (WHITE | COLON):
            at += 1
            continue
        if kind & (COMMA | BRACKET) and not opens:
            if level.element >= 0:
                close_element(lexer, text, tokens, level, last)
            depth -= kind == BRACKET
            lexer.failed |= depth < 0
            level = lexer.levels[max(depth, 0)]
            at = last = at + 1
            continue
        if level.is_array and level.element < 0:
            open_element(lexer, text, tokens, level, at)
        if opens:
            depth += 1
            lexer.failed |= depth >= MAX_DEPTH
            level = lexer.levels[depth]
            enter(level, byte == LEFT_BRACKET or not has_keys)
            at += 1
        elif kind == QUOTE and (embedded or _holds_json(text, at + 1, end)):
            embedded = not embedded
            at += 1
        elif kind == BACKSLASH and class_of(text, at + 1) != QUOTE:
            at = min(at + 2, end)
        else:
            start, stop, at = _scalar(text, at, end)
            after = skip(text, at, end, BLANK)
            if after == end or not class_of(text, after) & COLON:
                lexer.failed |= depth == 0
                slot(lexer, text, tokens, start, stop, VALUE)
        last = at
    lexer.failed |= depth != 0


@inline
def _holds_json(text: Text, at: int, end: int) -> bool:
    first, second = peek(text, at), peek(text, at + 1)
    if first == LEFT_BRACE:
        return at + 2 < end and class_of(text, at + 1) == BACKSLASH
    if first != LEFT_BRACKET or not (is_opening(second) or second == DASH or is_digit(second)):
        return False
    last = peek(text, seek_unescaped(text, at, end, QUOTE) - 1)
    return bool(last == _RIGHT_BRACKET)  # not "[09:30] started"


@inline
def _scalar(text: Text, at: int, end: int) -> tuple[int, int, int]:
    """Return where a word or a string's content starts and stops, and where the next thing may start."""
    kind = class_of(text, at)
    if kind & (QUOTE | APOSTROPHE):
        stop = seek_unescaped(text, at + 1, end, kind)
        return at + 1, stop, min(stop + 1, end)
    if kind == BACKSLASH:
        start = stop = min(at + 2, end)
        while True:
            stop = seek(text, stop, end, BACKSLASH)
            if stop + 1 >= end or class_of(text, stop + 1) == QUOTE:
                return start, min(stop, end), min(stop + 2, end)
            stop += 4 if class_of(text, stop + 1) == class_of(text, stop + 2) == BACKSLASH else 2
    stop = seek(text, at + 1, end, _WORD_ENDS)
    return at, stop, stop


@inline
def is_line_protocol(text: Text, at: int, end: int) -> bool:
    at = seek_unescaped(text, seek_unescaped(text, at, end, BLANK) + 1, end, BLANK | COMMA | EQUALS)
    return at < end and class_of(text, at) == EQUALS


@inline
def lex_line_protocol(lexer: Lexer, text: Text, tokens: Tokens, at: int, end: int) -> None:
    """The measurement and the tags' values are tags, and the time at the end is no sample.

    A line that starts with a pair or a date, as logs do, has no measurement, and so only values.
    """
    word_end = seek_unescaped(text, at, end, BLANK | COMMA | EQUALS)
    dated = word_end - at >= _DATE_BYTES and read_digits(text, at, 4) >= 0 and peek(text, at + 4) == DASH
    named, blanks = class_of(text, word_end) != EQUALS and not dated, 0
    while at < end and not lexer.failed:
        start = at
        if class_of(text, at) == QUOTE:
            start, stop = at + 1, seek_unescaped(text, at + 1, end, QUOTE)
            at = min(stop + 1, end)
        else:
            at = stop = seek_unescaped(text, at, end, BLANK | COMMA | EQUALS | NEWLINE)
            suffix = peek(text, max(stop - 1, start))
            if named and blanks and stop - start > 1 and ((suffix == _SIGNED) | (suffix == _UNSIGNED)):
                stop -= is_digit(peek(text, stop - 2))
        after = class_of(text, at) if at < end else NEWLINE
        if after != EQUALS and stop > start:
            is_time = blanks == 2 and class_of(text, start - 1) & BLANK
            role = TAG if blanks == 0 else UNSAMPLED if is_time else VALUE
            slot(lexer, text, tokens, start, stop, role if named else VALUE)
        blanks = 0 if after == NEWLINE else blanks + (after & BLANK > 0)
        at += 1


@inline
def lex_cells(
    lexer: Lexer, text: Text, tokens: Tokens, at: int, end: int, delimiter: int, many: bool
) -> None:
    """Read delimited lines. If there are `many`, they are the elements of an array."""
    level = lexer.levels[0]
    enter(level, many)
    while not lexer.failed:
        if many and level.element < 0:
            open_element(lexer, text, tokens, level, at)
        start, first = at, skip(text, at, end, BLANK)
        if first < end and class_of(text, first) == QUOTE:
            start, stop = first + 1, seek(text, first + 1, end, QUOTE)
            while stop + 1 < end and class_of(text, stop + 1) == QUOTE:
                stop = seek(text, stop + 2, end, QUOTE)
            at = seek(text, stop, end, delimiter | NEWLINE)
        else:
            at = stop = seek(text, first, end, delimiter | NEWLINE)
        role = UNSAMPLED if _has_parts(text, start, stop) else VALUE
        while True:
            cut = seek(text, start, stop, PUNCTUATION) if role == UNSAMPLED else stop
            slot(lexer, text, tokens, start, cut, role)
            start = cut + 1
            if start >= stop:
                break
        if at < end and class_of(text, at) != NEWLINE:
            at += 1
            continue
        if many:
            close_element(lexer, text, tokens, level, at)
        at = skip(text, at, end, NEWLINE)
        if at == end:
            break


@inline
def _has_parts(text: Text, at: int, end: int) -> bool:
    """Is this a date or a time that ISO 8601 does not cover, such as 1/2/2026 9:30 or 01.02.2026?"""
    if not 4 <= end - at <= 32 or not is_digit(peek(text, at)):
        return False
    mark = at + 1 + is_digit(peek(text, at + 1))
    if peek(text, mark) == SLASH or class_of(text, mark) & COLON:
        return True
    return (
        end - at >= 8
        and (peek(text, mark) == POINT or peek(text, mark) == DASH)
        and peek(text, at + 5) == peek(text, mark)
    )
