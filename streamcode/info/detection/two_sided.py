"""The best alarm with two cuts, as for a load that is high in both cold and heat, without trying every pair.

For given costs, the best interval is a maximum subarray, which one pass finds. Information is convex in hits
and false alarms, so its best rule is also the best for some costs: a corner of the ROC convex hull.
Corners are found by bisecting the hull's edges, and an edge is dropped if the point where its ends' tangents
meet tells no more than the best rule so far.
"""

from typing import NamedTuple

import numpy as np

from streamcode.info.measures import entropy_of_counts
from streamcode.inputs.arrays import Floats

_SIDES = ("outside", "between")


class Interval(NamedTuple):
    """An alarm "between" or "outside" the distinct scores from `start` up to, but without, `stop`."""

    direction: str
    start: int
    stop: int
    hits: float
    false_alarms: float


class Intervals:
    """Searches intervals of the distinct scores, which in rising order have these `events` and `others`."""

    def __init__(self, events: Floats, others: Floats) -> None:
        self.events, self.others = np.append(0, np.cumsum(events)), np.append(0, np.cumsum(others))
        self.totals = np.array([self.events[-1], self.others[-1]])

    def bits(self, hits: float, false_alarms: float) -> float:
        """What an alarm with this record tells of each outcome."""
        rang = np.clip([hits, false_alarms], 0, self.totals)
        left = sum(side.sum() * entropy_of_counts(side) for side in (rang, self.totals - rang) if side.any())
        return float(entropy_of_counts(self.totals) - left / self.totals.sum())

    def cheapest(self, miss: float, false_alarm: float, sides: tuple[str, ...] = _SIDES) -> Interval:
        """The rule of least loss, when a `miss` and a `false_alarm` cost so much."""
        saved, found = miss * self.events - false_alarm * self.others, []
        for side in sides:
            sums = saved if side == "between" else -saved
            stop = int((sums - np.minimum.accumulate(sums)).argmax())
            start = int(sums[: stop + 1].argmin())
            inside = np.array([each[stop] - each[start] for each in (self.events, self.others)])
            rang = inside if side == "between" else self.totals - inside
            found.append(Interval(side, start, stop, *rang.tolist()))
        return max(found, key=lambda each: miss * each.hits - false_alarm * each.false_alarms)

    def most_informative(self, least: float) -> Interval | None:
        """The rule with the most bits, if any has more than `least`."""
        best = None
        for side in _SIDES:
            # Each end of an edge is a point (hits, false alarms) and the outward normal of its tangent.
            edges = [(np.zeros(2), np.array([0.0, -1]), self.totals, np.array([1.0, 0]))]
            while edges:
                low, low_normal, high, high_normal = edges.pop()
                normals = np.stack([low_normal, high_normal])
                tip = np.linalg.lstsq(normals, np.array([low_normal @ low, high_normal @ high]))[0]
                if self.bits(*tip) <= least:
                    continue
                normal = (high - low)[::-1] * [1, -1] / np.hypot(*(high - low))
                rule = self.cheapest(normal[0], -normal[1], (side,))
                corner = np.array([rule.hits, rule.false_alarms])
                if normal @ (corner - low) > 1e-12 * self.totals.sum():
                    if (bits := self.bits(*corner)) > least:
                        best, least = rule, bits
                    edges += [(low, low_normal, corner, normal), (corner, normal, high, high_normal)]
        return best
