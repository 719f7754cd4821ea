"""What comes before a record's tokens: its offset, its source and its template."""

from streamcode.codec.entropy.rangecoder import Data
from streamcode.codec.records.coder_state import HEAD, CoderState, Source
from streamcode.codec.records.fields.symbols import (
    EXACTLY,
    OFFSET,
    SOURCE,
    TEMPLATE,
    code_signed,
    code_symbol,
    context,
    flag,
    refined,
)
from streamcode.codec.records.memory import wide
from streamcode.codec.records.options import MAX_SERIES
from streamcode.codec.records.tokens import Row
from streamcode.kernels.jit import inline

_SAME, _SUCCESSOR, _NEW, _NAMED = range(4)
_SAME_TEMPLATE = 48


@inline
def code_head(book: CoderState, data: Data, row: Row) -> bool:
    """Return whether the source is a new one."""
    if book.enveloped:
        row.offset = book.offset + code_signed(book, data, OFFSET, HEAD, row.offset - book.offset)
        book.offset = row.offset + 1
    before = book.sources[book.source]
    number = _code_source(book, data, before, wide(row.source))
    if number > book.source_count or number == MAX_SERIES:
        book.failed, number = True, 0
    if number != book.source:
        before.successor = number
    source, fresh = book.sources[number], number == book.source_count
    book.source = row.source = number
    book.source_count += fresh

    template = before.template if fresh else source.template
    if not flag(book, data, HEAD, _SAME_TEMPLATE + fresh, row.template == template):
        broad = context(TEMPLATE, HEAD)
        template = code_symbol(book, data, broad, refined(broad, template), wide(row.template), EXACTLY)
    if template >= book.template_count:
        book.failed, template = True, 0
    source.template = row.template = template
    return bool(fresh)


@inline
def _code_source(book: CoderState, data: Data, before: Source, number: int) -> int:
    move = _SAME
    while move < _NAMED:
        guess = (
            book.source if move == _SAME else before.successor if move == _SUCCESSOR else book.source_count
        )
        if flag(book, data, HEAD, 16 * move + (book.moves & 15), number == guess):
            number = guess
            break
        move += 1
    if move == _NAMED:
        number = code_symbol(book, data, context(SOURCE, HEAD), context(SOURCE, HEAD), number, EXACTLY)
    book.moves = book.moves << 2 | move
    return number
