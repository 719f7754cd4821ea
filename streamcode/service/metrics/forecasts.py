"""Scores and alarms: those of live forecasting where it is on, and otherwise those of a sample."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from streamcode.forecast import fleet
from streamcode.inputs.arrays import Floats
from streamcode.scoring.distributions.base import Forecast
from streamcode.scoring.scoreboard import Scoreboard
from streamcode.scoring.scores import score
from streamcode.service.live.alarms import ANOMALY_BITS, DRIFT_BITS, watch_drift
from streamcode.service.live.messages import NAIVE, OURS
from streamcode.service.live.state import ONE_SAMPLE
from streamcode.service.live.tally import COUNTS, LiveTotals, Tally
from streamcode.service.metrics.traces import Trace

SCORED_SAMPLES = 512  # at a visit
PRIOR_SAMPLES = 256
SAMPLE = -1  # the sample's totals are kept as those of a partition
_SAMPLED = " Measured on a sample of the series, unless live forecasting is on."
_UNSCORED = ("invalid", "late", "unmatched", "revised", "dropped")
_LABELS = ["forecaster", "horizon"]


def ordinary(values: Floats) -> Floats:
    """Values whose squares would overflow count as gaps."""
    return np.where(np.abs(values) < 1e150, values, np.nan)


def foresee(values: Floats, criterion: str = "information") -> tuple[Forecast, Floats, Floats]:
    """The forecast made just before each sample, with the sample's surprise and PIT."""
    return fleet.observe_forecasts(fleet.new_states(1, criterion), np.zeros(len(values), np.intp), values)


class Forecasts:
    def __init__(self) -> None:
        self.totals = LiveTotals()
        self.live = False
        self._board = Scoreboard(memory=1)  # the sample's forecasters are always scored together
        self._gained: dict[tuple[str, str], float] = defaultdict(float)
        self._lost: dict[tuple[str, str], float] = defaultdict(float)

    def add(self, partition: int, tally: Tally) -> None:
        self.live |= partition != SAMPLE
        self.totals.add(partition, tally)
        for totals in tally.added:
            bits = totals.sums.get("information", 0)
            self._gained[totals.horizon, totals.forecaster] += max(bits, 0)
            self._lost[totals.horizon, totals.forecaster] += max(-bits, 0)

    def measure(self, trace: Trace, new: int) -> None:
        """Score both criteria and the naive forecast on a trace's latest samples."""
        values, new = ordinary(trace.values), min(new, len(trace.values))
        ours, surprise, pit = foresee(values)
        forecasts = {
            OURS: ours,
            "squared error": foresee(values, "squared-error")[0],
            NAIVE: Forecast.point(np.append(np.nan, values[:-1])),
        }
        scored = min(new, SCORED_SAMPLES)
        window = np.arange(len(values))[-scored - PRIOR_SAMPLES :]
        added = [
            self._board.add(name, score(forecast[window], values[window])[-scored:], ONE_SAMPLE)
            for name, forecast in forecasts.items()
        ]
        drift = watch_drift(trace.deciles, np.zeros(new, np.intp), pit[-new:])
        alarms = Counter(
            anomalies=int((surprise[-new:] >= ANOMALY_BITS).sum()), drifts=int((drift >= DRIFT_BITS).sum())
        )
        self.add(SAMPLE, Tally(alarms, added, lifetime_board=self._board))

    def collect(self) -> Iterator[Metric]:
        counts = self.totals.counts
        for name in ("anomalies", "drifts"):
            yield CounterMetricFamily(f"streamcode_{name}", COUNTS[name] + _SAMPLED, counts[name])
        for name in ("published", "received", "claimed"):
            yield CounterMetricFamily(f"streamcode_forecasts_{name}", COUNTS[name], counts[name])
        yield CounterMetricFamily("streamcode_forecaster_evictions", COUNTS["evictions"], counts["evictions"])
        unscored = CounterMetricFamily(
            "streamcode_forecasts_unscored", "Others' forecasts that were not scored.", labels=["reason"]
        )
        for reason in _UNSCORED:
            unscored.add_metric([reason], counts[reason])
        yield unscored
        yield from self._scores()
        if self.live:
            yield from self._gauges()

    def _scores(self) -> Iterator[Metric]:
        def family(name: str, meaning: str, *more: str) -> CounterMetricFamily:
            return CounterMetricFamily(f"streamcode_{name}", meaning + _SAMPLED, labels=[*_LABELS, *more])

        scored = family("forecasts_scored", "Forecasts scored against their outcome.")
        # Information can be negative, and a counter must not fall.
        gained = family(
            "forecast_information_gained", "Bits saved over the prior, by batches that saved some."
        )
        lost = family("forecast_information_lost", "Bits lost against the prior, by batches that lost some.")
        crps = family("forecast_crps", "Sum of CRPS, in the series' own units.")
        intervals = family("forecast_intervals", "Scored forecasts that had intervals.")
        covered = family(
            "forecasts_covered", "Outcomes inside a central interval, by its percentage.", "interval"
        )
        for entry, totals in self.totals.entries.items():
            labels = [totals.forecaster, totals.horizon]
            scored.add_metric(labels, totals.count)
            gained.add_metric(labels, round(self._gained[entry], 3))
            lost.add_metric(labels, round(self._lost[entry], 3))
            if "crps" in totals.sums:
                crps.add_metric(labels, totals.sums["crps"])
            if "covered_90" in totals.sums:
                intervals.add_metric(labels, totals.counts["covered_90"])
                for interval in ("50", "90"):
                    covered.add_metric([*labels, interval], totals.sums[f"covered_{interval}"])
        yield from (scored, gained, lost, crps, intervals, covered)

    def _gauges(self) -> Iterator[Metric]:
        tallies = self.totals.partitions.values()
        waiting, followed = sum(each.waiting for each in tallies), sum(each.series for each in tallies)
        yield GaugeMetricFamily("streamcode_forecasts_waiting", "Forecasts that await an outcome.", waiting)
        yield GaugeMetricFamily("streamcode_forecast_channels", "Fields of series being forecast.", followed)
        since = ", over the whole life of this worker's partitions."
        scored = GaugeMetricFamily(
            "streamcode_lifetime_forecasts", "Forecasts scored" + since, labels=_LABELS
        )
        bits = GaugeMetricFamily("streamcode_lifetime_information", "Bits saved" + since, labels=_LABELS)
        for totals in self.totals.lifetime_board().totals():
            scored.add_metric([totals.forecaster, totals.horizon], totals.count)
            bits.add_metric([totals.forecaster, totals.horizon], totals.sums.get("information", 0))
        events = GaugeMetricFamily(
            "streamcode_lifetime_events", "Forecasting's counts" + since, labels=["event"]
        )
        lifetime = self.totals.lifetime_counts()
        for name in COUNTS:
            if name != "published":  # the saved state does not count those
                events.add_metric([name], lifetime[name])
        yield from (scored, bits, events)
