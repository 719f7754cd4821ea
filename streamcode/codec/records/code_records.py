"""Codes records token by token, with one body for both directions."""

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.channel.state import channel_at
from streamcode.codec.channel.step import code_sample
from streamcode.codec.entropy.rangecoder import Data, finish, spent, start
from streamcode.codec.grids.floats import value_of
from streamcode.codec.records.coder_state import MAX_CELLS, CoderState, Draft, Field, FieldModel
from streamcode.codec.records.fields.delta_model import (
    code_guessed,
    compare,
    follow,
    in_units,
    is_due,
    promote,
)
from streamcode.codec.records.fields.heads import code_head
from streamcode.codec.records.fields.strings import code_text, code_turn
from streamcode.codec.records.fields.styles import code_style, within_reach
from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes.decimals import shifted, stripped, to_decimal
from streamcode.codec.records.tables import add, find
from streamcode.codec.records.tokens import (
    DECIMAL,
    END,
    ENVELOPE,
    LOOP,
    MAX_FIELDS,
    MAX_TEMPLATE_SLOTS,
    OPEN,
    TAG,
    TEXT,
    TIME,
    TIMESTAMP,
    VALUE,
    Rows,
    Text,
    Token,
    Tokens,
)
from streamcode.kernels.jit import State, bare_kernel, inline
from streamcode.kernels.scalars import prefetch
from streamcode.kernels.structs import Pool

RECORD_CELLS = MAX_TEMPLATE_SLOTS + ENVELOPE  # the most that one record can add
_CACHED, _SMALL_CHANNEL = 1 << 17, 576  # elements of the pool
# Cutting a body hides repeats from zstd, so one with many literals is left to run over into pieces.
_LITERAL_RATIO = 16


@bare_kernel
def walk(
    books: NDArray[np.void],
    pool: Pool,
    data: Data,
    rows: Rows,
    tokens: Tokens,
    text: Text,
    literals: Text,
    room: int,
    decoding: bool,
) -> tuple[int, int]:
    """Code rows as one payload. Return how many were done, and the encoder's bytes.

    The encoder reads `text` and fills `literals`, and stops before a record that would fill `room`.
    The decoder fills the rows and tokens, and sets the book's `failed` if they make no sense.
    The whole loop is one function because each caller of `code_sample` pays for compiling it again.
    """
    book = books[0]
    coder = book.coder
    start(coder, data, decoding)
    book.literal_at = done = at = 0
    for row in rows:
        if decoding:
            row.token = at
        elif done > 0 and coder.at + book.literal_at // _LITERAL_RATIO + row.size > room:
            break
        if book.cell_index.count + RECORD_CELLS > MAX_CELLS:
            break
        at, bits, literal = row.token, spent(coder), book.literal_at
        fresh = code_head(book, data, row)
        source, template = book.sources[row.source], book.templates[row.template]
        if fresh:
            source.cell = book.cell_index.count
        coming = book.sources[source.successor].channel
        if book.pool_used > _CACHED and coming > 0 and source.channel != coming:
            for line in range(coming, coming + _SMALL_CHANNEL, 8):
                prefetch(pool, 8 * line)
        place, number, previous, samples, book.stamp = wide(template.slot), wide(source.cell), wide(-1), 0, 0
        while book.slots[place].role != END and not book.failed:
            slot = book.slots[place]
            place += 1
            if slot.role == OPEN:
                continue
            if at == len(tokens):
                book.failed = True
                break
            name = wide(slot.field)
            token, field, position = tokens[at], book.fields[name], coder.at
            token.slot, at = place - 1, at + 1
            previous = _find_cell(book, row.source * MAX_FIELDS + name, number, previous)
            cell = book.cells[previous]
            number = cell.next
            borrowed = not cell.seen or (field.borrows and cell.channel == 0)
            model = field.common if borrowed else cell

            if slot.role != LOOP:
                code_style(book, data, name, model, token, borrowed)
            elif code_turn(book, data, name, cell, token):
                place -= slot.column
            if token.kind == TEXT:
                code_text(book, data, name, model, token, borrowed, text, literals)
                cell.text = token.number
            elif token.kind == DECIMAL:
                way = field.for_common.way if borrowed else field.for_own.way
                if model.channel == 0:
                    units = code_guessed(book, data, name, model, way, borrowed)
                else:
                    base = in_units(model, book.stamp) if model.tied else 0
                    channel = channel_at(pool, model.channel)
                    channel.before, source.channel = source.channel or model.channel, model.channel
                    sample = book.draft.bits - base
                    units = base + code_sample(coder, data, pool, wide(model.channel), sample)
                    book.calm = channel.repeats.row & 1
                if decoding:
                    _restore(book.draft, model, token, units)
                _learn(book, field, cell, model, token, units, borrowed)
                if model.channel == 0 and is_due(book, model):
                    promote(book, pool, model, way, wide(slot.setting))
                if name == TIMESTAMP:
                    book.stamp = shifted(token.number, token.exponent)
                samples += slot.role == VALUE and name >= ENVELOPE and not token.form & TIME
            if not cell.seen:
                cell.seen, cell.is_tag, cell.hits, cell.styles = True, slot.role == TAG, 255, 255
            cell.kind = token.kind
            field.bytes += coder.at - position
        if book.failed:
            break
        if fresh:
            source.cell_end = book.cell_index.count
        row.end, row.bits, row.literal = at, spent(coder) - bits, book.literal_at - literal
        row.samples, done = samples, done + 1
    return done, 0 if decoding else finish(coder, data)


@inline
def _find_cell(book: CoderState, key: int, likely: int, previous: int) -> int:
    index = book.cell_index
    if likely < index.count and index.entries[likely].key == key:
        return likely
    number = find(index, key)
    if number < 0:
        number = add(index, key)
    if previous >= 0:
        book.cells[previous].next = number
    return number


@inline
def _restore(draft: Draft, cell: FieldModel, token: Token, units: int) -> None:
    if cell.floating:
        number, power = to_decimal(value_of(units), wide(cell.digits))
        token.number = shifted(number, -draft.shift) + draft.correction
        token.exponent = within_reach(power + draft.shift)
    else:
        token.number, token.exponent = stripped(units, cell.scale)


@inline
def _learn(
    book: CoderState, field: Field, cell: FieldModel, model: State, token: Token, units: int, borrowed: bool
) -> None:
    if not borrowed and (cell.channel > 0 or (cell.hits & 15 == 15 and cell.misses == 0)):
        follow(cell, units, book.stamp)  # the cell is doing well by itself
    elif model.floating:
        compare(field, cell, token, token.number, wide(token.exponent), book.stamp)
    else:
        compare(field, cell, token, units, wide(model.scale), book.stamp)
