"""Cuts a record into tokens, each with the fixed bytes before it, and names their fields in a trie of paths.

Whatever is not a token is fixed bytes, so a value that is misread still comes back exactly. The steps here
are what a syntax calls. They take the `lexer`, the batch's `text` and the `tokens` to fill. Only encoders run
them.
"""

from typing import Annotated

import numpy as np

from streamcode.codec.records.limits import MAX_FIELDS
from streamcode.codec.records.memory import copy
from streamcode.codec.records.syntaxes import roles, spellings
from streamcode.codec.records.tables import Index, add, drop_last, find, hash_text, mix
from streamcode.codec.records.tokens import DECIMAL, SLACK, Text, Token, Tokens
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import read_word
from streamcode.kernels.structs import Array, Int32, Struct, UInt8

MAX_DEPTH = 32
UNPARSED = DECIMAL + 1  # the kind of a token that may yet prove to be a number or a time
_LONGEST_KEY, _NAME_BYTES = 800, 1 << 21
_LONGEST_TUPLE = 16

# How sure a syntax is that a value is its own. The less sure, the more numbers the tokens must hold.
SURE, LIKELY, NUMERIC, DOUBTFUL = range(4)

# The kinds of node. The first three are keys that differ only in their escapes.
KEY, JSON_KEY, PAIR_KEY, HIDDEN, NUMBER, COLUMN, AGAIN = range(7)

# What an array's element is. A run of like elements is a group, which is one field.
NOTHING, BARE, QUOTED, CONTAINER = range(4)

# Keys that have a meaning by convention.
PLAIN, NAME, ALIAS, VALUE, TIME, OFFSET, BASE_NAME, BASE_TIME, METRIC = range(9)
_MEANINGS = {
    NAME: "n name metric sensor tag",
    ALIAS: "alias",
    VALUE: "v val value vb vs vd",
    TIME: "ts time timestamp",
    OFFSET: "t",
    BASE_NAME: "bn",
    BASE_TIME: "bt",
    METRIC: "__name__",
}
_WORDS = np.array(
    [(len(w), int.from_bytes(w.encode()[:8]), key) for key, words in _MEANINGS.items() for w in words.split()]
)


class Node(Struct):
    """A field: one step on from its parent's path. Its number is the field's."""

    number: int  # the step, unless it is a key; or else where the key lies among the names
    serial: int  # of the object that last had it
    parent: Int32
    length: Int32
    repeats: Int32  # within that object
    kind: UInt8
    meaning: UInt8
    places: UInt8  # the decimal places that its binary floats have needed
    widths: UInt8  # a bit for each width that its CBOR floats have had


class Scope(Struct):
    """An object, array or message that is being read."""

    node: int
    member: int  # the node of its next value
    serial: int
    first: int  # its first token
    items: int
    group: int
    kind: int  # of the group's elements
    end: int  # in the text
    left: int  # items to come, or -1 if its end is marked
    start: int  # its members in a schema, and the next of those
    stop: int
    cursor: int
    last: int  # the Protobuf field before
    role: int  # that its tokens must take, or VALUE
    is_array: bool
    is_time: bool  # the group is one number that looks like a Unix time
    closes: bool  # a token marks its end


class Lexer(Struct):
    index: Index  # of the nodes, by a hash of their whole path
    nodes: Annotated[Array, Node, MAX_FIELDS]
    names: Annotated[Array, np.uint8, _NAME_BYTES + SLACK]
    scopes: Annotated[Array, Scope, MAX_DEPTH + 1]
    scratch: Annotated[Array, np.uint8, 64]
    welcomed: Annotated[Array, np.uint8, 1 << 16]  # hashes of new paths that have come once
    wordy: int  # values that had a new field and no number
    names_used: int
    serial: int
    done: int  # the text before this is fixed bytes or tokens
    count: int  # the next token
    limit: int
    start: int  # of the value, with its first token and what the trie held before it
    first: int
    nodes_before: int
    names_before: int
    telling: int  # bits of evidence for a known schema
    failed: bool
    too_large: bool  # it failed at a limit on tokens or depth
    full: bool  # or because the trie is full
    unschooled: bool  # the value names a schema that is missing, or that does not fit it
    fills_zeros: bool  # Protobuf's zeros that are left out get tokens
    keyed: bool
    asks: bool  # options name some field


@inline
def begin(lexer: Lexer, start: int) -> None:
    """Start to read text at `start`, in a way that `retry` can undo."""
    lexer.start = lexer.done = start
    lexer.first, lexer.nodes_before, lexer.names_before = lexer.count, lexer.index.count, lexer.names_used
    lexer.failed, lexer.telling = False, 0


@noinline
def retry(lexer: Lexer) -> None:
    """Forget the tokens and fields since `begin`."""
    while lexer.index.count > lexer.nodes_before:
        drop_last(lexer.index)
    lexer.count, lexer.names_used = lexer.first, lexer.names_before
    begin(lexer, lexer.start)


@inline
def mark(lexer: Lexer, tokens: Tokens, start: int, end: int, field: int, role: int, spelling: int) -> Token:
    """Make the text from `start` to `end` a token of this `field`, `role` and `spelling`, and return it."""
    token: Token = tokens[lexer.count]
    token.start, token.length, token.gap = start, end - start, start - lexer.done
    token.lead = token.splits = 0
    token.field, token.role, token.spelling, token.kind = field, role, spelling, UNPARSED
    lexer.failed |= start < lexer.done or end < start
    lexer.done = end
    if lexer.count < lexer.limit:
        lexer.count += 1
    else:
        lexer.failed = lexer.too_large = True
    return token


@inline
def take_prefix(token: Token, length: int) -> None:
    """Take `length` bytes before a token from the fixed ones, because its spelling writes them."""
    token.gap, token.lead = token.gap - length, token.lead + length


@inline
def child(lexer: Lexer, parent: int, kind: int, text: Text, start: int, length: int) -> int:
    """Return the field under `parent` whose key lies at `start` in `text`."""
    length = min(length, _LONGEST_KEY)
    path = mix(lexer.index.entries[parent].key + (kind == HIDDEN), hash_text(text, start, length))
    number = find(lexer.index, path)
    return number if number >= 0 else _add_key(lexer, parent, kind, path, text, start, length)


@noinline
def _add_key(lexer: Lexer, parent: int, kind: int, path: int, text: Text, start: int, length: int) -> int:
    if lexer.names_used + length > _NAME_BYTES:
        lexer.failed = lexer.full = True
        return parent
    number = _add(lexer, parent, kind, path, lexer.names_used)
    if number != parent:
        node = lexer.nodes[number]
        copy(lexer.names, lexer.names_used, text, start, length)
        lexer.names_used, node.length = lexer.names_used + length, length
        word = np.int64(read_word(text, start) >> np.uint64(8 * (8 - max(1, min(length, 8)))))
        for row in range(len(_WORDS) * (kind != HIDDEN)):
            if _WORDS[row, 0] == length and _WORDS[row, 1] == word:
                node.meaning = _WORDS[row, 2]
    return number


@inline
def numbered(lexer: Lexer, parent: int, kind: int, step: int) -> int:
    """Return the field under `parent` that a number names."""
    path = mix(mix(lexer.index.entries[parent].key, kind + 16), step)
    number = find(lexer.index, path)
    return number if number >= 0 else _add(lexer, parent, kind, path, step)


@noinline
def _add(lexer: Lexer, parent: int, kind: int, path: int, step: int) -> int:
    if lexer.index.count == MAX_FIELDS:
        lexer.failed = lexer.full = True
        return parent
    node = lexer.nodes[lexer.index.count]
    node.parent, node.kind, node.number, node.length, node.meaning, node.serial = (
        parent,
        kind,
        step,
        0,
        PLAIN,
        0,
    )
    return add(lexer.index, path)


@inline
def distinct(lexer: Lexer, scope: Scope, field: int) -> int:
    """Return `field`, or `field#2` and so on if this object has had it already."""
    node = lexer.nodes[field]
    if node.serial != scope.serial:
        node.serial, node.repeats = scope.serial, 1
        return field
    node.repeats += 1
    return numbered(lexer, field, AGAIN, np.int64(node.repeats))  # type: ignore[arg-type]


@inline
def enter(lexer: Lexer, depth: int, node: int, is_array: bool, closes: bool) -> Scope:
    """Start the scope at `depth`, whose fields lie under `node`."""
    if depth >= MAX_DEPTH:
        lexer.failed = lexer.too_large = True
    scope: Scope = lexer.scopes[min(depth, MAX_DEPTH)]
    lexer.serial += 1
    scope.node, scope.member, scope.serial, scope.first = node, node, lexer.serial, lexer.count
    scope.items, scope.group, scope.kind = 0, 0, NOTHING
    scope.is_array, scope.is_time, scope.closes = is_array, False, closes
    return scope


@inline
def next_element(lexer: Lexer, tokens: Tokens, scope: Scope, kind: int, digits: int) -> None:
    """Set an array's `member` for an element of this `kind`, which starts with so many `digits`."""
    scope.items += 1
    if kind == NOTHING or (kind == scope.kind and not (scope.is_time and digits < 9)):
        scope.is_time = False
        return
    if scope.kind != NOTHING:
        _next_group(lexer, tokens, scope)
    scope.kind, scope.is_time = kind, digits >= 10


@noinline
def _next_group(lexer: Lexer, tokens: Tokens, scope: Scope) -> None:
    """An array of one group needs no index, so the first gets its own only now."""
    if scope.group == 0 and scope.kind != CONTAINER:
        first = numbered(lexer, scope.node, NUMBER, 0)
        for index in range(scope.first, lexer.count):
            tokens[index].field = first
    scope.group += 1
    scope.member = numbered(lexer, scope.node, NUMBER, scope.group)


@noinline
def name_tuple(lexer: Lexer, tokens: Tokens, scope: Scope) -> None:
    """End an array within an array. If it is a few scalars, such as a price and a size, each is a field."""
    if scope.items == lexer.count - scope.first and scope.kind != CONTAINER:
        name_places(lexer, tokens, scope.node, scope.first, scope.items)


@inline
def name_places(lexer: Lexer, tokens: Tokens, parent: int, first: int, count: int) -> None:
    """Name `count` scalars, from the token `first` on, by their places under `parent`, if they are few."""
    for index in range(count if 2 <= count <= _LONGEST_TUPLE else 0):
        token = tokens[first + index]
        token.field = numbered(lexer, parent, NUMBER, index)
        token.spelling &= ~(spellings.LISTED * lexer.asks)  # it is then a scope, with one of each


@inline
def close(lexer: Lexer, tokens: Tokens, scope: Scope, at: int) -> None:
    """End `scope` at `at`."""
    if scope.closes:
        mark(lexer, tokens, at, at, scope.node, roles.CLOSE, 0)
