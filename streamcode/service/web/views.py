"""What the page is told, as plain data."""

import time
from typing import Any

import numpy as np

from streamcode.service.metrics import Monitor
from streamcode.service.metrics.forecasts import Forecasts, one_step_forecasts, without_huge
from streamcode.service.metrics.series import CODED_BYTES, Entry, Integers, SeriesTable, largest, readable
from streamcode.service.metrics.traces import Trace

View = dict[str, Any]
LEARNT_SAMPLES = 1024
HISTORY_POINTS = 150
TABLE_ROWS = 50
SHOWN_FIELDS = 500
BAND_LEVELS = (0.05, 0.25, 0.75, 0.95)


def summary(monitor: Monitor) -> View:
    """The savings, rates and ranking that `monitor` has seen."""
    savings, counts = monitor.savings(), monitor.forecasts.totals.counts
    points = [point for point in monitor.history.points if point.recent.zstd_bytes]
    points = points[:: -1 - len(points) // HISTORY_POINTS][::-1]
    return {
        "source": readable(monitor.status.source),
        "problem": monitor.status.problem and readable(monitor.status.problem),
        "savings": savings._asdict() | {"over_zstd": savings.over_zstd},
        "history": {
            "times": [round(1000 * point.time) for point in points],
            "over_zstd": [point.recent.over_zstd for point in points],
            "over_raw": [point.recent.over_raw for point in points],
        },
        "bits_per_value": monitor.code_lengths.bits_per_value(),
        "totals": monitor.totals | {name: counts[name] for name in ("anomalies", "drifts")},
        "samples_per_second": monitor.history.samples_per_second(time.time()),
        "live_series": sum(monitor.live_series.values()),
        "lag": sum(monitor.status.lag.values()),
        "latency": monitor.latency,
        "forecasters": _standings(monitor.forecasts),
        "sampled": not monitor.forecasts.live,
    }


def _standings(forecasts: Forecasts) -> list[View]:
    board = forecasts.totals.lifetime_board()
    return [
        {
            "rank": standing.rank,
            "name": standing.forecaster,
            "horizon": standing.horizon,
            "scored": standing.count,
            "information": float(standing.score),
            "skill": standing.skill,
            "significant": bool(standing.significant),
            "covered_50": mean.get("covered_50"),
            "covered_90": mean.get("covered_90"),
            "deciles": mean.get("pit"),
        }
        for standing in board.ranking()
        for mean in [board.entries[standing.horizon, standing.forecaster].summary()]
    ]


def chart(trace: Trace, samples: int) -> View:
    """So many of the latest `samples` of `trace`, each with the forecast made just before it."""
    if not len(trace.values):
        return {"values": [], "bands": [], "surprise": []}
    values = without_huge(trace.values[-LEARNT_SAMPLES:])
    forecast, surprise, _ = one_step_forecasts(values)
    shown = np.arange(len(values))[-max(samples, 1) :]
    times = trace.times[-len(shown) :] / 1e6
    return {
        # A replayed file or a chunk of sound has many samples at one time, and is drawn by position.
        "times": times.tolist() if (np.diff(times) >= 1).all() else None,
        "values": values[shown].tolist(),
        "bands": forecast[shown].quantile(BAND_LEVELS).T.tolist(),
        "surprise": surprise[shown].round(2).tolist(),
        "anomaly_bits": 14,
    }


class Finder:
    """Searches the table of series. The page repeats its search, so only new rows are read each time."""

    def __init__(self, table: SeriesTable) -> None:
        self._table = table
        self._words: list[str] = []
        self._found = np.empty(0, np.int64)
        self._searched = -1  # the last key read

    def find(self, search: str) -> View:
        self._table.catch_up()
        rows = self._table.rows
        places = self._search(search.casefold().split()) if search.strip() else np.arange(len(rows))
        shown = places[largest(rows["sums"][places, CODED_BYTES], TABLE_ROWS)]
        return {"series": list(map(self._row, shown.tolist())), "matches": len(places), "total": len(rows)}

    def _search(self, words: list[str]) -> Integers:
        keys = self._table.rows["key"]
        if words != self._words:
            self._words, self._found, self._searched = words, self._found[:0], -1
        start = int(np.searchsorted(keys, self._searched, "right"))
        if start < len(keys):
            matching = list(map(self._matches, self._table.entries[start:]))
            self._found, self._searched = np.append(self._found, keys[start:][matching]), int(keys[-1])
        places = np.flatnonzero(np.isin(keys, self._found))
        self._found = keys[places]
        return places

    def _matches(self, entry: Entry) -> bool:
        text = " ".join((entry.name, *entry.fields)).casefold()
        return all(word in text for word in self._words)

    def _row(self, place: int) -> View:
        entry, row = self._table.entries[place], self._table.rows[place]
        samples, raw_bytes, coded_bytes = row["sums"].tolist()
        return {
            "key": int(row["key"]),
            "name": readable(entry.name),
            "fields": [f"channel {field}" if entry.pcm else field for field in entry.fields[:SHOWN_FIELDS]],
            "pcm": bool(entry.pcm),
            "samples": samples,
            "bits_per_value": 8 * coded_bytes / samples if samples else None,
            "ratio": raw_bytes / coded_bytes if coded_bytes else None,
        }
