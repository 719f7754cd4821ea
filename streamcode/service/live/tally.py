"""What live forecasts tell the metrics."""

from collections import Counter
from dataclasses import dataclass, field

from streamcode.scoring.scoreboard import Scoreboard
from streamcode.scoring.totals import Totals, add_into
from streamcode.service.live.alarms import Alarm

COUNTS = {
    "published": "Our forecasts published.",
    "received": "Messages read from the forecast topic.",
    "invalid": "Messages that were no valid forecast.",
    "claimed": "Valid forecasts of a series that has been seen.",
    "scored": "Others' forecasts scored against their outcome.",
    "late": "Forecasts issued or recorded after their outcome.",
    "unmatched": "Forecasts for which no outcome came.",
    "revised": "Forecasts replaced by a later one of the same forecaster, outcome and horizon.",
    "dropped": "Forecasts given up to stay within the limits on memory.",
    "anomalies": "Alarms of the anomaly detector, one for each event.",
    "drifts": "Stretches of 200 samples on which our model was miscalibrated.",
    "evictions": "Fields of series whose forecaster was dropped, to start afresh if they come back.",
}


@dataclass
class Tally:
    """What one step added, and its partition's totals since the first step of any worker."""

    counts: Counter[str] = field(default_factory=Counter)
    added: list[Totals] = field(default_factory=list)
    alarms: list[Alarm] = field(default_factory=list)
    lifetime_counts: Counter[str] = field(default_factory=Counter)
    lifetime_board: Scoreboard = field(default_factory=Scoreboard)
    waiting: int = 0
    series: int = 0


class LiveTotals:
    """A worker's view. `counts` and `entries` only grow, from 0 at its start, as Prometheus's counters do.

    The lifetime totals are those of the partitions that it owns now, and survive restarts and rebalances.
    """

    def __init__(self) -> None:
        self.counts = Counter(dict.fromkeys(COUNTS, 0))
        self.entries: dict[tuple[str, str], Totals] = {}  # by horizon, then forecaster
        self.partitions: dict[int, Tally] = {}

    def add(self, partition: int, tally: Tally) -> None:
        self.counts.update(tally.counts)
        for totals in tally.added:
            add_into(self.entries, (totals.horizon, totals.forecaster), totals)
        self.partitions[partition] = tally

    def release(self, partition: int) -> None:
        self.partitions.pop(partition, None)

    def lifetime_counts(self) -> Counter[str]:
        return sum((tally.lifetime_counts for tally in self.partitions.values()), Counter())

    def lifetime_board(self) -> Scoreboard:
        return sum((tally.lifetime_board for tally in self.partitions.values()), Scoreboard())
