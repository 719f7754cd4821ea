"""What the page is told of the whole worker, as plain data."""

import time
from typing import Any

from streamcode.forecast.anomalies.detector import REASONS
from streamcode.scoring.scoreboard import Scoreboard
from streamcode.service.metrics import Monitor
from streamcode.service.metrics.alarm_log import Logged
from streamcode.service.metrics.counts import Counts
from streamcode.service.metrics.series import readable

View = dict[str, Any]
HISTORY_POINTS = 150


def summary(monitor: Monitor) -> View:
    """The savings, rates and ranking that `monitor` has seen."""
    savings, counts = monitor.savings(), monitor.forecasts.totals.counts
    status, entries = monitor.status, monitor.series.entries
    ended = bool(status.ended) and status.ended >= status.lag.keys()
    points = [point for point in monitor.history.points if point.recent.zstd_bytes]
    points = points[:: -1 - len(points) // HISTORY_POINTS][::-1]
    return {
        "source": readable(status.source),
        "problem": status.problem and readable(status.problem),
        "ended": ended,
        "topics": [_topic(each) for _, each in sorted(monitor.topics.items())],
        "savings": savings._asdict() | {"over_zstd": savings.over_zstd},
        "history": {
            "times": [round(1000 * point.time) for point in points],
            "over_zstd": [point.recent.over_zstd for point in points],
            "over_raw": [point.recent.over_raw for point in points],
        },
        "bits_per_value": monitor.code_lengths.bits_per_value(),
        "totals": monitor.totals | {name: counts[name] for name in ("anomalies", "drifts")},
        "samples_per_second": 0 if ended else monitor.history.samples_per_second(time.time()),
        "live_series": sum(monitor.live_series.values()),
        "lag": sum(status.lag.values()),
        "latency": monitor.latency,
        "forecasters": _standings(monitor.forecasts.board()),
        "ranking_is_old": bool(monitor.forecasts.live and not monitor.forecasts.totals.partitions),
        "alarms": [_alarm(monitor, each) for each in monitor.alarms.listed],
        "only_sound": bool(entries) and all(entry.pcm for entry in entries),
        "sampled": not monitor.forecasts.live,
        "alarms_sampled": not all(each.forecasts.live for each in monitor.topics.values() or [monitor]),
    }


def _topic(counts: Counts) -> View:
    status = counts.status
    return {
        "source": readable(status.source),
        "problem": status.problem and readable(status.problem),
        "totals": counts.totals,
        "over_zstd": counts.savings().over_zstd,
        "lag": sum(status.lag.values()),
        "lag_seconds": max(status.lag_seconds(time.time()).values(), default=0),
    }


def _alarm(monitor: Monitor, logged: Logged) -> View:
    alarm, (topic, partition) = logged.alarm, monitor.origin(logged.partition)
    return {
        "topic": topic,
        "partition": partition,
        "series": alarm.series,
        "field": alarm.field,
        "alarm": str(alarm.time),  # as text, since JavaScript would round it
        "time": alarm.time // 10**6,
        "bits": alarm.bits,
        "why": REASONS[alarm.reason],
    }


def _standings(board: Scoreboard) -> list[View]:
    return [
        {
            "rank": standing.rank,
            "name": standing.forecaster,
            "horizon": standing.horizon,
            "scored": standing.count,
            "information": float(standing.score),
            "skill": standing.skill,
            "significant": bool(standing.significant),
            "held_by": standing.held_by,
            "note": standing.note,
            "covered_50": mean.get("covered_50"),
            "covered_90": mean.get("covered_90"),
            "deciles": mean.get("pit"),
        }
        for standing in board.ranking()
        for mean in [board.entries[standing.horizon, standing.forecaster].summary()]
    ]
