"""Types columns of text for a conversion, in which nothing may change.

A column becomes numbers, times or booleans only if every entry survives that. Otherwise it stays text.
"""

import re
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamcode.codec.dataframes.buffers import as_arrow, as_mask, as_numpy, bitmap
from streamcode.files.tables import numbers
from streamcode.files.tables.arrow import Fields, from_column, lengths, matching, select
from streamcode.files.tables.inference import infer
from streamcode.files.tables.options import TableOptions
from streamcode.files.tables.spans import JsonSpans

_SAFE_DIGITS = 15  # any decimal of so many survives a float
_CODE = r"-?0\d.*|0x.*|\+\d{7,}"  # postcodes, hexadecimal and telephone numbers
_FULL_DATE = r"(\w+,? )?(\d{4}\W\w+\W\d+|\w+\W+\w+\W+\d{4}|\d{8})(\D.*)?"
_JSON_NUMBER = re.compile(rb"-?\d+(\.\d+)?([eE][-+]?\d{1,4})?")
_LONG_NUMBER = re.compile(rb"[0-9][0-9.]{15,}+(?:[eE][-+]?\d+)?")
_SHORT = r"-?(0|[1-9]\d*)([.,]\d+)?"
_UNIT = r".*[%$€£¥₹].*"


def convert(name: str, fields: Fields, options: TableOptions, usual: str | None, proven: str | None) -> Any:
    """Return a column as an Arrow array. One with nothing in it has the null type.

    Args:
        name: The column's.
        fields: Its entries.
        options: What the user has settled.
        usual: The decimal mark that the delimiter suggests, if any.
        proven: The one that the file shows, if any.
    """
    filled = lengths(fields) > 0
    if options.missing:
        filled &= ~as_mask(pc.is_in(fields, from_column(np.array(options.missing, object)).cast(fields.type)))
    if not filled.any():
        return pa.nulls(len(fields))
    as_text = pa.Array.from_buffers(
        pa.large_string(), len(fields), [pa.py_buffer(bitmap(filled)), *_own_buffers(fields)]
    ).cast(pa.string())
    if name in options.text:
        return as_text
    found = infer(fields, options, proven or usual, settled=bool(proven))
    values, present = found.values, found.present
    if found.doubt or values.dtype == object or not present.any():
        return as_text
    entries = pc.utf8_trim_whitespace(select(fields, present))
    if values.dtype.kind in "iuf" and not _survive(entries, values, found.decimal or proven or usual or "."):
        return as_text
    zone = found.zone.name if found.zone else None
    if values.dtype.kind == "M" and ((found.zone and not zone) or not _times_survive(entries, values)):
        return as_text
    spread = np.zeros(len(fields), values.dtype)
    spread[present] = values
    kind = pa.from_numpy_dtype(values.dtype)
    return as_arrow(spread, pa.timestamp(kind.unit, zone) if zone else kind, bitmap(present))


def is_code(fields: Fields, values: NDArray[Any], mark: str) -> bool:
    """Whether `fields`, read as `values` under a decimal `mark`, are labels or lose more than a unit."""
    if values.dtype.kind not in "iuf":
        return bool(values.dtype == object)
    if not (present := ~np.isnan(values)).any():
        return True
    entries = pc.utf8_trim_whitespace(select(fields, present))
    return not (matching(entries, _UNIT).any() or _survive(entries, values[present], mark))


def _own_buffers(fields: Fields) -> list[Any]:
    """The offsets and the characters of an array, as from its first entry."""
    fields = fields.cast(pa.large_string())
    offsets, characters = fields.buffers()[1:]
    return [offsets[8 * fields.offset :], characters]


def _times_survive(entries: Fields, times: NDArray[Any]) -> bool:
    """Whether times say neither more than their text, such as a day or a century, nor less."""
    digits = 9 if times.dtype == "M8[ns]" else 6
    finer = lengths(entries).max() > 24 and matching(entries, rf".*[.,]\d{{{digits}}}0*[1-9].*").any()
    return bool(not finer and matching(entries[:1000], _FULL_DATE).all())


def _survive(entries: Fields, values: NDArray[Any], mark: str) -> bool:
    """Whether numbers say all that their text does: no leading zero, unit or digit is lost."""
    other = ~matching(entries, _SHORT) | (lengths(entries) > _SAFE_DIGITS)
    if other.any():
        array = as_arrow(values, pa.from_numpy_dtype(values.dtype))
        other &= ~as_mask(pc.equal(array.cast(pa.large_string()), entries.cast(pa.large_string())))
    if not other.any():
        return True
    entries, values = select(entries, other), values[other]
    if matching(entries, f"{_CODE}|{_UNIT}").any():
        return False
    if values.dtype.kind != "f":
        return True
    if matching(entries, r"-?\d{16,}").any():  # ids, even if a float happens to hold them
        return False
    extreme = ~np.isfinite(values) | (np.abs(values) < 1e-300)
    unsure = (lengths(entries) > _SAFE_DIGITS) | (
        extreme & as_mask(pc.match_substring(entries, "e", ignore_case=True))
    )
    if not unsure.any():
        return True
    texts = numbers.standard(select(entries, unsure), mark).to_pylist()
    return all(map(_prints_back, texts, values[unsure].tolist()))


def _prints_back(text: str, value: float) -> bool:
    written = Decimal(text)
    digits = len(written.as_tuple().digits)
    return written == Decimal(repr(value)) or written == Decimal(f"{value:.{max(digits - 1, 0)}e}")


def with_long_numbers_quoted(text: bytes) -> bytes:
    """In JSON lines, quote all numbers of each field that has one with more digits than its type holds."""

    def spoilt(number: bytes) -> bool:
        if not _JSON_NUMBER.fullmatch(number):
            return False
        if number.lstrip(b"-").isdigit():
            return len(number) > 20 or abs(int(number)) >= 2**63
        return repr(float(number)) != number.decode() and not _prints_back(number.decode(), float(number))

    if not any(map(spoilt, _LONG_NUMBER.findall(text))):
        return text
    starts, ends, columns, _ = JsonSpans(quoted=False).find(text)
    long = np.flatnonzero(ends - starts > _SAFE_DIGITS)
    chosen = np.isin(columns, [columns[at] for at in long if spoilt(text[starts[at] : ends[at]])])
    return np.insert(
        np.frombuffer(text, np.uint8), np.append(starts[chosen], ends[chosen]), ord('"')
    ).tobytes()


def common_type(kinds: list[Any], wide_integers: bool) -> Any:
    """The type that holds a column whose blocks have these types, or None if only text does."""
    distinct = set(kinds) - {pa.null()}
    if len(distinct) < 2:
        return next(iter(distinct), pa.float64())
    if all(pa.types.is_timestamp(kind) for kind in distinct):
        zones = {kind.tz for kind in distinct}
        return pa.timestamp("ns", zones.pop()) if len(zones) == 1 else None
    return pa.float64() if distinct == {pa.int64(), pa.float64()} and not wide_integers else None


def holds_wide_integers(array: Any) -> bool:
    return bool(array.type == pa.int64() and len(array) and np.abs(as_numpy(array, np.int64)).max() > 2**53)
