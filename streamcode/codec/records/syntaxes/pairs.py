"""Name-and-value elements, as in SenML (RFC 8428) and Sparkplug, in any syntax that has arrays of objects.

In `{"n":"temp","v":21.5}` the name says what the value is a reading of, and a time beside them dates it.
SenML's base name and base time hold from their element on.
"""

from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes import forms, roles
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.syntaxes.decimals import count_digits
from streamcode.codec.records.tokens import DECIMAL, ROOT, TEXT, Token, Tokens
from streamcode.kernels.jit import inline, noinline


@noinline
def mark_pairs(lexer: lex.Lexer, tokens: Tokens) -> None:
    """Give the value's tokens the roles that their keys have by convention."""
    bases, is_senml = 0, False
    for first in range(lexer.first, lexer.count):
        element = tokens[first]
        if element.role != roles.OPEN:
            continue
        end, found = first + 1, 0
        while end < lexer.count and not (tokens[end].field == element.field and _is_edge(tokens[end].role)):
            found |= 1 << _meaning(lexer, tokens, end, element.field)
            end += 1
        paired = found & (1 << lex.NAME | 1 << lex.ALIAS) > 0 and found >> lex.VALUE & 1 == 1
        is_senml |= element.field == ROOT and found & (1 << lex.BASE_NAME | 1 << lex.BASE_TIME) > 0
        senml = element.field == ROOT and (is_senml or paired)
        element.splits = senml and found >> lex.BASE_NAME & 1 == 1
        bases += element.splits
        for index in range(first + 1, end if paired or senml else 0):
            token, meaning = tokens[index], _meaning(lexer, tokens, index, element.field)
            if (meaning == lex.NAME) | (meaning == lex.ALIAS):
                token.role = roles.NAME
            elif (
                meaning == lex.TIME
                and token.kind == DECIMAL
                and (token.form & forms.TIME > 0 or _is_epoch(token))
            ):
                token.role = roles.CLOCK
            elif senml and lex.OFFSET <= meaning <= lex.BASE_TIME:
                clock = roles.OFFSET_CLOCK if meaning == lex.OFFSET else roles.BASE_CLOCK
                token.role = roles.BASE_TAG if meaning == lex.BASE_NAME else clock
    if bases:
        _split_at_bases(lexer, tokens, bases)


@inline
def _is_edge(role: int) -> bool:
    return (role == roles.OPEN) | (role == roles.CLOSE)


@inline
def _is_epoch(token: Token) -> bool:
    return count_digits(token.number) + token.exponent >= 10


@inline
def _meaning(lexer: lex.Lexer, tokens: Tokens, index: int, element: int) -> int:
    token = tokens[index]
    node = lexer.nodes[token.field]
    if node.parent != element or (node.meaning == lex.NAME and token.kind != TEXT):
        return lex.PLAIN
    is_reading = node.meaning == lex.VALUE and token.role != roles.OPEN
    return wide(node.meaning) if token.role == roles.VALUE or is_reading else lex.PLAIN


@inline
def _split_at_bases(lexer: lex.Lexer, tokens: Tokens, bases: int) -> None:
    """Put a SPLIT before each of the elements that have a base name."""
    if lexer.count + bases > lexer.limit:
        lexer.failed = lexer.too_large = True
        return
    index, lexer.count = lexer.count, lexer.count + bases
    while bases:
        index -= 1
        tokens[index + bases] = tokens[index]
        if tokens[index].role == roles.OPEN and tokens[index].splits:
            bases -= 1
            tokens[index + bases] = tokens[index]
            split = tokens[index + bases]
            split.role, split.gap, split.spelling = roles.SPLIT, 0, 0
