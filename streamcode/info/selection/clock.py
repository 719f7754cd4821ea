"""Hour and weekday as candidates. A rule about a date never holds again, but one about Sundays may."""

from typing import Any

import numpy as np

from streamcode.info.tables import Categories, Values
from streamcode.inputs.zones import Times, Zone

_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def local_times(column: Any, seconds: Values) -> Times:
    """A column of any library, which was read as `seconds` since 1970, with the zone that its type names."""
    kind = column.dtype if hasattr(column, "dtype") else getattr(column, "type", None)
    zone = getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
    ticks = np.where(
        np.isnan(seconds), np.iinfo(np.int64).min, np.rint(np.nan_to_num(seconds) * 1e6).astype(np.int64)
    )
    if isinstance(zone, str):
        import pyarrow as pa  # slow to import

        zone = pa.lib.string_to_tzinfo(zone)
    return Times(ticks.view("M8[us]"), None if zone is None else Zone(zone))


def clock_columns(times: Times) -> dict[str, Values]:
    """The local `hour` if it varies over at least two days, and the `weekday` if it does over two weeks."""
    local = times.local
    known, days = ~np.isnat(local), local.astype("M8[D]")
    span = np.ptp(days[known].view(np.int64)) if known.any() else 0
    hours = np.floor((local - days) / np.timedelta64(1, "h"))
    weekdays = np.where(known, (days.view(np.int64) - np.datetime64("1970-01-05").astype(np.int64)) % 7, -1)
    columns: dict[str, Values] = {}
    if span >= 2 and np.ptp(hours[known]) > 1:  # a change of clocks alone moves it by one
        columns["hour"] = hours
    if span >= 14 and np.ptp(weekdays[known]):
        columns["weekday"] = Categories.coded(weekdays, list(_WEEKDAYS))
    return columns
