"""Type inference: whether a column of text holds numbers, times, true and false, or labels.

Arrow's casts take what programs write, and regular expressions what people do. A column that could be read in
two ways is not guessed at: it gets a doubt, which `Table` raises when the column is used.
"""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamcode.codec.dataframes.buffers import as_mask, as_numpy
from streamcode.files.tables import numbers
from streamcode.files.tables.arrow import Fields, cast_to_first, matching, select, spread, to_column
from streamcode.files.tables.options import TableOptions
from streamcode.files.tables.table import Column, Table
from streamcode.inputs.text_times import DATE, ISO_TYPES, ZONED, guess_formats, strptime
from streamcode.inputs.zones import Zone

MISSING = r"|na|n/a|#n/a|<na>|-?nan|nat|null|\?"
# These too are gaps among numbers or times, but labels in a column of text.
NO_VALUE = MISSING + r"|none|-+|\.|\x{2013}|\x{2014}|#[a-z/0]+[!?]"
_CODE = r"0\d+|0x[0-9a-f]+|\d{21,}|[2-9]\d{19}|19\d{18}"
_MOSTLY = 0.8  # with this share of numbers or times, the other fields are mistakes, not labels


@dataclass
class _Inferred:
    values: Column
    doubt: str | None = None
    decimal: str | None = None  # the mark that this column proves, if any


def infer_types(columns: dict[str, Fields], options: TableOptions, usual_decimal: str | None) -> Table:
    """Build a table from columns of text.

    Args:
        columns: Each column's fields, by name.
        options: What the user has settled.
        usual_decimal: The mark that settles 1.234 where no field of the table does, if the dialect has one.
    """
    found = {name: _infer(name, fields, options, usual_decimal) for name, fields in columns.items()}
    proven = {each.decimal for each in found.values()} - {None}
    table = Table()
    for name, each in found.items():
        if each.doubt and len(proven) == 1:
            each = _infer(name, columns[name], options, next(iter(proven)), settled=True)
        table[name] = each.values
        if each.values.dtype.kind == "M" and matching(columns[name][:1000], ZONED).any():
            table.zones[name] = Zone()
        if each.doubt:
            table.doubts[name] = f"column {name!r} {each.doubt}"
    return table


def _infer(
    name: str, fields: Fields, options: TableOptions, decimal: str | None, settled: bool = False
) -> _Inferred:
    also_missing = "".join(
        "|" + "".join(rf"\x{{{ord(each):x}}}" for each in word) for word in options.missing
    )
    if name in options.text or (options.converting and _holds_codes(fields)):
        return _as_text(fields, ("" if name in options.text else MISSING) + also_missing)
    plain = not options.date_format and (options.decimal or decimal) == "."
    if not (options.missing or options.date_format) and (found := _by_casts(fields, options, plain)):
        return found
    present = ~matching(fields, NO_VALUE + also_missing)
    filled = select(fields, present)
    found = (
        (_as_plain_numbers(filled) if plain and len(filled) else None)
        or _as_given_times(filled, present, options)
        or _as_numbers(filled, present, options.decimal, decimal, settled)
        or _as_times(filled, present)
        or _as_booleans(filled)
    )
    return _with_gaps(found, present) if found else _as_text(fields, MISSING + also_missing)


def _with_gaps(found: _Inferred, present: NDArray[np.bool_]) -> _Inferred:
    if found.values.dtype.kind in "iu" and not present.all() and abs(found.values).max() > 2**53:
        found.doubt = "has gaps among whole numbers too long for a float; pass --text with the column"
    found.values = spread(found.values, present)
    return found


def _holds_codes(fields: Fields) -> bool:
    """Whether numbers would spoil these fields, as they would a postcode with a leading 0 or a long id."""
    whole = rf"\d+|{_CODE}|{MISSING}"
    return bool(
        matching(fields[:1000], whole).all()
        and matching(fields, _CODE).any()
        and matching(fields, whole).all()
    )


def _as_text(fields: Fields, missing: str) -> _Inferred:
    coded = fields.dictionary_encode()
    labels = np.array([unicodedata.normalize("NFC", text) for text in coded.dictionary.to_pylist()], object)
    labels[matching(coded.dictionary, missing)] = None
    return _Inferred(labels[as_numpy(coded.indices, np.int32)])


def _by_casts(fields: Fields, options: TableOptions, plain: bool) -> _Inferred | None:
    """Take the usual columns by casts alone, which are several times as quick as patterns."""
    present = as_numpy(pc.binary_length(fields.cast(pa.large_string())), np.int64) > 0
    if not len(filled := select(fields, present)):
        return None
    found = _as_plain_numbers(filled) if plain else _as_comma_numbers(filled, options)
    if not found and matching(filled[:1000], DATE).all():
        found = _as_iso_times(filled)
    return found and _with_gaps(found, present)


def _as_comma_numbers(fields: Fields, options: TableOptions) -> _Inferred | None:
    """Whole numbers, or fractions whose first fields prove that the comma is a decimal mark."""
    head = fields[:1000]
    if options.decimal == "." or not matching(head, r"-?\d+(,\d+)?").all():
        return None
    if as_mask(pc.match_substring(fields, ".")).any():
        return None
    if numbers.fitting(head, ".").all():
        return _as_plain_numbers(fields)
    values = numbers.parse_plain(pc.replace_substring(fields, ",", "."))
    return None if values is None else _Inferred(values, decimal=",")


def _as_plain_numbers(fields: Fields) -> _Inferred | None:
    if (values := numbers.parse_plain(fields)) is None:
        return None
    proves = values.dtype.kind == "f" and not numbers.fitting(fields[:1000], ",").all()
    return _Inferred(values, decimal="." if proves else None)


def _as_numbers(
    fields: Fields, present: NDArray[np.bool_], given: str | None, usual: str | None, settled: bool
) -> _Inferred | None:
    if len(fields) == 0:
        return _Inferred(np.empty(0))
    if not matching(fields[:1000], numbers.NUMBER).any():
        return None
    fits = {mark: numbers.fitting(fields, mark) for mark in given or ".,"}
    whole = [mark for mark, mask in fits.items() if mask.all()]
    if not whole:
        best = max(fits.values(), key=np.count_nonzero)
        if best.mean() < _MOSTLY and not matching(fields, numbers.NUMBER).all():
            return None
        return _Inferred(np.full(len(fields), np.nan), _describe_stray("numbers", fields, best, present))
    if len(whole) == 1:
        return _Inferred(numbers.parse(fields, whole[0]), decimal=whole[0])
    unsure = matching(fields, numbers.EITHER_WAY)
    values = numbers.parse(fields, usual or ".")
    if not unsure.any() or settled or (usual == "." and not matching(fields, ".*,.*").any()):
        return _Inferred(values)
    example = _cite(fields, int(unsure.argmax()), present)
    return _Inferred(values, f"is ambiguous: {example}, which may be a fraction or thousands; pass --decimal")


def _as_iso_times(fields: Fields) -> _Inferred | None:
    return None if (values := cast_to_first(fields, ISO_TYPES)) is None else _Inferred(values)


def _as_given_times(fields: Fields, present: NDArray[np.bool_], options: TableOptions) -> _Inferred | None:
    if not options.date_format or len(fields) == 0:
        return None
    values = to_column(strptime(fields, [options.date_format]))
    fits = ~np.isnat(values)
    if fits.all():
        return _Inferred(values)
    if fits.mean() < _MOSTLY and not matching(fields, DATE).all():
        return None
    if iso := _as_iso_times(fields):
        return iso
    if not fits.any() and matching(fields, numbers.NUMBER).all():
        return None
    return _Inferred(values, f"does not fit --date-format: {_cite(fields, int(fits.argmin()), present)}")


def _as_times(fields: Fields, present: NDArray[np.bool_]) -> _Inferred | None:
    if matching(fields[:1000], DATE).mean() < _MOSTLY:
        return None
    if iso := _as_iso_times(fields):
        return iso
    ways = {formats[0]: to_column(strptime(fields, formats)) for formats in guess_formats(fields)}
    whole = {name: values for name, values in ways.items() if not np.isnat(values).any()}
    if whole:
        first, *others = whole.values()
        if not others or (first == others[0]).all():
            return _Inferred(first)
        example = _cite(fields, int((first != others[0]).argmax()), present)
        choices = " or ".join(map(repr, whole))
        return _Inferred(first, f"is ambiguous: {example}, day or month first; pass --date-format {choices}")
    best = min(ways.values(), key=lambda values: np.isnat(values).sum(), default=None)
    if best is None or np.isnat(best).mean() > 1 - _MOSTLY:
        return None
    return _Inferred(best, _describe_stray("times", fields, ~np.isnat(best), present))


def _as_booleans(fields: Fields) -> _Inferred | None:
    fits = matching(fields[:1], "true|false").all() and matching(fields, "true|false").all()
    return _Inferred(matching(fields, "true")) if fits else None


def _describe_stray(what: str, fields: Fields, fits: NDArray[np.bool_], present: NDArray[np.bool_]) -> str:
    example = _cite(fields, int(fits.argmin()), present)
    return (
        f"holds {what}, but {example}; mend it, or pass --missing with that value or --text with the column"
    )


def _cite(fields: Fields, at: int, present: NDArray[np.bool_]) -> str:
    return f"row {np.flatnonzero(present)[at] + 1} has {fields[at].as_py()[:40]!r}"
