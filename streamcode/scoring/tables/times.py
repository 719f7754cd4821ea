"""Works out when each row's forecast was issued and when it came due, from any two of those and the lead."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError, OptionError
from streamcode.scoring.leads import horizon_of, seconds_of
from streamcode.scoring.tables.frames import Labels, Table, labels, number_rows, refuse_rows
from streamcode.scoring.tables.options import Options
from streamcode.scoring.timeline import repeats


class Times(NamedTuple):
    """Without issue times, a forecast knows the outcomes `rows` or more back."""

    valid: NDArray[Any] | None
    issued: NDArray[Any] | None
    rows: int
    horizons: NDArray[np.str_]


def read_times(table: Table, options: Options) -> Times:
    """The times of the rows of `table`. Beside both times, a column of leads only names the horizons."""
    valid, issued, unit = options.valid, options.issued, options.lead_unit
    lead = None if options.lead is None else str(options.lead)
    if valid and issued and lead and lead not in table:
        raise OptionError("any two of --issued, --lead and --valid fix the third; give only two")
    if issued and not (valid or lead):
        raise OptionError("--issued needs --valid or --lead beside it")
    end, start = (None if name is None else times_in(table, name) for name in (valid, issued))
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
    if lead and lead in table and (unit == "w" or (valid and issued)):
        return Times(end, start, 1, np.strings.add(labels(table, [lead]), unit or ""))
    if lead and dated and lead not in table and (unit == "w" or lead.endswith("w")):
        return Times(end, start, 1, np.full(table.rows, f"{lead.rstrip('w ')}w"))
    leads, which = np.unique((end - start) / (np.timedelta64(1, "s") if dated else 1), return_inverse=True)
    names = [horizon_of(each) if dated and each > 0 else f"{each if each > 0 else 0:.10g}" for each in leads]
    return Times(end, start, 1, np.array(names)[which])


def before_each_round(times: Times) -> Times:
    """A hub's round may ask for its own week or the one before. It knew none of what it asks for."""
    if times.issued is None or times.valid is None:
        return times
    return times._replace(issued=np.minimum(times.issued, _just_before(times.valid, times.issued)))


def issued_at_once(times: Times, series: Labels) -> Times:
    """Each series' rows were issued together before the first of them, and their horizons count from it."""
    assert times.valid is not None
    order, steps = np.argsort(times.valid, kind="stable"), np.empty(len(series), np.intp)
    steps[order] = 1 + repeats(series[order], np.zeros(len(series)))
    return Times(times.valid, _just_before(times.valid, series), 1, steps.astype(str))


def _just_before(valid: NDArray[Any], groups: NDArray[Any]) -> NDArray[Any]:
    """For each row, a moment before the earliest `valid` time in its group."""
    group, first = number_rows([groups])
    earliest = valid[first]
    np.minimum.at(earliest, group, valid)
    dated = valid.dtype.kind == "M"
    return np.asarray(earliest - np.timedelta64(1, "ms") if dated else np.nextafter(earliest, -np.inf))[group]


def times_in(table: Table, name: str) -> NDArray[Any]:
    """A column of dates, or of plain numbers."""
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
    refuse_rows(table, ~np.isfinite(length), "the lead is missing")
    if not dated:
        return length
    if (seconds := seconds_of(f"1{unit}")) is None:
        raise OptionError(f"the times are dates, so --lead {lead} needs a --lead-unit: w, d, h, m or s")
    return np.rint(length * seconds * 1e6).astype("m8[us]")
