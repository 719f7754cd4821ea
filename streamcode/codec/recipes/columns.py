"""Reads a table column by column: each one's transforms, and then the lines that are left, row by row."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from streamcode.codec.grids.floats import FLOAT16, FLOAT32, FLOAT64, INTEGER, MOST_PLACES
from streamcode.codec.plans import take_plan
from streamcode.codec.recipes.formulas import LITERAL, SCIENTIFIC, Formula, apply_formula
from streamcode.codec.recipes.lines import MOST_ENTRIES, UNMODELLED, Cells, Line, Mask, Mixing, RecipeCursor
from streamcode.codec.recipes.matches import copy_steps, unmatched
from streamcode.codec.recipes.polynomials import MOST_DEGREES, Polynomial, predict, terms, values_by_row
from streamcode.codec.recipes.rows import Integers
from streamcode.codec.recipes.shuffles import shuffle
from streamcode.codec.recipes.singles import join_singles
from streamcode.codec.recipes.state import CHANNEL, MOST_LAG, MOST_SEASONS, STRETCH_BITS, VALUES
from streamcode.codec.recipes.tags import (
    DEPTHS,
    DIVISORS,
    LOW_BYTES,
    MOST_NESTING,
    MOST_TRANSFORMS,
    MOST_WRAP,
    NANS,
    Tag,
    damaged,
    read_integer,
    read_real,
    read_step_and_start,
)
from streamcode.codec.recipes.waveforms import MOST_CELLS, MOST_PATTERN_BITS, MOST_SIZE

Undo = Callable[[Integers], Integers]
_KEEP_KIND = Tag.MATCHES, Tag.MISSING


def read_columns(
    cursor: RecipeCursor,
    kinds: Sequence[int],
    rows: int,
    nesting: int,
    masks: Sequence[Mask | None] | None = None,
) -> list[Integers]:
    """Read a column of each of these `kinds`, and return its samples.

    A column with a mask has samples only for those of the `rows` that the mask sets. `nesting` counts the
    tables around this one; the outermost takes all the bytes that are left.
    """
    if nesting > MOST_NESTING:
        raise damaged()
    columns: list[_Column] = []
    for kind, present in zip(kinds, masks or [None] * len(kinds), strict=True):
        columns.append(_Column(cursor, kind, rows, present, nesting, columns))
    if lines := [column.line for column in columns if column.line]:
        plan = take_plan(cursor) if any(line.coding == CHANNEL for line in lines) else UNMODELLED
        if any(len(line.lags) for line in lines) and plan.own + plan.near + plan.row + plan.levels > 6:
            raise damaged()
        samples, at = cursor.samples(lines, rows, plan, nesting > 0), 0
        for column in columns:
            if column.line:
                column.samples = samples[at : (at := at + column.count)]
    return [column.finish() for column in columns]


class _Column:
    """A column as its tags are read. `kind`, `count` and `present` describe what is still to come."""

    def __init__(
        self,
        cursor: RecipeCursor,
        kind: int,
        rows: int,
        present: Mask | None,
        nesting: int,
        earlier: "list[_Column]",
    ) -> None:
        self._whole, self._earlier = (kind, present), earlier
        self._cursor, self._rows, self._nesting = cursor, rows, nesting
        self._kind, self._present = kind, present
        self.count = rows if present is None else int(np.count_nonzero(present))
        self.samples = np.zeros(0, np.int64)
        self.line: Line | None = None
        self._twin: _Column | None = None
        self._undos: list[Undo] = []
        while undo := self._transform(tag := cursor.take(1)[0]):
            self._undos.append(undo)
            self._kind = self._kind if tag in _KEEP_KIND else FLOAT32 if tag == Tag.SINGLES else INTEGER
            if len(self._undos) > MOST_TRANSFORMS:
                raise damaged()
        self._end(tag)
        del self._earlier

    def finish(self) -> Integers:
        """Undo the transforms, once the row loop has run and the earlier columns are finished."""
        self.samples = self._twin.samples if self._twin else self.samples
        if len(self.samples) != self.count:
            raise damaged()
        while self._undos:
            self.samples = self._undos.pop()(self.samples)
        return self.samples

    def _source(self) -> "_Column":
        if (back := self._cursor.varint()) >= len(self._earlier):
            raise damaged()
        return self._earlier[~back]

    def _side(self, count: int, kind: int = INTEGER) -> Integers:
        return read_columns(self._cursor, [kind], count, self._nesting + 1)[0]

    def _transform(self, tag: int) -> Undo | None:
        cursor = self._cursor
        if tag == Tag.SCALED:
            factor, offset = read_step_and_start(cursor)
            return lambda numbers: numbers * factor + offset
        if tag == Tag.REMAINDERS:
            divisor, remainders = cursor.varint(1 << 62), self._side(self.count)
            return lambda quotients: quotients * divisor + remainders
        if tag == Tag.WRAPPED:
            bits, signed = divmod(cursor.varint(2 * MOST_WRAP + 1), 2)
            least = -(signed << bits >> 1)
            return lambda counts: (counts - least & (1 << bits) - 1) + least
        if tag == Tag.POLYNOMIAL:
            return self._polynomial()
        if tag == Tag.OCTAVES and self._kind in LOW_BYTES:
            size = LOW_BYTES[self._kind]
            lows = np.zeros((self.count, 8), np.uint8)
            lows[:, :size] = np.frombuffer(cursor.take(self.count * size), np.uint8).reshape(-1, size)
            return lambda tops: (
                ((tops >> 1 & 0x7FFF | -(tops & 1) << 15) << 8 * size) + lows.view("<i8")[:, 0]
            )
        if tag == Tag.MATCHES:
            return self._matches()
        if tag == Tag.MISSING and self._kind in NANS:
            self._keep(kept := self._side(self.count) == 0)
            return partial(_fill, kept, NANS[self._kind])
        if tag == Tag.SINGLES and self._kind == FLOAT64:
            return partial(join_singles, self._side(self.count))
        if tag == Tag.SHUFFLED:
            divisor, picks = cursor.varint(MOST_ENTRIES) + 1, self._side(self.count)
            return lambda ordered: shuffle(ordered // divisor, picks, ordered)
        if tag == Tag.SUMS:
            return np.cumsum
        if tag == Tag.DICTIONARY:
            return partial(_look_up, self._side(cursor.varint(self.count), self._kind))
        if tag == Tag.PERIOD:
            head = self._side(cursor.varint(self.count), self._kind)
            if not len(head):
                raise damaged()
            self._keep(np.arange(self.count) >= len(head))
            return partial(_continue_period, head)
        if tag != Tag.FORMULA and not 0 <= tag - Tag.DECIMAL <= MOST_PLACES:
            return None
        if self._kind not in (FLOAT64, FLOAT32):
            raise damaged()
        if tag == Tag.FORMULA:
            return self._formula()
        return partial(apply_formula, Formula(float(10 ** (tag - Tag.DECIMAL))), self._kind)

    def _formula(self) -> Undo:
        cursor, kind = self._cursor, self._kind
        flags, precision = cursor.varint(4 * SCIENTIFIC + 3), cursor.varint(MOST_PLACES)
        factor, offset = read_real(cursor), read_real(cursor)
        formula = Formula(factor, bool(flags & 1), offset, flags >> 2, precision, bool(flags & 2))
        corrections = self._side(self.count)
        kept = corrections != LITERAL
        literals = self._side(self.count - int(np.count_nonzero(kept)), kind)
        self._keep(kept)

        def undo(numbers: Integers) -> Integers:
            samples = np.where(corrections & 1, -(corrections >> 1), corrections >> 1)
            if not len(literals):
                return samples + apply_formula(formula, kind, numbers)
            samples[kept] += apply_formula(formula, kind, numbers)
            samples[~kept] = literals
            return samples

        return undo

    def _matches(self) -> Undo:
        count = self._cursor.varint(self.count)
        gaps, lengths, distances = (self._side(count) for _ in range(3))
        if not count or any(not 0 <= some.min() <= some.max() <= self.count for some in (gaps, lengths)):
            raise damaged()
        starts = np.cumsum(gaps + lengths) - lengths
        if starts[-1] + lengths[-1] > self.count or ((distances < 1) | (distances >= starts)).any():
            raise damaged()
        self._keep(kept := unmatched(starts, lengths, self.count))

        def undo(others: Integers) -> Integers:
            samples = np.empty(len(kept), np.int64)
            samples[kept] = others
            copy_steps(samples, starts, lengths, distances)
            return samples

        return undo

    def _polynomial(self) -> Undo:
        cursor, kind, present = self._cursor, self._kind, self._present
        count, length = cursor.varint(len(MOST_DEGREES)), cursor.varint()
        if not count or not 0 < length <= len(terms(count, MOST_DEGREES[count])) + 1 or kind == FLOAT16:
            raise damaged()
        sources = [self._source() for _ in range(count)]
        numbers = np.frombuffer(cursor.take(8 * (2 * count + length)), "<f8").astype(np.float64)
        polynomial = Polynomial(*np.split(numbers, [count, 2 * count]))

        def undo(errors: Integers) -> Integers:
            predicted = predict(polynomial, [values_by_row(s.samples, *s._whole) for s in sources], kind)
            return errors + (predicted if present is None else predicted[present])

        return undo

    def _keep(self, kept: Mask) -> None:
        if not kept.all():
            self._present, self.count = narrowed(self._present, kept), int(np.count_nonzero(kept))

    def _end(self, tag: int) -> None:
        cursor, count = self._cursor, self.count
        if tag == Tag.PROGRESSION:
            step, first = read_step_and_start(cursor)
            self.samples = np.arange(count, dtype=np.int64) * step + first
        elif tag == Tag.GAPS:
            (step, first), ticks, at = read_step_and_start(cursor), np.ones(count, np.int64), 0
            for _ in range(cursor.varint(count)):
                if (at := at + cursor.varint() + 1) >= count:
                    raise damaged()
                ticks[at] = cursor.varint((1 << 63) - 1)
            self.samples = (ticks.cumsum() - 1) * step + first
        elif tag == Tag.LISTED:
            self.samples = np.array([read_integer(cursor) for _ in range(count)], np.int64)
        elif tag == Tag.COPY:
            self._twin = self._source()
        elif tag == Tag.RUNS:
            runs = cursor.varint(count)
            values, lengths = self._side(runs, self._kind), self._side(max(runs - 1, 0))
            if not runs or ((lengths < 1) | (lengths > count)).any() or lengths.sum() >= count:
                raise damaged()
            self.samples = np.repeat(values, np.append(lengths, count - lengths.sum()))
        else:
            self.line = self._line(tag, Line(np.zeros(count, np.int64), self._kind, self._present))

    def _line(self, tag: int, line: Line) -> Line:
        cursor = self._cursor
        if 0 <= tag - Tag.MIXED < 16 and self._kind == INTEGER:
            coding, depth = divmod(tag - Tag.MIXED, 4)
            packed = cursor.varint(1 << 32)
            signed, divisor = bool(packed & 1), DIVISORS[packed >> 7 & 3]
            mixing = Mixing(packed >> 1 & 63, DEPTHS[depth], signed, packed >> 9, divisor)
            return line._replace(coding=VALUES + coding, mixing=mixing)
        if tag == Tag.SMOOTH:
            tag, line = cursor.take(1)[0], line._replace(smooth=True)
        elif tag == Tag.WAVEFORM and self._kind == INTEGER:
            line, tag = line._replace(smooth=True, cells=self._cells()), cursor.take(1)[0]
        if tag == Tag.SEASONAL:
            lags = np.array([cursor.varint(MOST_LAG) for _ in range(cursor.varint(MOST_SEASONS))], np.int64)
        elif tag == Tag.TRACKED:
            lags = self._side(-(-self._rows >> STRETCH_BITS))
        elif tag == Tag.CHANNEL:
            return line
        else:
            raise damaged()
        if not len(lags) or lags.min() < 2 or lags.max() > MOST_LAG:
            raise damaged()
        return line._replace(lags=lags, tracked=tag == Tag.TRACKED)

    def _cells(self) -> Cells:
        number, length = self._cursor.varint(MOST_CELLS), 1 << self._cursor.varint(MOST_PATTERN_BITS)
        if not number or length > self.count:
            raise damaged()
        sizes = self._side(length)
        if sizes.min() < 0 or not 0 < sizes.max() <= MOST_SIZE:
            raise damaged()
        return Cells(number, sizes)


def narrowed(present: Mask | None, kept: Mask) -> Mask:
    """The rows that are left to a line which was `present` in some, when it has `kept` only some samples."""
    if present is None:
        return kept
    left = present.copy()
    left[present] = kept
    return left


def _fill(kept: Mask, missing: int, others: Integers) -> Integers:
    samples = np.full(len(kept), missing, np.int64)
    samples[kept] = others
    return samples


def _look_up(entries: Integers, ranks: Integers) -> Integers:
    if len(ranks) and not 0 <= ranks.min() <= ranks.max() < len(entries):
        raise damaged()
    return entries[ranks]


def _continue_period(head: Integers, differences: Integers) -> Integers:
    periods = np.concatenate([head, differences, np.zeros(-len(differences) % len(head), np.int64)])
    return periods.reshape(-1, len(head)).cumsum(axis=0).ravel()[: len(head) + len(differences)]
