"""Numbers as people and spreadsheets write them."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamcode.codec.dataframes.buffers import as_numpy
from streamcode.files.tables.arrow import Cells, matching
from streamcode.files.tables.table import Column

_SPACES = "' \u00a0\u2019\u202f"
_MONEY = "$€£¥"


def _pattern(decimal: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+)"
    digits = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?"
    size = rf"(([{_MONEY}] ?)?{digits}( ?[{_MONEY}])?)"
    return rf"[-+\x{{2212}}]?({size}|inf|infinity)|\({size}\)|{size}-"


_GROUP = {".": ",", ",": "."}
_PATTERNS = {decimal: _pattern(decimal, group) for decimal, group in _GROUP.items()}
NUMBER = "|".join(_PATTERNS.values())
EITHER_WAY = r"[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*"  # 1.234 and 1,234 are numbers under both decimal marks


def fitting(cells: Cells, decimal: str) -> NDArray[np.bool_]:
    return matching(cells, _PATTERNS[decimal])


def parse_plain(cells: Cells) -> Column | None:
    """Parse numbers as programs write them, the quick and usual case. None if any cell is not one."""
    for dtype in (np.int64, np.uint64, np.float64):
        kind = pa.from_numpy_dtype(dtype)
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:256].cast(kind)  # a cast goes on past its first failure, and failures are slow
            return as_numpy(cells.cast(kind), dtype).copy()
    return None


def parse(cells: Cells, decimal: str) -> Column:
    """Parse cells that are all `fitting`."""
    for pattern, replacement in (
        (f"[+{_GROUP[decimal]}{_SPACES}{_MONEY}]", ""),
        (",", "."),
        (r"^\x{2212}(.*)$|^\((.*)\)$|^(.*)-$", r"-\1\2\3"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    values = parse_plain(cells)
    assert values is not None
    return values
