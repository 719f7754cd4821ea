"""Asks the search for recipes whether the columns of a file hold series."""

from collections.abc import Iterable

import numpy as np

from streamcode.codec.columns import Array
from streamcode.codec.grids.floats import FLOAT64, INTEGER
from streamcode.codec.recipes.lines import Line
from streamcode.codec.recipes.tables import Role
from streamcode.codec.search.recipes.series import Series, find_series
from streamcode.codec.text import Vocabulary


def named_series(columns: Iterable[Array]) -> Series | None:
    """Return the series of a table, if some column names them."""
    series = find_series(list(map(_as_line, columns)))
    return series if series and Role.KEY in series.roles else None


def _as_line(column: Array) -> Line:
    if column.dtype.kind == "f":
        with np.errstate(invalid="ignore"):  # a signalling NaN
            return Line(column.astype(np.float64).view(np.int64), FLOAT64)
    numbers = Vocabulary(column.dtype).number(column)[0] if column.dtype.kind == "O" else column
    return Line(numbers.astype(np.int64), INTEGER)
