"""Cuts a value into a shape, which is its fixed text with a mark for each slot, and tokens.

Whatever is not a token goes into the shape, so a value that is misread still comes back exactly. The steps
here are what a syntax calls. They take the `lexer`, the batch's `text` and the `tokens` to fill.
"""

from typing import Annotated

import numpy as np

from streamcode.codec.records.limits import MAX_TEMPLATE_BYTES
from streamcode.codec.records.memory import copy, equal, peek
from streamcode.codec.records.syntaxes import roles
from streamcode.codec.records.syntaxes.chars import is_digit
from streamcode.codec.records.tokens import SLACK, Text, Tokens
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.structs import Array, Struct

MAX_DEPTH = 32
LONGEST_NAME = 200  # the characters of a key that go into a field's name

# How sure a syntax is that a value is its own. The less sure, the more numbers the tokens must hold.
SURE, LIKELY, DOUBTFUL = range(3)


# An array being read. A group is a run of elements with one shape, which the shape holds once.
class Scope(Struct):
    is_array: bool
    is_time: bool  # the group is one number that looks like a Unix time
    element: int  # where the open element starts in the shape, or -1
    element_at: int  # and in the text
    gap_at: int  # where the element before it ended in the text
    group: int
    group_end: int
    loop: int  # the token that ended the element before


class Lexer(Struct):
    shape: Annotated[Array, np.uint8, MAX_TEMPLATE_BYTES + SLACK]
    size: int
    done: int  # the text before this is in the shape or in a token
    count: int  # the next token
    limit: int
    failed: bool
    scopes: Annotated[Array, Scope, MAX_DEPTH + 1]


@inline
def flush(lexer: Lexer, text: Text, end: int) -> None:
    """Add the text up to `end` to the shape."""
    length = end - lexer.done
    if length < 0 or lexer.size + length >= MAX_TEMPLATE_BYTES:
        lexer.failed, lexer.size = True, 0
    else:
        copy(lexer.shape, lexer.size, text, lexer.done, length)
        lexer.size += length
    lexer.done = end


@noinline
def slot(lexer: Lexer, text: Text, tokens: Tokens, start: int, end: int, role: int) -> None:
    """Mark a slot of this `role` in the shape, and give it the token `text[start:end]`."""
    flush(lexer, text, start)
    lexer.shape[lexer.size] = role
    lexer.size += 1
    lexer.done = end
    if lexer.count >= lexer.limit:
        lexer.failed = True
    elif role != roles.OPEN:
        token = tokens[lexer.count]
        token.start, token.length = start, -1 if role == roles.LOOP else end - start
        lexer.count += 1


@inline
def enter(scope: Scope, is_array: bool) -> None:
    """Start a `scope`: an array or an object."""
    scope.is_array, scope.element, scope.group = is_array, -1, -1


@noinline
def open_element(lexer: Lexer, text: Text, tokens: Tokens, scope: Scope, at: int) -> None:
    """Start an element of the array `scope` at `at`."""
    scope.gap_at, scope.element_at = lexer.done, at
    slot(lexer, text, tokens, at, at, roles.OPEN)
    scope.element = lexer.size - 1


@noinline
def close_element(lexer: Lexer, text: Text, tokens: Tokens, scope: Scope, end: int) -> None:
    """End an element, and fold it into the group before if it has the same shape."""
    slot(lexer, text, tokens, end, end, roles.LOOP)
    if lexer.failed:
        return
    size = lexer.size - scope.element
    same = scope.group >= 0 and scope.group_end - scope.group == size
    same = same and equal(lexer.shape, scope.group, lexer.shape, scope.element, size)
    digits = 0
    if scope.is_time or not same:
        while scope.element_at + digits < end and is_digit(peek(text, scope.element_at + digits)):
            digits += 1
    if same and not (scope.is_time and digits < 9):
        separator = tokens[scope.loop]
        separator.start, separator.length = scope.gap_at, scope.element_at - scope.gap_at
        lexer.size, scope.is_time = scope.group_end, False
    else:
        scope.group, scope.group_end, scope.is_time = scope.element, lexer.size, digits >= 10
    scope.element, scope.loop = -1, lexer.count - 1
