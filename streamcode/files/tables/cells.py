"""Decides what each column of text cells holds: numbers, times, true and false, or text."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamcode.codec.dataframes.buffers import as_mask, as_numpy
from streamcode.files.tables import numbers, times
from streamcode.files.tables.arrow import Cells, matching, select, spread
from streamcode.files.tables.options import TableOptions
from streamcode.files.tables.table import Column, Table

MISSING = r"|na|n/a|#n/a|<na>|-?nan|nat|null|\?"
NO_VALUE = (
    MISSING + r"|none|-+|\.|\x{2013}|\x{2014}|#[a-z/0]+[!?]"
)  # words that are labels in a column of text
_CODE = r"0\d+|0x[0-9a-f]+|\d{21,}|[2-9]\d{19}|19\d{18}"
_MOSTLY = 0.8  # with this share of numbers or times, the other cells are mistakes, not labels


@dataclass
class _Found:
    values: Column
    doubt: str | None = None
    decimal: str | None = None  # the mark that this column proves, if any


def type_columns(columns: dict[str, Cells], options: TableOptions, usual_decimal: str | None) -> Table:
    """Build a table. `usual_decimal` settles 1.234 where no cell of the table does."""
    found = {name: _type_column(name, cells, options, usual_decimal) for name, cells in columns.items()}
    proven = {each.decimal for each in found.values()} - {None}
    table = Table()
    for name, each in found.items():
        if each.doubt and len(proven) == 1:
            each = _type_column(name, columns[name], options, next(iter(proven)), settled=True)
        table[name] = each.values
        if each.values.dtype.kind == "M" and matching(columns[name][:1000], times.ZONED).any():
            table.zoned.add(name)
        if each.doubt:
            table.doubts[name] = f"column {name!r} {each.doubt}"
    return table


def _type_column(
    name: str, cells: Cells, options: TableOptions, decimal: str | None, settled: bool = False
) -> _Found:
    also_missing = "".join(
        "|" + "".join(rf"\x{{{ord(each):x}}}" for each in word) for word in options.missing
    )
    if name in options.text or (options.converting and _holds_codes(cells)):
        return _as_text(cells, ("" if name in options.text else MISSING) + also_missing)
    plain = not options.date_format and (options.decimal or decimal) == "."
    if not (options.missing or options.date_format) and (found := _as_programs_write(cells, options, plain)):
        return found
    present = ~matching(cells, NO_VALUE + also_missing)
    filled = select(cells, present)
    found = (
        (_as_plain_numbers(filled) if plain and len(filled) else None)
        or _as_given_times(filled, present, options)
        or _as_numbers(filled, present, options.decimal, decimal, settled)
        or _as_times(filled, present)
        or _as_flags(filled)
    )
    if not found:
        return _as_text(cells, MISSING + also_missing)
    return _with_gaps(found, present)


def _with_gaps(found: _Found, present: NDArray[np.bool_]) -> _Found:
    if found.values.dtype.kind in "iu" and not present.all() and abs(found.values).max() > 2**53:
        found.doubt = "has gaps among whole numbers too long for a float; pass --text with the column"
    found.values = spread(found.values, present)
    return found


def _holds_codes(cells: Cells) -> bool:
    """Whether numbers would spoil these cells, as they would a postcode with a leading 0 or a long id."""
    whole = rf"\d+|{_CODE}|{MISSING}"
    return bool(
        matching(cells[:1000], whole).all() and matching(cells, _CODE).any() and matching(cells, whole).all()
    )


def _as_text(cells: Cells, missing: str) -> _Found:
    coded = cells.dictionary_encode()
    labels = np.array([unicodedata.normalize("NFC", text) for text in coded.dictionary.to_pylist()], object)
    labels[matching(coded.dictionary, missing)] = None
    return _Found(labels[as_numpy(coded.indices, np.int32)])


def _as_programs_write(cells: Cells, options: TableOptions, plain: bool) -> _Found | None:
    """Take the usual columns by casts alone, which are several times as quick as patterns."""
    present = as_numpy(pc.binary_length(cells.cast(pa.large_string())), np.int64) > 0
    if not len(filled := select(cells, present)):
        return None
    found = _as_plain_numbers(filled) if plain else _as_comma_numbers(filled, options)
    if not found and matching(filled[:1000], times.DATE).all():
        values = times.parse_iso(filled)
        found = None if values is None else _Found(values)
    return found and _with_gaps(found, present)


def _as_comma_numbers(cells: Cells, options: TableOptions) -> _Found | None:
    """Whole numbers, or fractions whose first cells prove that the comma is a decimal mark."""
    head = cells[:1000]
    if options.decimal == "." or not matching(head, r"-?\d+(,\d+)?").all():
        return None
    if as_mask(pc.match_substring(cells, ".")).any():
        return None
    if numbers.fitting(head, ".").all():
        return _as_plain_numbers(cells)
    values = numbers.parse_plain(pc.replace_substring(cells, ",", "."))
    return None if values is None else _Found(values, decimal=",")


def _as_plain_numbers(cells: Cells) -> _Found | None:
    if (values := numbers.parse_plain(cells)) is None:
        return None
    proves = values.dtype.kind == "f" and not numbers.fitting(cells[:1000], ",").all()
    return _Found(values, decimal="." if proves else None)


def _as_numbers(
    cells: Cells, present: NDArray[np.bool_], given: str | None, usual: str | None, settled: bool
) -> _Found | None:
    if len(cells) == 0:
        return _Found(np.empty(0))
    if not matching(cells[:1000], numbers.NUMBER).any():
        return None
    fits = {mark: numbers.fitting(cells, mark) for mark in given or ".,"}
    whole = [mark for mark, mask in fits.items() if mask.all()]
    if not whole:
        best = max(fits.values(), key=np.count_nonzero)
        if best.mean() < _MOSTLY and not matching(cells, numbers.NUMBER).all():
            return None
        return _Found(np.full(len(cells), np.nan), _describe_stray("numbers", cells, best, present))
    if len(whole) == 1:
        return _Found(numbers.parse(cells, whole[0]), decimal=whole[0])
    unsure = matching(cells, numbers.EITHER_WAY)
    values = numbers.parse(cells, usual or ".")
    if not unsure.any() or settled or (usual == "." and not matching(cells, ".*,.*").any()):
        return _Found(values)
    example = _cite(cells, int(unsure.argmax()), present)
    return _Found(values, f"is ambiguous: {example}, which may be a fraction or thousands; pass --decimal")


def _as_given_times(cells: Cells, present: NDArray[np.bool_], options: TableOptions) -> _Found | None:
    if not options.date_format or len(cells) == 0:
        return None
    values = times.parse(cells, [options.date_format])
    fits = ~np.isnat(values)
    if fits.all():
        return _Found(values)
    if fits.mean() < _MOSTLY and not matching(cells, times.DATE).all():
        return None
    if (iso := times.parse_iso(cells)) is not None:
        return _Found(iso)
    if not fits.any() and matching(cells, numbers.NUMBER).all():
        return None
    return _Found(values, f"does not fit --date-format: {_cite(cells, int(fits.argmin()), present)}")


def _as_times(cells: Cells, present: NDArray[np.bool_]) -> _Found | None:
    if matching(cells[:1000], times.DATE).mean() < _MOSTLY:
        return None
    if (values := times.parse_iso(cells)) is not None:
        return _Found(values)
    ways = times.readings(cells)
    whole = {name: values for name, values in ways.items() if not np.isnat(values).any()}
    if whole:
        first, *others = whole.values()
        if not others or (first == others[0]).all():
            return _Found(first)
        example = _cite(cells, int((first != others[0]).argmax()), present)
        choices = " or ".join(map(repr, whole))
        return _Found(first, f"is ambiguous: {example}, day or month first; pass --date-format {choices}")
    best = min(ways.values(), key=lambda values: np.isnat(values).sum(), default=None)
    if best is None or np.isnat(best).mean() > 1 - _MOSTLY:
        return None
    return _Found(best, _describe_stray("times", cells, ~np.isnat(best), present))


def _as_flags(cells: Cells) -> _Found | None:
    is_flags = matching(cells[:1], "true|false").all() and matching(cells, "true|false").all()
    return _Found(matching(cells, "true")) if is_flags else None


def _describe_stray(what: str, cells: Cells, fits: NDArray[np.bool_], present: NDArray[np.bool_]) -> str:
    example = _cite(cells, int(fits.argmin()), present)
    return (
        f"holds {what}, but {example}; mend it, or pass --missing with that value or --text with the column"
    )


def _cite(cells: Cells, at: int, present: NDArray[np.bool_]) -> str:
    return f"row {np.flatnonzero(present)[at] + 1} has {cells[at].as_py()[:40]!r}"
