"""JSON, read leniently: with single quotes, bare words, braces for brackets, and JSON inside a string.

A field is named by its path. `registry` says what makes a syntax.
"""

import numpy as np

from streamcode.codec.records.memory import equal, find_byte, peek
from streamcode.codec.records.syntaxes import chars, roles, spellings
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.chars import class_of, is_digit, seek, seek_unescaped, skip
from streamcode.codec.records.tables import same_text
from streamcode.codec.records.tokens import ROOT, Text, Tokens
from streamcode.kernels.jit import inline

_LEFT_BRACE, _LEFT_BRACKET, _RIGHT_BRACKET, _START_OF_NULL = b"{[]n"
_SCHEMA, _PAYLOAD = (np.frombuffer(words, np.uint8).copy() for words in (b'{"schema":{', b',"payload":'))
_WORD_ENDS = chars.WHITE | chars.COMMA | chars.COLON | chars.BRACKET | chars.QUOTE | chars.BACKSLASH


@inline
def claims(text: Text, at: int, end: int) -> bool:
    """Claim a value that starts with a brace or a bracket."""
    return _is_opening(peek(text, skip(text, at, end - 1, chars.WHITE)))


@inline
def _is_opening(byte: int) -> bool:
    return (byte == _LEFT_BRACE) | (byte == _LEFT_BRACKET)


@inline
def tokenize(lexer: lex.Lexer, text: Text, tokens: Tokens, begin: int, end: int) -> int:
    """Mark each scalar but a key, and make each object in an array a scope."""
    embedded, has_keys = False, find_byte(text, begin, end - begin, chars.COLON_SIGN) >= 0
    at = _after_schema(text, begin, end)
    depth = int(at > begin)
    lex.enter(lexer, 0, ROOT, False, False)
    scope = lex.enter(lexer, depth, ROOT, False, False)
    while at < end and not lexer.failed:
        byte, kind = peek(text, at), class_of(text, at)
        if kind & (chars.WHITE | chars.COLON | chars.COMMA):
            at += 1
        elif _is_opening(byte):
            is_array = byte == _LEFT_BRACKET or not has_keys
            closes = scope.is_array and (lexer.asks or not is_array)
            if scope.is_array:
                lex.next_element(lexer, tokens, scope, lex.CONTAINER, 0)
            if closes:
                lex.mark(lexer, tokens, at, at, scope.member, roles.OPEN, 0)
            depth, at = depth + 1, at + 1
            scope = lex.enter(lexer, depth, scope.member, is_array, closes)
        elif kind == chars.BRACKET:
            lexer.failed, depth, at = depth == 0, max(depth - 1, 0), at + 1
            if scope.is_array and lexer.scopes[depth].is_array:
                lex.name_tuple(lexer, tokens, scope)
            lex.close(lexer, tokens, scope, at)
            scope = lexer.scopes[depth]
        elif kind == chars.QUOTE and (embedded or _holds_json(text, at + 1, end)):
            embedded = not embedded
            at += 1
        elif kind == chars.BACKSLASH and class_of(text, at + 1) != chars.QUOTE:
            at = min(at + 2, end)
        else:
            first = at
            start, stop, at = _scalar(text, at, end)
            after = skip(text, at, end, chars.BLANK)
            if after < end and class_of(text, after) & chars.COLON:
                field = lex.child(lexer, scope.node, lex.JSON_KEY, text, start, stop - start)
                scope.member, at = lex.distinct(lexer, scope, field), after + 1
                continue
            lexer.failed = depth == 0
            if scope.is_array:
                group = lex.QUOTED if start > first else lex.BARE * (byte != _START_OF_NULL)
                digits = 0
                while (
                    (scope.is_time or group != scope.kind)
                    and digits < 10
                    and is_digit(peek(text, first + digits))
                ):
                    digits += 1
                lex.next_element(lexer, tokens, scope, group, digits)
            lex.mark(lexer, tokens, start, stop, scope.member, roles.VALUE, spellings.LISTED * scope.is_array)
    lexer.failed |= depth != 0
    return lex.SURE


@inline
def _after_schema(text: Text, at: int, end: int) -> int:
    """Pass over the schema that Kafka Connect puts before a payload. It is only fixed text."""
    if end - at <= len(_SCHEMA) or not same_text(text, at, _SCHEMA, 0, len(_SCHEMA)):
        return at
    depth, place = 1, at + len(_SCHEMA)
    while depth and place < end:
        place = seek(text, place, end, chars.BRACKET | chars.QUOTE)
        if class_of(text, place) == chars.QUOTE:
            place = seek_unescaped(text, place + 1, end, chars.QUOTE)
        else:
            depth += 1 if _is_opening(peek(text, place)) else -1
        place += 1
    return place if end - place > len(_PAYLOAD) and equal(text, place, _PAYLOAD, 0, len(_PAYLOAD)) else at


@inline
def _holds_json(text: Text, at: int, end: int) -> bool:
    first, second = peek(text, at), peek(text, at + 1)
    if first == _LEFT_BRACE:
        return at + 2 < end and class_of(text, at + 1) == chars.BACKSLASH
    quoted = class_of(text, at + 1) == chars.BACKSLASH and is_digit(peek(text, at + 3))
    if first != _LEFT_BRACKET or not (
        _is_opening(second) or second == chars.DASH or is_digit(second) or quoted
    ):
        return False
    last: int = peek(text, seek_unescaped(text, at, end, chars.QUOTE) - 1)
    return last == _RIGHT_BRACKET  # not "[09:30] started"


@inline
def _scalar(text: Text, at: int, end: int) -> tuple[int, int, int]:
    """Return where a word or a string's content starts and stops, and where the next thing may start."""
    kind = class_of(text, at)
    if kind & (chars.QUOTE | chars.APOSTROPHE):
        stop = seek_unescaped(text, at + 1, end, kind)
        return at + 1, stop, min(stop + 1, end)
    if kind == chars.BACKSLASH:
        start = stop = min(at + 2, end)
        while True:
            stop = seek(text, stop, end, chars.BACKSLASH)
            if stop + 1 >= end or class_of(text, stop + 1) == chars.QUOTE:
                return start, min(stop, end), min(stop + 2, end)
            stop += 4 if class_of(text, stop + 1) == class_of(text, stop + 2) == chars.BACKSLASH else 2
    stop = seek(text, at + 1, end, _WORD_ENDS)
    return at, stop, stop
