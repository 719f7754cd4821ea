"""Finds fields, such as a symbol or a sensor's name, that tell interleaved series apart within one source.

It tries each field and each pair, among records and among like elements of arrays, and keeps the grouping
that most shortens the steps between numbers. Each group then gets models of its own, and series keep their
names. The limits bound the search's time, and the least saving is a heuristic.
"""

import re
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from streamcode.codec.records.batch import Integers
from streamcode.codec.records.syntaxes import forms, roles, spellings
from streamcode.codec.records.tokens import DECIMAL, TEXT
from streamcode.codec.search.records.sample import Floats, Sample, bits_of_steps, predecessors

_MAX_FIELDS = 6  # tried as labels, and as numbers
_LEAST_SAVING = 2.0  # bits a record that each splitting field must save
_REPEATING = 0.4
_LEAST_UNITS = 32
_NUMBERED = re.compile(r"(?i)(^|\.)\d+$|(id|sensor|device|station|node|channel|unit|meter|alias|metric|tag)$")


class Splits(NamedTuple):
    """The `fields` to split by. More records might change them if the labels were too `diverse` to judge.

    `groups` numbers the source that they would give each token.
    """

    fields: tuple[int, ...]
    diverse: bool
    groups: Integers


def choose_splits(sample: Sample, name_of: Callable[[int], str]) -> Splits:
    """Search the tokens of one kind of scope. `name_of` names a field."""
    units = np.unique(sample.scope, return_inverse=True)[1]
    count = int(units.max()) + 1
    if count < _LEAST_UNITS:
        return Splits((), False, sample.source)
    sources = np.zeros(count, np.int64)
    sources[units] = sample.source
    labels, numbers, diverse = _tabulate(sample, units, count, name_of)
    choices = [*combinations(labels, 1), *combinations(labels, 2)] if numbers else []
    table = np.array(list(numbers.values()))
    plain = _step_bits(table, sources, np.full(table.shape, np.nan)) if choices else table
    # A number that mostly repeats, like a long table's time, will refer to the one before in any group.
    repeating = np.mean(plain == 0, -1) > _REPEATING if choices else False
    best, most, chosen = (), 0.0, sources
    for fields in choices:
        groups = sources
        for field in fields:
            groups = groups * (count + 1) + labels[field]
        savings = np.nansum(plain - _step_bits(table, groups, plain), 1)
        savings[repeating & (savings < 0)] = 0
        saving = savings[[field not in fields for field in numbers]].sum() / count - _LEAST_SAVING * len(
            fields
        )
        if saving > most:
            best, most, chosen = fields, saving, groups  # type: ignore[assignment]
    return Splits(best, diverse, np.unique(chosen, return_inverse=True)[1][units])


def _tabulate(
    sample: Sample, units: Integers, count: int, name_of: Callable[[int], str]
) -> tuple[dict[int, Integers], dict[int, Floats], bool]:
    """Return labels by field, numbers by field in units of their last place, and if labels were diverse."""
    tokens, diverse = sample.tokens, False
    symbols = tokens["spelling"] & spellings.MEANING == spellings.SYMBOL
    fields = np.where((tokens["role"] == roles.VALUE) | symbols, tokens["field"], 0)
    labels: dict[int, Integers] = {}
    numbers: dict[int, Floats] = {}
    common = np.flatnonzero(np.bincount(fields) * 4 >= count)
    for field in common[common > 0][: 4 * _MAX_FIELDS].tolist():
        chosen = np.flatnonzero(fields == field)
        found, at, is_symbol = tokens.take(chosen), units[chosen], symbols[chosen[0]]
        numeric = (found["kind"] == DECIMAL) & (found["form"] & forms.TIME == 0)
        values = np.where(numeric, sample.value[chosen], np.nan)
        whole = (
            numeric.all() and found["exponent"].min() >= 0 and (is_symbol or _NUMBERED.search(name_of(field)))
        )
        once = np.all(at[1:] > at[:-1])  # in a scope
        if once and (whole or np.all(found["kind"] == TEXT)) and len(labels) < _MAX_FIELDS:
            distinct, inverse = np.unique(values if whole else found["number"], return_inverse=True)
            is_clock = whole and distinct[0] > 1e9 and np.mean(np.diff(inverse) >= 0) > 0.7
            diverse |= 8 * len(distinct) > len(at) and not is_clock
            if 1 < len(distinct) <= len(at) // 2:
                labels[field] = np.zeros(count, np.int64)
                labels[field][at] = inverse + 1
        # A clock is best foreseen from the record before, whatever its series.
        if numeric.any() and not is_symbol and np.nanmin(np.abs(values)) < 1e9 and len(numbers) < _MAX_FIELDS:
            numbers[field] = np.full(count, np.nan)
            unit = 10.0 ** np.median(found["exponent"][numeric]).clip(-30, 30)
            numbers[field][at] = np.clip(values, -1e30, 1e30) / unit
    return labels, numbers, diverse


def _step_bits(table: Floats, groups: Integers, otherwise: Floats) -> Floats:
    """Estimate the bits of each number as a step from the one before it in its group."""
    later, earlier = predecessors(groups)
    bits = otherwise.copy()
    bits[:, later] = bits_of_steps(table[:, later] - table[:, earlier])
    return bits
