"""The light model of a cell: a guess, and the miss under chances that the whole field shares.

It costs no memory and has nothing to learn, so it serves young cells, constants and steady clocks. A cell
that keeps missing earns a channel.
"""

from streamcode.codec.channel.state import channel_size, open_channel
from streamcode.codec.entropy.rangecoder import Data
from streamcode.codec.grids.floats import FLOAT64, INTEGER
from streamcode.codec.records.coder_state import (
    LAST,
    SETTINGS,
    STEP,
    TIED,
    CoderState,
    Field,
    FieldModel,
    Guesser,
)
from streamcode.codec.records.fields.styles import rescale
from streamcode.codec.records.fields.symbols import (
    FORESEEN,
    MISS,
    NEGATIVE,
    ROUGHLY,
    code_symbol,
    context,
    flag,
    rare_flag,
    refined,
)
from streamcode.codec.records.memory import wide
from streamcode.codec.records.syntaxes.decimals import SAFE_DIGITS, count_digits, shifted
from streamcode.codec.records.tokens import TIME, Token
from streamcode.kernels.jit import inline, noinline
from streamcode.kernels.scalars import bit_length
from streamcode.kernels.structs import Pool

_BIT = 256  # the unit of a guesser's costs
_HITS_TO_A_MISS = 16  # that wipe it out
_LONG_MISS_BITS, _LONG_MISS_WEIGHT = 24, 8  # so many digits often hide a float32, which a channel finds
_LEAST_CLOCK = 100_000


@inline
def code_foreseen(
    book: CoderState, data: Data, field: int, cell: FieldModel, borrowed: bool, hit: bool
) -> bool:
    hit = flag(book, data, field, FORESEEN + 16 * borrowed + 8 * book.calm + (cell.hits & 7), hit)
    cell.hits, book.calm = cell.hits << 1 | hit, hit
    return hit


@inline
def in_units(cell: FieldModel, stamp: int) -> int:
    """Turn a timestamp into the cell's units, on the view that the cell is a clock."""
    if abs(cell.last) < _LEAST_CLOCK:
        return 0
    return shifted(stamp, count_digits(cell.last) - count_digits(cell.stamp))


@inline
def _guess(cell: FieldModel, way: int, stamp: int) -> int:
    if way == TIED:
        return int(cell.last + in_units(cell, stamp) - in_units(cell, cell.stamp))
    return int(cell.last + cell.step * (way == STEP))


@inline
def code_guessed(book: CoderState, data: Data, field: int, cell: FieldModel, way: int, borrowed: bool) -> int:
    """Code the draft's number, in the cell's units."""
    guess = _guess(cell, way, book.stamp)
    miss = book.draft.bits - guess
    if code_foreseen(book, data, field, cell, borrowed, miss == 0):
        cell.misses = max(cell.misses - 1, 0)
        return guess
    negative = rare_flag(book, data, field, NEGATIVE + borrowed, miss < 0)
    broad = context(MISS, field)
    narrow = refined(broad, wide(cell.magnitude >> 2))
    size = code_symbol(book, data, broad, narrow, ~miss if negative else miss - 1, ROUGHLY)
    length = 4 * bit_length(size)
    cell.magnitude = (3 * cell.magnitude + length + 2) >> 2 if cell.misses else length
    number = guess + (~size if negative else size + 1)
    if number != _guess(cell, TIED, book.stamp) or number == cell.last:  # a clock needs no channel
        weight = _LONG_MISS_WEIGHT if size >> _LONG_MISS_BITS else 1
        cell.misses = min(cell.misses + _HITS_TO_A_MISS * weight, 1 << 14)
    return number


@inline
def _judge(guesser: Guesser, cell: FieldModel, number: int, stamp: int) -> int:
    """Charge each way its miss, choose the cheapest, and return what that one costs."""
    costs = guesser.costs
    for way in range(3):
        length = bit_length(abs(number - _guess(cell, way, stamp)))
        costs[way] += (length + (length > 0)) * _BIT - costs[way] >> 3
    way = STEP if costs[STEP] < costs[LAST] else LAST
    guesser.way = TIED if costs[TIED] + _BIT // 2 < costs[way] else way
    return int(costs[guesser.way])


@inline
def follow(cell: FieldModel, number: int, stamp: int) -> None:
    cell.last, cell.step, cell.stamp = number, number - cell.last, stamp


@noinline
def compare(field: Field, cell: FieldModel, token: Token, number: int, scale: int, stamp: int) -> None:
    """Show a decimal to a cell and to its field's common cell, and note which foresaw it better."""
    common = field.common
    for each in (cell, common):
        if each.scale != scale:
            rescale(each, scale)
        each.form = token.form
    borrowed = _judge(field.for_common, common, number, stamp)
    if cell.seen:
        field.borrows = borrowed + _BIT < _judge(field.for_own, cell, number, stamp)
    else:
        cell.last = number
    follow(cell, number, stamp)
    follow(common, number, stamp)


@inline
def is_due(book: CoderState, cell: FieldModel) -> bool:
    misses = book.roomy_misses if book.channel_count < book.roomy else book.small_misses
    return bool(cell.misses > (misses - 1) * _HITS_TO_A_MISS and book.channel_count < book.max_channels)


@noinline
def promote(book: CoderState, pool: Pool, cell: FieldModel, way: int, setting: int) -> None:
    plan = book.plans[SETTINGS * (book.channel_count < book.roomy) + setting]
    at = book.pool_used + 8  # so that no channel lies at 0
    cell.channel, cell.tied = at, way == TIED
    is_long = cell.scale >= 0 and count_digits(cell.last) + cell.scale > SAFE_DIGITS
    cell.floating = not (cell.form & TIME or cell.tied or is_long)
    open_channel(pool, at, plan, FLOAT64 if cell.floating else INTEGER, at)
    book.pool_used += channel_size(plan)
    book.channel_count += 1
