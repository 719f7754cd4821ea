"""Finds fields, such as a symbol or a device's name, that tell interleaved series apart under one key.

It tries each field and each pair on the first records, and keeps the grouping that most shortens the steps
between numbers. Each group then gets models of its own. Series keep their names, and decoders know nothing of
it. The limits bound the search's time, and the least saving is a heuristic.
"""

import re
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Batch, Integers
from streamcode.codec.records.limits import MAX_SERIES
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.segment import Segment
from streamcode.codec.records.settings import Settings
from streamcode.codec.records.syntaxes import forms, roles
from streamcode.codec.records.tokens import DECIMAL, ENVELOPE, TEXT
from streamcode.codec.search.records.assign import assign
from streamcode.codec.search.records.scanner import Scanned
from streamcode.codec.search.records.shapes import Shapes

_LOOKS = (64, 1024, 16384)  # the first so many records are looked at
_MAX_BYTES = 1 << 20
_MAX_TOKENS = 1 << 16
_MAX_FIELDS = 6  # tried as labels, and as numbers
_LEAST_SAVING = 2.0  # bits a record that each splitting field must save
_NUMBERED = re.compile(r"(?i)^\d+$|(id|sensor|device|station|node|channel|unit|meter)$")


class Splits:
    """`watch` the first records, and `names` holds the fields to split by, unless `options` name some."""

    def __init__(self, options: RecordOptions, settings: Settings) -> None:
        self.names: frozenset[str] = frozenset()
        self._options, self._settings = options, settings
        self._looks = [] if options.series_fields or options.pcm else list(_LOOKS)
        self._seen: list[Batch] = []
        self._records = self._bytes = 0

    def watch(self, batch: Batch) -> None:
        if not self._looks or not len(batch):
            return
        sizes = sum(np.maximum(column.lengths[: _LOOKS[-1] - self._records], 0) for column in batch.columns)
        count = int(np.searchsorted(np.cumsum(sizes), _MAX_BYTES - self._bytes))
        self._seen.append(batch.cut(0, count))
        self._records, self._bytes = self._records + count, self._bytes + self._seen[-1].nbytes
        if count < len(batch) or self._records >= self._looks[0]:
            sample = Batch.join(self._seen)
            self._looks = [look for look in self._looks if look > self._records and count == len(batch)]
            self._seen = [sample] if self._looks else []
            if len(sample) >= _LOOKS[0]:
                self.names = self._choose(sample)

    def _choose(self, sample: Batch) -> frozenset[str]:
        sources, labels, numbers = self._tabulate(sample)
        choices = [*combinations(labels, 1), *combinations(labels, 2)] if numbers else []
        table = np.array(list(numbers.values()))
        plain = _step_bits(table, sources, np.full(table.shape, np.nan)) if choices else table
        best, most = (), 0.0
        for names in choices:
            groups = sources
            for name in names:
                groups = groups * (len(sources) + 1) + labels[name]
            savings = (plain - _step_bits(table, groups, plain))[[name not in names for name in numbers]]
            saving = np.nansum(savings) / len(sources) - _LEAST_SAVING * len(names)
            if saving > most:
                best, most = names, saving  # type: ignore[assignment]
        return frozenset(best)

    def _tabulate(self, sample: Batch) -> tuple[Integers, dict[str, Integers], dict[str, NDArray[Any]]]:
        """Return each record's source, labels by field, and numbers by field in units of their last place."""
        segment, scanned = Segment(0, self._settings, not sample.lines), Scanned(sample, [])
        shapes = Shapes(self._options, segment.templates)
        rows, tokens = shapes.scan(scanned, len(sample))
        rows = rows[: max(1, int(np.searchsorted(rows["end"], _MAX_TOKENS)))]
        rows["template"] = shapes.templates_for(rows["shape"])
        rows = rows[: assign(segment.states, rows, tokens, scanned.text, MAX_SERIES)]
        counts = rows["end"] - rows["token"]
        records = np.repeat(np.arange(len(rows)), counts)
        places = np.arange(len(records)) + (rows["token"] - counts.cumsum() + counts)[records]
        slots = segment.state["slots"][tokens["slot"][places]]
        fields = np.where(slots["role"] == roles.VALUE, slots["field"], 0)
        labels: dict[str, Integers] = {}
        numbers: dict[str, NDArray[Any]] = {}
        common = np.flatnonzero(np.bincount(fields) * 4 >= len(rows))
        for field in common[common >= ENVELOPE][: 4 * _MAX_FIELDS].tolist():
            chosen, name = fields == field, segment.field_name(field)
            found, at = tokens[places[chosen]], records[chosen]
            numeric = (found["kind"] == DECIMAL) & (found["form"] & forms.TIME == 0)
            values = np.where(numeric, found["number"] * 10.0 ** (found["exponent"] * numeric), np.nan)
            whole = numeric.all() and found["exponent"].min() >= 0 and _NUMBERED.search(name)
            once = np.all(at[1:] > at[:-1])  # in a record
            if once and (whole or np.all(found["kind"] == TEXT)) and len(labels) < _MAX_FIELDS:
                texts = values if whole else _texts(scanned.text, found)
                distinct, inverse = np.unique(texts, return_inverse=True)
                if 1 < len(distinct) <= len(at) // 2:
                    labels[name] = np.zeros(len(rows), np.int64)
                    labels[name][at] = inverse + 1
            # A clock is best foreseen from the record before, whatever its series.
            if numeric.any() and np.nanmin(np.abs(values)) < 1e9 and len(numbers) < _MAX_FIELDS:
                numbers[name] = np.full(len(rows), np.nan)
                unit = 10.0 ** np.median(found["exponent"][numeric]).clip(-30, 30)
                numbers[name][at] = np.clip(values, -1e30, 1e30) / unit
        return rows["source"].astype(np.int64), labels, numbers


def _texts(text: NDArray[np.uint8], tokens: NDArray[Any]) -> NDArray[np.int64]:
    spans, data = zip(tokens["start"].tolist(), tokens["length"].tolist(), strict=True), text.tobytes()
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(data[at : at + length], len(numbers)) for at, length in spans])


def _step_bits(table: NDArray[Any], groups: Integers, otherwise: NDArray[Any]) -> NDArray[Any]:
    """Estimate the bits of each number as a step from the record before it in its group."""
    order = np.argsort(groups, kind="stable")
    follows = groups[order[1:]] == groups[order[:-1]]
    later, earlier = order[1:][follows], order[:-1][follows]
    bits = otherwise.copy()
    steps = np.rint(np.abs(table[:, later] - table[:, earlier]))
    bits[:, later] = np.frexp(steps)[1] + 0 * steps
    return bits
