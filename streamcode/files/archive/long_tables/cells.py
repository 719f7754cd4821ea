"""Cuts lines into cells, and reads a column's cells as samples and styles.

A cell includes the delimiter or line ending after it, and any cell that is no number is a style of its own.
So whatever a line holds can be printed again.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Integers
from streamcode.codec.records.fields.styles import nearest_form
from streamcode.codec.records.memory import peek, wide
from streamcode.codec.records.syntaxes import chars, forms
from streamcode.codec.records.syntaxes.decimals import (
    MAX_DIGITS,
    MAX_NUMBER,
    SAFE_DIGITS,
    count_digits,
    shifted,
    to_decimal,
    to_float,
)
from streamcode.codec.records.syntaxes.numbers import parse_number
from streamcode.codec.records.syntaxes.times import parse_time
from streamcode.codec.records.tables import hash_text, mix
from streamcode.codec.records.tokens import Text, Token, Tokens
from streamcode.codec.search.distinct import number_samples
from streamcode.files.archive.long_tables.glimpse import DELIMITERS
from streamcode.files.archive.long_tables.printer import DIGITS_AT, LITERAL, MOST_PLACES, Column, Kind
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.simd import reinterpret

# What may stand before and after a cell's number, as bytes and as classes.
_BEFORE, _AFTER = b' "', b' "\r\n' + DELIMITERS
_LEADING = chars.BLANK | chars.QUOTE
_TRAILING = _LEADING | chars.WHITE | chars.COMMA | chars.SEMICOLON | chars.BAR
_NAN = 0x7FF8 << 48
_CLOCK_DIGITS = 10  # before the point, in a count of seconds since 1970
_LEAST_NUMBERS = 1 / 8  # of a column's cells, for it to have samples
_KEY, _FORM = range(2)


@bare_kernel
def cut_cells(text: Text, lines: Integers, delimiter: int, bounds: Integers) -> None:
    """Fill in the `bounds` of each column's cells, given those of the `lines`. The last takes the rest."""
    for row in range(len(lines) - 1):
        at, end = lines[row], lines[row + 1]
        for column in range(len(bounds) - 1):
            bounds[column, row], quoted, closed = at, False, False
            while at < end and not closed:
                quoted ^= chars.class_of(text, at) == chars.QUOTE
                closed = peek(text, at) == delimiter and not quoted
                at += 1
        bounds[len(bounds) - 1, row] = end


@noinline
def _parse(text: Text, start: int, end: int, token: Token) -> bool:
    """Say whether a cell has a number or a time, which then fills in `token`, with its place."""
    start = chars.skip(text, start, end, _LEADING)
    while end > start and chars.class_of(text, end - 1) & _TRAILING:
        end -= 1
    token.start, token.length = start, end - start
    return start < end and (parse_number(text, start, end, token) or parse_time(text, start, end, token))


@bare_kernel
def _survey(text: Text, starts: Integers, ends: Integers, tokens: Tokens, found: Integers) -> None:
    """For numbers and for times, find the count, most places, and fewest and most digits before the point."""
    token = tokens[0]
    for row in range(len(starts)):
        if _parse(text, starts[row], ends[row], token):
            kind, digits = token.form & forms.TIME, count_digits(token.number) + token.exponent
            found[kind, 0] += 1
            found[kind, 1] = max(found[kind, 1], -token.exponent)
            found[kind, 2], found[kind, 3] = min(found[kind, 2], digits), max(found[kind, 3], digits)


@inline
def _digits_of(token: Token, value: float, usual: int) -> int:
    """The digits to which a float prints as the token's decimal: the `usual` if they do, and -1 if none."""
    if usual == 0 and count_digits(token.number) <= SAFE_DIGITS:
        return 0
    for digits in (usual, 0, count_digits(token.number)):
        if to_decimal(value, digits) == (token.number, wide(token.exponent)):
            return digits
    return -1


@inline
def _literal_key(text: Text, start: int, end: int) -> int:
    return mix(hash_text(text, start, end - start), LITERAL)


@bare_kernel
def _read(
    text: Text,
    starts: Integers,
    ends: Integers,
    kind: int,
    places: int,
    series: Integers,
    held: Integers,
    tokens: Tokens,
    samples: Integers,
    styles: Integers,
) -> int:
    """Give each cell a sample, and its style's hash and form. Return the row of the missing cell, or -1.

    A number keeps the style that is `held` for its `series`, as far as that spells it.
    """
    token, missing, sample = tokens[0], -1, 0
    for row in range(len(starts)):
        start, end, own, digits = starts[row], ends[row], series[row], -1
        if kind != Kind.TEXT and _parse(text, start, end, token):
            zeros = token.exponent + places
            if kind == Kind.FLOAT:
                value = to_float(token.number, wide(token.exponent))
                sample = reinterpret(value, np.int64)
                digits = _digits_of(token, value, held[own, _FORM] >> DIGITS_AT)
            elif zeros >= 0 and abs(token.number) <= shifted(MAX_NUMBER, -zeros):
                sample, digits = shifted(token.number, zeros), 0
        if digits >= 0:
            form = nearest_form(token, held[own, _FORM] & (1 << DIGITS_AT) - 1) | digits << DIGITS_AT
            after = token.start + token.length
            key = mix(hash_text(text, start, token.start - start), form)
            key = mix(key, hash_text(text, after, end - after))
            held[own, _KEY], held[own, _FORM] = key, form
        else:
            key, form = _literal_key(text, start, end), LITERAL
            if kind == Kind.FLOAT:
                sample, missing = _NAN, row if missing < 0 else missing
                if key == _literal_key(text, starts[missing], ends[missing]):
                    key, form = held[own, _KEY], held[own, _FORM]
        samples[row], styles[_KEY, row], styles[_FORM, row] = sample, key, form
    return missing


class Cells:
    """One column, whose cells lie from `starts` to `ends` in a `text` that ends in spare bytes."""

    def __init__(self, text: Text, starts: Integers, ends: Integers) -> None:
        self._cells, self._tokens = (text, starts, ends), np.zeros(1, Token.dtype)
        self._kind, self._places = self._choose_kind()
        self._samples = np.empty(len(starts), np.int64)
        self._held: Integers = np.zeros((1, 2), np.int64)
        self._read(np.zeros(len(starts), np.int64))

    def _choose_kind(self) -> tuple[Kind, int]:
        """Clocks and whole numbers are integers, but only floats can be missing at no cost to a series."""
        found, rows = np.array([[0, 0, MAX_DIGITS, 0]] * 2), len(self._cells[1])
        _survey(*self._cells, self._tokens, found)
        timed = found[1, 0] > found[0, 0]
        count, places, fewest, most = found[int(timed)].tolist()
        if count < _LEAST_NUMBERS * rows:
            return Kind.TEXT, 0
        whole = not places and (count == rows or most > SAFE_DIGITS) and most <= MAX_DIGITS
        clock = fewest == most >= _CLOCK_DIGITS and most + places <= MAX_DIGITS
        return (Kind.INTEGER, min(places, MOST_PLACES)) if timed or whole or clock else (Kind.FLOAT, 0)

    def _read(self, series: Integers) -> None:
        styles, state = np.empty((2, len(series)), np.int64), (self._held, self._tokens, self._samples)
        self._missing = _read(*self._cells, self._kind.value, self._places, series, *state, styles)
        numbers, self._examples = number_samples(styles[_KEY], len(series))
        self._styles = numbers.astype(np.int32)
        if self._missing >= 0:  # a missing cell does not show the style that it borrows
            present = np.flatnonzero(self._samples != _NAN)
            self._examples[numbers[present]] = present
        self._forms = styles[_FORM, self._examples].tolist()

    @property
    def style_count(self) -> int:
        return len(self._forms)

    def settle(self, series: Integers) -> None:
        """Let each row's `series` keep its own style. One pass finds those, and the next starts in them."""
        if sum(form != LITERAL for form in self._forms) > 1:
            self._held = self._held.repeat(series.max() + 1, axis=0)
            self._read(series)
            self._read(series)

    def channels(self) -> list[NDArray[Any]]:
        """The samples and the styles' numbers, where there are any to tell."""
        samples = self._samples.view(np.float64) if self._kind == Kind.FLOAT else self._samples
        return [samples] * (self._kind != Kind.TEXT) + [self._styles] * (self.style_count > 1)

    def describe(self) -> Column:
        text, starts, ends = self._cells
        missing = text[starts[self._missing] : ends[self._missing]].tobytes() * (self._missing >= 0)
        column = Column(self._kind, self._places, missing, self._forms, [], [])
        for form, row in zip(self._forms, self._examples.tolist(), strict=True):
            cell = text[starts[row] : ends[row]].tobytes()
            literal = form == LITERAL
            column.befores.append(cell if literal else cell[: len(cell) - len(cell.lstrip(_BEFORE))])
            column.afters.append(b"" if literal else cell[len(cell.rstrip(_AFTER)) :])
        return column
