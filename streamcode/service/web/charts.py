"""What the page is told of one field: its samples, with a forecast of each, and its alarms."""

from typing import NamedTuple

import numpy as np

from streamcode.service.metrics import Monitor
from streamcode.service.metrics.alarm_log import Logged, place_of
from streamcode.service.metrics.forecasts import calendar_forecasts, without_huge
from streamcode.service.metrics.traces import Channel, Trace
from streamcode.service.web.views import View

LEARNT_SAMPLES = 1024
SHOWN_FIELDS = 500
BAND_LEVELS = (0.05, 0.25, 0.75, 0.95)


class Address(NamedTuple):
    """A view, by names that outlast the process. What is None is left to the service."""

    series: str
    topic: str | None = None
    partition: int | None = None  # which to prefer, if several have the series
    field: str | None = None
    alarm: int | None = None  # its time, in ns


def trace_view(monitor: Monitor, address: Address, samples: int) -> View | None:
    """So many `samples` at an `address`, or None if this worker has not seen the series."""
    key = _key_of(monitor, address)
    if key is None or (entry := monitor.series.entry(key)) is None:
        return None
    field = address.field
    if field is None:
        numeric = monitor.traces.numeric_fields(key)
        field = next(filter(numeric.__contains__, entry.fields), next(iter(entry.fields), ""))
    alarms, at = monitor.alarms.of(entry.partition, entry.name, field), None
    if address.alarm is None:
        trace = monitor.traces.view(Channel(key, field)) if field in entry.fields else Trace()
    else:
        trace = Trace()
        for logged in alarms:
            if (
                logged.alarm.time == address.alarm
                and (excerpt := monitor.alarms.excerpt(logged)).mark is not None
            ):
                trace, at = excerpt, excerpt.mark
    status = monitor.status
    return chart(trace, samples, alarms, at) | {
        "field": field,
        "fields": list(dict.fromkeys([*entry.fields[:SHOWN_FIELDS], *{field}.intersection(entry.fields)])),
        "held": entry.partition in status.lag or entry.partition in monitor.live_series,
        "ended": entry.partition in status.ended,
    }


def _key_of(monitor: Monitor, address: Address) -> int | None:
    keys = [
        (number != address.partition, key)
        for partition in monitor.series.partitions
        for topic, number in [monitor.origin(partition)]
        if address.topic in (None, topic)
        and (key := monitor.series.key_of(partition, address.series)) is not None
    ]
    return min(keys)[1] if keys else None


def chart(trace: Trace, samples: int, alarms: list[Logged], at: int | None = None) -> View:
    """The latest `samples` of `trace`, each with the forecast made just before it.

    The places of the `alarms` are counted among those. So is `at`, a place that is kept in view.
    """
    if not len(trace.values):
        return {"values": []}
    samples = min(max(samples, 1), LEARNT_SAMPLES)
    stop = len(trace.values) if at is None else min(at + samples // 3 + 1, len(trace.values))
    start = max(stop - samples, 0)
    values = without_huge(trace.values[:stop][-LEARNT_SAMPLES:])
    forecast, surprise = calendar_forecasts(trace.times[:stop][-LEARNT_SAMPLES:], values)
    shown = np.arange(len(values))[start - stop :]
    times = trace.times[start:stop] / 1e6
    places = (place_of(each.alarm, trace) for each in alarms)
    return {
        # A replayed file or a chunk of sound has many samples at one time, and is drawn by position.
        "times": times.tolist() if (np.diff(times) >= 0.999).all() else None,
        "values": values[shown].tolist(),
        "bands": forecast[shown].quantile(BAND_LEVELS).T.tolist(),
        "surprise": surprise[shown].round(2).tolist(),
        "alarms": [place - start for place in places if place is not None and start <= place < stop],
        "at": None if at is None else at - start,
    }
