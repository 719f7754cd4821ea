"""Rules out most text by a few of its lines, before any kernel for long tables is loaded.

The thresholds are heuristics. They let through some wide tables, which costs only time.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from streamcode.codec.records.batch import Batch

DELIMITERS = b"\t;,|"
MOST_COLUMNS = 32
_LEAST_ROWS, _LEAST_COLUMNS = 256, 3
_LINES = 64  # that follow each other, and as many that lie far apart
_QUOTED = re.compile(rb'"[^"]*"')
_MEASURED = re.compile(rb'[ "]*[-+]?(\d*[.,]\d+([eE]\S+)?|\d{10,}|\d+[-/:.]\d+[-/:.]\d.*)["\s]*')


class Shape(NamedTuple):
    """How lines are cut into cells."""

    delimiter: int
    columns: int


def glimpse(lines: Batch) -> Shape | None:
    """Return the shape that most lines have, if one of its columns could name series."""
    count = len(lines)
    if count < _LEAST_ROWS:
        return None
    places = np.r_[count // 2 : count // 2 + _LINES, np.linspace(_LINES, count - 2, _LINES).astype(int)]
    seen = [line or b"" for line in lines.values.take(places).strings()]
    if any(b"{" in line for line in seen):
        return None
    seen = [_QUOTED.sub(lambda cell: cell[0].translate(None, DELIMITERS), line) for line in seen]
    for delimiter in DELIMITERS:
        rows = [line.split(bytes((delimiter,))) for line in seen]
        columns, agreeing = Counter(map(len, rows)).most_common(1)[0]
        if _LEAST_COLUMNS <= columns <= MOST_COLUMNS and 4 * agreeing >= 3 * len(rows):
            near, far = (
                zip(*(row for row in part if len(row) == columns), strict=True)
                for part in (rows[:_LINES], rows[_LINES:])
            )
            return Shape(delimiter, columns) if any(map(_could_name, near, far)) else None
    return None


def _could_name(near: Sequence[bytes], far: Sequence[bytes]) -> bool:
    """Names take turns from line to line, or else stand in runs and never come back."""
    if 4 * _runs(near) <= len(near):
        return 1 < len(set(far)) == _runs(far)
    again = 4 * len(set(near)) <= len(near) <= 2 * _runs(near)
    return again or (8 * _runs(near) >= 7 * len(near) and not any(map(_MEASURED.fullmatch, near)))


def _runs(cells: Sequence[bytes]) -> int:
    return sum(1 for _ in groupby(cells))
