"""Numbers as people and spreadsheets write them: either decimal mark, grouped digits, money, (1) for -1.

A percentage is the number before its sign.
"""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamcode.files.tables.arrow import Fields, cast_to_first, matching
from streamcode.files.tables.table import Column

_SPACES = "' \u00a0\u2019\u202f"
_MINUS = "\u2212"
_MONEY = "$€£¥₹"
_LAKHS = r"|[1-9]\d?(,\d\d)+,\d{3}"  # as in India: 12,34,567
_SHAPE = str.maketrans("123456789-", "000000000+")
_FEWEST_ALIKE = 8  # numbers, for their format to count as fixed


def _pattern(decimal: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+{_LAKHS * (group == ',')})"
    digits = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?"
    size = rf"(([{_MONEY}] ?)?{digits}( ?[%{_MONEY}])?)"
    return rf"[-+{_MINUS}]?({size}|inf|infinity)|([{_MONEY}] *)?\({size}\)|[{_MONEY}] *-?{digits}|{size}-"


_GROUP = {".": ",", ",": "."}
_PATTERNS = {decimal: _pattern(decimal, group) for decimal, group in _GROUP.items()}
NUMBER = "|".join(_PATTERNS.values())
EITHER_WAY = r"[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*"  # 1.234 and 1,234 are numbers under both decimal marks
_FRACTION, _EITHER_WAY = re.compile(r"-?\d+([.,])\d+(?:[eE][-+]?\d+)?"), re.compile(EITHER_WAY)


def proven_mark(entries: Iterable[str]) -> str | None:
    """The decimal mark that some of these fields prove, unless others prove the other."""
    marks = {
        found[1]
        for entry in entries
        if (found := _FRACTION.fullmatch(entry.strip())) and not _EITHER_WAY.fullmatch(found[0])
    }
    return marks.pop() if len(marks) == 1 else None


def is_cut_short(entry: str, others: Iterable[str], decimal: str) -> bool:
    """Whether a number lacks its end, as it does if the `others` in its column keep a fixed format.

    They must all have the same digits after the decimal mark, and one a final 0 that only padding writes.
    """
    number = re.compile(rf"[-+]?\d+([{decimal}]\d*([eE][-+]?\d*)?)?")
    if not (own := number.fullmatch(entry.strip())):
        return False
    shape, ends = (own[1] or "").translate(_SHAPE), list[str]()
    for found in filter(None, (number.fullmatch(other.strip()) for other in others)):
        ends.append(found[1] or "")
        fixed = ends[-1].translate(_SHAPE)
        if fixed == shape or not fixed.startswith(shape) or fixed != ends[0].translate(_SHAPE):
            return False
    return len(ends) >= _FEWEST_ALIKE and any(end.lower().partition("e")[0][-1] == "0" for end in ends)


def fitting(fields: Fields, decimal: str) -> NDArray[np.bool_]:
    """Say which fields are numbers under a decimal mark, "." or ","."""
    return matching(fields, _PATTERNS[decimal])


def parse_plain(fields: Fields) -> Column | None:
    """Parse numbers as programs write them, the quick and usual case. None if any field is not one."""
    return cast_to_first(fields, (pa.int64(), pa.uint64(), pa.float64()))


def standard(fields: Fields, decimal: str) -> Fields:
    """Respell fields that are all `fitting` as programs write them."""
    for pattern, replacement in (
        (f"[+%{_GROUP[decimal]}{_SPACES}{_MONEY}]", ""),
        (",", "."),
        (rf"^{_MINUS}(.*)$|^\((.*)\)$|^(.*)-$", r"-\1\2\3"),
    ):
        fields = pc.replace_substring_regex(fields, pattern, replacement)
    return fields


def parse(fields: Fields, decimal: str) -> Column:
    """Parse fields that are all `fitting`."""
    values = parse_plain(standard(fields, decimal))
    assert values is not None
    return values
