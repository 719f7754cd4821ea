"""JSON, read leniently: with single quotes, bare words, braces for brackets, and JSON inside a string.

A field is named by its path. `registry` describes the three functions that make a syntax.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from streamcode.codec.records.memory import peek
from streamcode.codec.records.syntaxes import chars, roles
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.chars import class_of, is_digit, seek, seek_unescaped, skip
from streamcode.codec.records.tokens import Text, Tokens
from streamcode.kernels.jit import inline

_LEFT_BRACE, _LEFT_BRACKET, _RIGHT_BRACKET = b"{[]"
_WORD_ENDS = chars.WHITE | chars.COMMA | chars.COLON | chars.BRACKET | chars.QUOTE | chars.BACKSLASH
_JSON = re.compile(
    r"""(?P<mark>[\x01-\x08])|(?P<enter>[{\[])|(?P<leave>[}\]])"""
    r"""|\\"(?P<inner>[^"\x01-\x08]*)\\" *:"""
    r"""|"(?![{\[]+[\\\x05])(?P<double>(?:[^"\\\x01-\x08]|\\.){0,999}+)" *:"""
    r"""|'(?P<single>[^'\x01-\x08]*)' *:"""
    r"""|(?<![\w.$@-])(?P<bare>[\w.$@-]++) *:"""
)


@inline
def claims(text: Text, at: int, end: int, found: int) -> bool:
    """Claim a value that starts with a brace or a bracket."""
    return _is_opening(peek(text, skip(text, at, end - 1, chars.WHITE)))


@inline
def _is_opening(byte: int) -> bool:
    return (byte == _LEFT_BRACE) | (byte == _LEFT_BRACKET)


@inline
def tokenize(lexer: lex.Lexer, text: Text, tokens: Tokens, at: int, end: int, found: int) -> int:
    """Give each scalar but a key a slot, and fold like elements of arrays into loops."""
    depth, last, embedded = 0, at, False
    scope = lexer.scopes[0]
    lex.enter(scope, False)
    while at < end and not lexer.failed:
        byte, kind = peek(text, at), class_of(text, at)
        opens = _is_opening(byte)
        if kind & (chars.WHITE | chars.COLON):
            at += 1
            continue
        if kind & (chars.COMMA | chars.BRACKET) and not opens:
            if scope.element >= 0:
                lex.close_element(lexer, text, tokens, scope, last)
            depth -= kind == chars.BRACKET
            lexer.failed |= depth < 0
            scope = lexer.scopes[max(depth, 0)]
            at = last = at + 1
            continue
        if scope.is_array and scope.element < 0:
            lex.open_element(lexer, text, tokens, scope, at)
        if opens:
            depth += 1
            lexer.failed |= depth >= lex.MAX_DEPTH
            scope = lexer.scopes[depth]
            lex.enter(scope, byte == _LEFT_BRACKET or found & chars.COLON == 0)
            at += 1
        elif kind == chars.QUOTE and (embedded or _holds_json(text, at + 1, end)):
            embedded = not embedded
            at += 1
        elif kind == chars.BACKSLASH and class_of(text, at + 1) != chars.QUOTE:
            at = min(at + 2, end)
        else:
            start, stop, at = _scalar(text, at, end)
            after = skip(text, at, end, chars.BLANK)
            if after == end or not class_of(text, after) & chars.COLON:
                lexer.failed |= depth == 0
                lex.slot(lexer, text, tokens, start, stop, roles.VALUE)
        last = at
    lexer.failed |= depth != 0
    return lex.SURE


@inline
def _holds_json(text: Text, at: int, end: int) -> bool:
    first, second = peek(text, at), peek(text, at + 1)
    if first == _LEFT_BRACE:
        return at + 2 < end and class_of(text, at + 1) == chars.BACKSLASH
    if first != _LEFT_BRACKET or not (_is_opening(second) or second == chars.DASH or is_digit(second)):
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


@dataclass
class _Scope:
    """An object, at one of its keys, or an array, in one of its groups of like elements."""

    key: str = ""
    groups: int = 0


def name_slots(text: str, columns: Sequence[str]) -> list[str] | None:
    """Name each slot by the keys that lead to it, joined by dots."""
    if text.lstrip()[:1] not in ("{", "["):
        return None
    scopes, paths = [_Scope()], []
    for match in _JSON.finditer(text):
        kind, scope = match.lastgroup, scopes[-1]
        if kind == "enter":
            scopes = [*scopes[:32], _Scope()]
        elif kind == "leave":
            scopes = scopes[:-1] or scopes
        elif kind != "mark":
            scope.key = _unescaped(match[kind or 0])[: lex.LONGEST_NAME]
        elif match[0] == chr(roles.OPEN):
            scope.key, scope.groups = str(scope.groups), scope.groups + 1
        else:
            paths.append(([(each.key, each) for each in scopes], match[0] == chr(roles.LOOP)))
    # An array of one group needs no index, and only its end shows that it had no other.
    return [
        (".".join(key for key, scope in path if key and scope.groups != 1) or "value") + "[]" * is_loop
        for path, is_loop in paths
    ]


def _unescaped(key: str) -> str:
    try:
        return msgspec.json.decode(f'"{key}"', type=str) if "\\" in key else key
    except msgspec.DecodeError:
        return key
