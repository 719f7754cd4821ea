"""Type inference: whether a column of text holds numbers, times, true and false, or labels.

Arrow's casts take what programs write, and regular expressions what people do. A column that could be read in
two ways is not guessed at: it gets a doubt, which `Table` raises when the column is used.
"""

import logging
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamcode.codec.dataframes.buffers import as_arrow, as_mask, as_numpy
from streamcode.files.tables import numbers
from streamcode.files.tables.arrow import TOO_LONG, Fields, lengths, matching, select, spread
from streamcode.files.tables.entries import MISSING, NO_VALUE, kind_of
from streamcode.files.tables.options import TableOptions
from streamcode.files.tables.table import Column, Table
from streamcode.inputs.text_times import Reading, read_iso, read_times
from streamcode.inputs.zones import Zone

_MOSTLY = 0.8  # with this share of numbers or times, the other fields are mistakes, not labels
_SAMPLED = 200
_BOOLEAN = re.compile("true|false", re.IGNORECASE)
_log = logging.getLogger("streamcode")


@dataclass
class Inferred:
    """A column's values, for its rows that are `present`."""

    values: Column
    doubt: str | None = None
    decimal: str | None = None  # the mark that this column proves, if any
    zone: Zone | None = None
    percent: bool = False
    guess: str | None = None  # what was taken for granted
    present: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))


def infer_types(
    columns: dict[str, Any], options: TableOptions, usual: str | None, proven: str | None = None
) -> Table:
    """Build a table from Arrow arrays of text, and of numbers and times that are parsed already.

    Args:
        columns: Each column's fields, by name.
        options: What the user has settled.
        usual: The decimal mark that settles 1.234 where no field of the table does, if the dialect has one.
        proven: A mark that some field has proved.
    """
    found = {
        name: _as_text(fields, "", options)
        if name in options.text + options.labels
        else infer(fields, options, proven or usual)
        for name, fields in columns.items()
    }
    marks = {proven, *(each.decimal for each in found.values())} - {None}
    table = Table()
    for name, each in found.items():
        if each.doubt and len(marks) == 1:
            each = infer(columns[name], options, next(iter(marks)), settled=True)
        table[name] = spread(each.values, each.present)
        gapped = each.values.dtype.kind in "iu" and not each.present.all()
        if gapped and max(int(each.values.max()), -int(each.values.min())) > 2**53:
            each.doubt = TOO_LONG + "; pass --text with the column"
        if each.percent:
            table.percentages.add(name)
        if each.zone:
            table.zones[name] = each.zone
        if each.doubt:
            table.doubts[name] = f"column {name!r} {each.doubt}"
        elif each.guess:
            _log.info("In column %r, %s.", name, each.guess)
    return table


def infer(fields: Any, options: TableOptions, decimal: str | None, settled: bool = False) -> Inferred:
    """Type one column. `decimal` is the likely decimal mark, and `settled` whether it is certain."""
    if fields.type != pa.large_string():
        return _as_parsed(fields)
    plain = not options.date_format and (options.decimal or decimal) == "."
    places = as_arrow(np.arange(0, len(fields), 1 + len(fields) // 40), pa.int64())
    sample = [text.strip() for text in fields.take(places).to_pylist()]
    if not options.date_format and _are_labels(
        [text for text in sample if text not in ("", *options.missing)]
    ):
        return _as_text(fields, MISSING, options)
    present = lengths(fields) > 0
    filled = select(fields, present)
    if len(filled) and not (options.missing or options.date_format):
        # The usual columns are taken by casts alone, which are several times as quick as patterns.
        first = kind_of(filled[0].as_py())
        found = _as_plain_numbers(filled) if plain and first == "number" else None
        if found := found or (_of_reading(read_iso(filled)) if first == "time" else _as_booleans(filled)):
            found.present = present
            return found
    trimmed = pc.utf8_trim_whitespace(fields)
    present = ~matching(trimmed, NO_VALUE + _also_missing(options))
    filled = select(trimmed, present)
    found = (
        (_as_plain_numbers(filled) if plain and len(filled) else None)
        or (_as_times(filled, present, options) if options.date_format and len(filled) else None)
        or _as_numbers(filled, present, options.decimal, decimal, settled)
        or (None if options.date_format else _as_times(filled, present, options))
        or _as_booleans(filled)
    )
    if not found:
        return _as_text(fields, MISSING, options)
    found.present = present
    found.percent = len(filled) > 0 and bool(as_mask(pc.ends_with(filled, "%")).all())
    return found


def _are_labels(sample: list[str]) -> bool:
    if len(sample) < 5 or kind_of(sample[0]) == kind_of(sample[-1]) == "number":
        return False
    return 2 * sum(kind_of(text) == "word" and not _BOOLEAN.fullmatch(text) for text in sample) > len(sample)


def _as_parsed(array: Any) -> Inferred:
    if array.null_count == len(array):
        return Inferred(np.empty(0), present=np.zeros(len(array), bool))
    if pa.types.is_timestamp(array.type):
        present = as_mask(array.is_valid()) if array.null_count else np.ones(len(array), bool)
        return Inferred(as_numpy(select(array, present), np.dtype("M8[us]")), present=present)
    whole, everywhere = array.type == pa.int64(), np.ones(len(array), bool)
    values = as_numpy(array, np.int64 if whole else np.float64)
    if not array.null_count:
        return Inferred(values, present=everywhere)
    present = as_mask(array.is_valid())
    if whole and max(int(values.max()), -int(values.min())) > 2**53:
        return Inferred(values[present], present=present)
    return Inferred(np.where(present, values, np.nan), present=everywhere)


def _also_missing(options: TableOptions) -> str:
    return "".join("|" + "".join(rf"\x{{{ord(each):x}}}" for each in word) for word in options.missing)


def _as_text(fields: Fields, missing: str, options: TableOptions) -> Inferred:
    coded = fields.dictionary_encode()
    trimmed = pc.utf8_trim_whitespace(coded.dictionary)
    labels = np.array(trimmed.to_pylist(), object)
    accented = ~as_mask(pc.string_is_ascii(trimmed))
    labels[accented] = [unicodedata.normalize("NFC", text) for text in labels[accented]]
    short = lengths(trimmed) <= max(map(len, ["<na>", *(word.encode() for word in options.missing)]))
    labels[np.flatnonzero(short)[matching(select(trimmed, short), missing + _also_missing(options))]] = None
    return Inferred(labels[as_numpy(coded.indices, np.int32)], present=np.ones(len(fields), bool))


def _as_plain_numbers(fields: Fields) -> Inferred | None:
    if (values := numbers.parse_plain(fields)) is None:
        return None
    return Inferred(values, decimal=numbers.proven_mark(fields[:5].to_pylist()))


def _as_numbers(
    fields: Fields, present: NDArray[np.bool_], given: str | None, usual: str | None, settled: bool
) -> Inferred | None:
    if len(fields) == 0:
        return Inferred(np.empty(0))
    if not any(kind_of(text) == "number" for text in fields[:_SAMPLED].to_pylist()):
        return None
    fits = {mark: numbers.fitting(fields, mark) for mark in given or ".,"}
    whole = [mark for mark, mask in fits.items() if mask.all()]
    if not whole:
        best = max(fits.values(), key=np.count_nonzero)
        if best.mean() < _MOSTLY and not matching(fields, numbers.NUMBER).all():
            return None
        return Inferred(np.full(len(fields), np.nan), _describe_stray("numbers", fields, best, present))
    if len(whole) == 1:
        return Inferred(numbers.parse(fields, whole[0]), decimal=whole[0])
    unsure = matching(fields, numbers.EITHER_WAY)
    values = numbers.parse(fields, usual or ".")
    if not unsure.any() or settled or (usual == "." and not matching(fields, ".*,.*").any()):
        return Inferred(values)
    example = _cite(fields, int(unsure.argmax()), present)
    return Inferred(values, f"is ambiguous: {example}, which may be a fraction or thousands; pass --decimal")


def _of_reading(reading: Reading | None) -> Inferred | None:
    return reading and Inferred(reading.instants, zone=reading.zone, guess=reading.guess)


def _as_times(fields: Fields, present: NDArray[np.bool_], options: TableOptions) -> Inferred | None:
    kinds = [kind_of(text) for text in fields[:_SAMPLED].to_pylist()]
    dated = kinds.count("time") >= _MOSTLY * len(kinds)
    if not (dated or options.date_format):
        return None
    reading = read_times(fields, options.date_format, options.century)
    if reading is None or (found := _of_reading(reading)) is None:
        return None
    fits = ~np.isnat(reading.instants)
    if fits.all():
        if reading.doubt:
            found.doubt = f"is ambiguous: {_cite(fields, reading.doubt[0], present)}, {reading.doubt[1]}"
        return found
    if options.date_format and (dated or fits.mean() >= _MOSTLY):
        if iso := _of_reading(read_iso(fields)):
            return iso
        found.doubt = f"does not fit --date-format: {_cite(fields, int(fits.argmin()), present)}"
        return None if not fits.any() and ":" in fields[0].as_py()[:3] else found
    found.doubt = _describe_stray("times", fields, fits, present)
    return found if fits.mean() >= _MOSTLY else None


def _as_booleans(fields: Fields) -> Inferred | None:
    if not (_BOOLEAN.fullmatch(fields[0].as_py()) and matching(fields.unique(), _BOOLEAN.pattern).all()):
        return None
    return Inferred(lengths(fields) == len("true"))


def _describe_stray(what: str, fields: Fields, fits: NDArray[np.bool_], present: NDArray[np.bool_]) -> str:
    example = _cite(fields, int(fits.argmin()), present)
    return (
        f"holds {what}, but {example}; mend it, or pass --missing with that value or --text with the column"
    )


def _cite(fields: Fields, at: int, present: NDArray[np.bool_]) -> str:
    return f"row {np.flatnonzero(present)[at] + 1} has {fields[at].as_py()[:40]!r}"
