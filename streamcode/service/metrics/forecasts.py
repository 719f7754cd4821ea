"""Scores and alarms: those of live forecasting where it is on, and otherwise those of a sample."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from prometheus_client import Metric

from streamcode.forecast import fleet
from streamcode.forecast.anomalies import detector
from streamcode.forecast.anomalies.layout import BLOCK, LAGS
from streamcode.forecast.history import HISTORY
from streamcode.forecast.seasons import find_seasons
from streamcode.inputs.arrays import Floats
from streamcode.scoring.baselines import NAIVE, Evaluation
from streamcode.scoring.forecasts import Forecast
from streamcode.scoring.scoreboard import Scoreboard
from streamcode.service.live.alarms import DRIFT_BITS, Alarm, alarms_of, watch_drift
from streamcode.service.live.history import PRIOR_SAMPLES
from streamcode.service.live.messages import OURS
from streamcode.service.live.model.learner import PACE_SAMPLES, Learner
from streamcode.service.live.model.pace import Times
from streamcode.service.live.samples import LARGEST_SAMPLE
from streamcode.service.live.state import ONE_SAMPLE
from streamcode.service.live.tally import COUNTS, LiveTotals, Tally
from streamcode.service.metrics.families import counter, gauge
from streamcode.service.metrics.traces import Trace

SCORED_SAMPLES = 512  # at a visit
SAMPLE = -1  # a sample's totals are kept as those of a partition, with this number or a lower one
_SAMPLED = " Measured on a sample of the series, unless live forecasting is on."
_UNSCORED = ("invalid", "late", "unmatched", "revised", "dropped")
_LABELS = ["forecaster", "horizon"]


def without_huge(values: Floats) -> Floats:
    """Values whose squares would overflow count as gaps."""
    return np.where(np.abs(values) < LARGEST_SAMPLE, values, np.nan)


def one_step_forecasts(values: Floats, criterion: str = "information") -> tuple[Forecast, Floats, Floats]:
    """The forecast made just before each sample, with the sample's surprise and PIT."""
    return fleet.observe_forecasts(fleet.new_states(1, criterion), np.zeros(len(values), np.intp), values)


def calendar_forecasts(times: Times, values: Floats) -> tuple[Forecast, Floats]:
    """The forecast made just before each sample and its surprise, on the calendar of the `times`."""
    learner, ends = Learner.of(times, values)
    rows = learner.between(0, learner.end)
    if not np.diff(ends).all():  # samples that share a step must each have a forecast
        rows, ends = values, np.arange(1, len(values) + 1)
    periods = tuple(int(each) for each in learner.reviews[-1].pace.periods if each % 1 == 0)
    model = fleet.new_states(1, "information", find_seasons(rows[-HISTORY:], periods))
    forecast, surprise, _ = fleet.observe_forecasts(model, np.zeros(len(rows), np.intp), rows)
    return forecast[ends - 1], surprise[ends - 1]


def _watch(trace: Trace, values: Floats, new: int) -> list[Alarm]:
    """A break in a trace is no anomaly of the series, so none counts while the detector remembers one."""
    first = np.zeros(new, np.intp)
    recent = slice(-new - PACE_SAMPLES, None)
    _, ends = Learner.of(trace.times[recent], values[recent])
    found = detector.observe(trace.detector, first, values[-new:], np.diff(ends, prepend=0)[-new:])
    if trace.resumed:
        found.cause[: max(trace.resumed + LAGS * BLOCK - (trace.count - new), 0)] = 0
    return alarms_of(found, [trace.origin[1:]], first, trace.times[-new:], values[-new:])


class Forecasts:
    def __init__(self) -> None:
        self.totals = LiveTotals()
        self.live = False
        self._reasons = Counter(dict.fromkeys(detector.REASONS, 0))
        self._last: dict[int, Tally] = {}  # of every partition that was ever here
        self._board = Scoreboard(memory=1)  # the sample's forecasters are always scored together
        self._gained: dict[tuple[str, str], float] = defaultdict(float)
        self._lost: dict[tuple[str, str], float] = defaultdict(float)

    def add(self, partition: int, tally: Tally) -> None:
        if partition > SAMPLE and not self.live:
            self.live = True
            self.totals.partitions.clear()
            self._last.clear()
        if partition <= SAMPLE and self.live:  # another topic's sample has no place in the live ranking
            self.totals.counts.update(tally.counts)
            return
        self.totals.add(partition, tally)
        self._last[partition] = tally
        self._reasons.update(alarm.reason for alarm in tally.alarms)
        for totals in tally.added:
            bits = totals.sums.get("information", 0)
            self._gained[totals.forecaster, totals.horizon] += max(bits, 0)
            self._lost[totals.forecaster, totals.horizon] += max(-bits, 0)

    def measure(self, trace: Trace, new: int) -> Tally:
        """Watch the `new` samples of `trace`, and score three forecasters on the latest of them."""
        if new > len(trace.values):
            trace.resumed = trace.count - len(trace.values)
        values, new = without_huge(trace.values), min(new, len(trace.values))
        ours, _, pit = one_step_forecasts(values)
        scored = min(new, SCORED_SAMPLES)
        window = np.arange(len(values))[-scored - PRIOR_SAMPLES :]
        evaluation = replace(Evaluation.of(values[window]), latest=np.append(np.nan, values)[window])
        squared = one_step_forecasts(values, "squared-error")[0]
        forecasts = {OURS: ours[window], "squared error": squared[window], NAIVE: evaluation.naive()}
        added = [
            self._board.add(name, evaluation.score(forecast)[-scored:], ONE_SAMPLE)
            for name, forecast in forecasts.items()
        ]
        drift = watch_drift(trace.deciles, np.zeros(new, np.intp), pit[-new:])
        alarms = _watch(trace, values, new)
        counts = Counter(anomalies=len(alarms), drifts=int((drift >= DRIFT_BITS).sum()))
        self.add(SAMPLE, tally := Tally(counts, added, alarms=alarms, lifetime_board=self._board))
        return tally

    def board(self) -> Scoreboard:
        """The scores of this worker's partitions or, while it has none, of those that it had."""
        return sum(
            (each.lifetime_board for each in (self.totals.partitions or self._last).values()), Scoreboard()
        )

    def collect(self) -> Iterator[Metric]:
        counts = self.totals.counts
        for name in ("anomalies", "drifts"):
            yield counter(name, COUNTS[name] + _SAMPLED, counts[name])
        yield counter("alarms", "The anomalies, by their reason." + _SAMPLED, self._reasons, "reason")
        for name in ("published", "received", "claimed"):
            yield counter(f"forecasts_{name}", COUNTS[name], counts[name])
        yield counter("forecaster_evictions", COUNTS["evictions"], counts["evictions"])
        unscored = {reason: counts[reason] for reason in _UNSCORED}
        yield counter("forecasts_unscored", "Others' forecasts that were not scored.", unscored, "reason")
        yield from self._scores()
        if self.live:
            yield from self._gauges()

    def _scores(self) -> Iterator[Metric]:
        def scores(name: str, meaning: str, values: Mapping[Any, float], *more: str) -> Metric:
            return counter(name, meaning + _SAMPLED, values, *_LABELS, *more)

        entries = {(each.forecaster, each.horizon): each for each in self.totals.entries.values()}
        scored = {key: each.count for key, each in entries.items()}
        yield scores("forecasts_scored", "Forecasts scored against their outcome.", scored)
        # Information can be negative, and a counter must not fall.
        for name, bits, meaning in (
            ("gained", self._gained, "Bits saved over the prior, by batches that saved some."),
            ("lost", self._lost, "Bits lost against the prior, by batches that lost some."),
        ):
            yield scores(f"forecast_information_{name}", meaning, {k: round(bits[k], 3) for k in entries})
        crps = {key: each.sums["crps"] for key, each in entries.items() if "crps" in each.sums}
        yield scores("forecast_crps", "Sum of CRPS, in the series' own units.", crps)
        banded = {
            key: each.counts["covered_90"] for key, each in entries.items() if "covered_90" in each.sums
        }
        yield scores("forecast_intervals", "Scored forecasts that had intervals.", banded)
        covered = {
            (*key, band): entries[key].sums[f"covered_{band}"] for key in banded for band in ("50", "90")
        }
        meaning = "Outcomes inside a central interval, by its percentage."
        yield scores("forecasts_covered", meaning, covered, "interval")
        deciles = {
            (*key, str(decile)): round(share, 3)
            for key, each in entries.items()
            if any(each.pit)
            for decile, share in enumerate(each.pit, 1)
        }
        yield scores(
            "forecast_outcomes", "Outcomes in each tenth of the forecast, from 1 to 10.", deciles, "decile"
        )

    def _gauges(self) -> Iterator[Metric]:
        tallies = self.totals.partitions.values()
        yield gauge("forecasts_waiting", "Forecasts that await an outcome.", sum(t.waiting for t in tallies))
        yield gauge("forecast_channels", "Fields of series being forecast.", sum(t.series for t in tallies))
        since = ", over the whole life of this worker's partitions."
        entries, lifetime = self.totals.lifetime_board().totals(), self.totals.lifetime_counts()
        scored = {(each.forecaster, each.horizon): each.count for each in entries}
        yield gauge("lifetime_forecasts", "Forecasts scored" + since, scored, *_LABELS)
        bits = {(each.forecaster, each.horizon): each.sums.get("information", 0) for each in entries}
        yield gauge("lifetime_information", "Bits saved" + since, bits, *_LABELS)
        events = {name: lifetime[name] for name in COUNTS if name != "published"}  # those are not saved
        yield gauge("lifetime_events", "Forecasting's counts" + since, events, "event")
