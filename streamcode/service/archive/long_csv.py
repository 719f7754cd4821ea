"""Restored records as CSV in long form: `time,series,field,value`, with a row for each number."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamcode.codec.dataframes.buffers import as_arrow, as_binary, as_mask
from streamcode.codec.records import entry_kinds as kinds
from streamcode.codec.records.batch import Column, Integers
from streamcode.codec.records.entries import Entries
from streamcode.service.archive.columns import chosen_readings
from streamcode.service.archive.decoding import Restored
from streamcode.service.archive.readings import is_text
from streamcode.service.archive.strings import Strings

# A number travels as text if it is too long, too large or too small for a token, or is not finite.
_NUMBER = r"^(-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?|NaN|-?Infinity)$"


class Rows(NamedTuple):
    text: bytes
    records: int  # that have a row
    opaque: int  # records that have none, and may hold numbers all the same


def csv_rows(part: Restored) -> Rows:
    readings = chosen_readings(part)
    entries = readings.entries
    chosen = _numbers(entries)
    chosen = chosen[np.argsort(readings.record[entries.reading[chosen]], kind="stable")]
    reading = entries.reading[chosen]
    opaque = entries.value[entries.kind & kinds.KIND == kinds.OPAQUE]
    counts = len(np.unique(readings.record[reading])), int(np.count_nonzero(entries.texts.lengths[opaque]))
    if not len(chosen):
        return Rows(b"", *counts)
    times = np.datetime_as_string(readings.time.view("M8[ns]"), "ns", "UTC").astype("S")
    times = np.where(readings.time % 1000, times, np.strings.add(times.astype("S26"), b"Z"))
    comma, newline, nothing = as_binary([b",", b"\n", b""])
    lines = pc.binary_join_element_wise(
        _picked(times.tolist(), reading),
        _picked(list(map(_quoted, readings.names)), readings.series[reading]),
        _picked(list(map(_quoted, entries.names)), entries.column[chosen]),
        pc.binary_join_element_wise(_spelt(entries, chosen), newline, nothing),
        comma,
    )
    return Rows(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()].to_pybytes(), *counts)


def _numbers(entries: Entries) -> Integers:
    """The places of the values that are numbers, in quotes or not."""
    values, text = entries.kind & kinds.ROLE == kinds.VALUE, is_text(entries.kind)
    unread = np.flatnonzero(values & text & np.append(entries.kind[1:] < kinds.SPELT, True)[: len(text)])
    if len(unread):
        numbers = pc.match_substring_regex(Strings(entries.texts).take(entries.value[unread]), _NUMBER)
        text[unread] = ~as_mask(numbers)
    return np.flatnonzero(values & ~text)


def _spelt(entries: Entries, chosen: Integers) -> Any:
    kind, value = np.minimum(entries.kind[chosen] & kinds.KIND, kinds.WORD), entries.value[chosen]
    integers, floats, long = (value[kind == each] for each in (kinds.INTEGER, kinds.FLOAT, kinds.WORD))
    numbers = as_arrow(integers, pa.int64()), as_arrow(floats, pa.float64())
    texts = [each.cast(pa.large_string()).cast(pa.large_binary()) for each in numbers]
    places = np.empty(len(kind), np.int64)
    places[np.argsort(kind, kind="stable")] = np.arange(len(kind))
    return pa.concat_arrays([*texts, Strings(entries.texts).take(long)]).take(as_arrow(places, pa.int64()))


def _picked(strings: list[bytes], places: Any) -> Any:
    return Strings(Column.of(strings)).take(places)


def _quoted(text: str) -> bytes:
    text = re.sub(r"^(?=[-=+@\t\r])", "'", text)  # a spreadsheet would run a formula
    text = '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text
    return text.encode(errors="replace")
