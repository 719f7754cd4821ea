"""Works out when each row's forecast was issued and when it came due, from any two of those and the lead."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, OptionError
from streamcode.inputs.arrays import refuse
from streamcode.scoring.leads import horizon_of, seconds_of
from streamcode.scoring.tables.columns import Table


class Times(NamedTuple):
    """Without issue times, a forecast knows the outcomes `rows` or more back."""

    valid: NDArray[Any] | None
    issued: NDArray[Any] | None
    rows: int
    horizons: NDArray[np.str_]


def read_times(
    table: Table, valid: str | None, issued: str | None, lead: str | None, unit: str | None
) -> Times:
    """The times of the rows of `table`, whose columns `valid` and `issued` name.

    `lead` is a length of time, a number or a column, and `unit` is that of a number or column beside dates.
    """
    if valid and issued and lead:
        raise OptionError("any two of --issued, --lead and --valid fix the third; give only two")
    if issued and not (valid or lead):
        raise OptionError("--issued needs --valid or --lead beside it")
    end, start = (None if name is None else _times(table, name) for name in (valid, issued))
    if end is None and start is None:
        end = table.times()
    anchor = start if end is None else end
    dated = anchor is not None and anchor.dtype.kind == "M"
    if start is None and (lead is None or (lead.isdecimal() and not unit and (dated or end is None))):
        rows = int(lead or 1)
        return Times(end, None, rows, np.full(table.rows, str(rows)))
    if anchor is None:
        raise OptionError(f"--lead {lead} needs times: name their column with --valid or --issued")
    if start is None or end is None:
        length = _lead(table, lead or "", unit, dated)
        start, end = (anchor, anchor + length) if end is None else (anchor - length, anchor)
    elif start.dtype.kind != end.dtype.kind:
        raise DataError("--issued and --valid must both hold times, or both numbers")
    leads, which = np.unique((end - start) / (np.timedelta64(1, "s") if dated else 1), return_inverse=True)
    names = [horizon_of(each) if dated and each > 0 else f"{each if each > 0 else 0:.10g}" for each in leads]
    return Times(end, start, 1, np.array(names)[which])


def _times(table: Table, name: str) -> NDArray[Any]:
    times = table.numbers(name) if name in table and table[name].dtype.kind in "iuf" else table.times(name)
    assert times is not None
    return times


def _lead(table: Table, lead: str, unit: str | None, dated: bool) -> NDArray[Any]:
    seconds = seconds_of(lead)
    if seconds is not None and lead not in table:
        if not dated:
            raise OptionError(f"the times are plain numbers, so --lead must be one too, not {lead}")
        return np.array(round(seconds * 1e6), "m8[us]")
    is_number = re.fullmatch(r"\d+\.?\d*", lead)
    if not is_number and lead not in table and lead[:1].isdigit():
        raise OptionError(f"--lead takes a time such as 2d, 6h or 30m, a number, or a column, not {lead!r}")
    length = np.array([float(lead)]) if is_number else table.numbers(lead)
    refuse(~np.isfinite(length), "the lead is missing")
    if not dated:
        return length
    if (seconds := seconds_of(f"1{unit}")) is None:
        raise OptionError(f"the times are dates, so --lead {lead} needs a --lead-unit: d, h, m or s")
    return np.rint(length * seconds * 1e6).astype("m8[us]")
