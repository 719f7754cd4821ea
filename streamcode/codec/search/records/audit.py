"""Decides whether a stream's channels pay, by comparing their bits with the entropy of the plain steps.

Channels take most of the time and memory of both directions. Where steps are independent, as in random walks
and counters, they save nothing over the delta model. Such a stream goes without them, and tries them again
with exponential backoff. All fields go together, because a channel that saves nothing may be what predicts
the next one.

The entropy is only an estimate of the delta model's bits, and data change. So channels come back as soon as
records stop costing what they did in the trial. The constants are heuristics.
"""

import numpy as np

from streamcode.codec.records.segment import Segment
from streamcode.codec.records.tokens import Rows

_LEAST_SAVING = 0.03
_TALLY_SAMPLES, _TRIAL_SAMPLES = 4096, 16_384
_LEARNING_BITS = 2  # that a delta model spends on each step that it has not had before
_WARM_RECORDS = 96  # of each series, before its bits count
_FIRST_REST, _LONGEST_REST = 32, 256  # in trials
_CHECKS = 4  # of the cost without channels, in as many records as the trial took
_LEAST_COST, _MOST_COST = 0.9, 1.03  # over that of the trial


class Audit:
    """`follow` each stretch of records, and `channels` says whether the next should have any."""

    def __init__(self) -> None:
        self.channels = True
        self._paid, self._rest = True, _FIRST_REST
        self._tried = self._waiting = 0  # records in this trial, and until the next
        self._samples, self._margin = 0, 0.0  # in this trial, and the bits saved beyond the least
        self._length = 0  # of the last trial, in records
        self._warm = self._bits = 0  # records past their warm-up since the last check, and their bits
        self._usual = 0, 0  # the same for the last trial

    def prepare(self, segment: Segment) -> None:
        """Tell the coder whether to tally the steps of the next stretch."""
        segment.state["audits_after"] = _WARM_RECORDS * (self._waiting <= 0)

    def follow(self, segment: Segment, rows: Rows) -> None:
        """Take note of the `rows` that a `segment` has just coded."""
        bits = rows["bits"][max(_WARM_RECORDS * segment.sources - segment.records + len(rows), 0) :]
        self._warm, self._bits = self._warm + len(bits), self._bits + int(bits.sum(dtype=np.float64))
        if self._waiting <= 0:
            self._tried += len(rows)
            self._weigh(segment)
            return
        self._waiting -= len(rows)
        if self._waiting <= 0:
            self.channels, self._warm, self._bits = True, 0, 0
        elif not self.channels and _CHECKS * self._warm >= self._usual[0]:
            expected = self._usual[1] * self._warm / self._usual[0]
            if not _LEAST_COST * expected <= self._bits <= _MOST_COST * expected:
                self._settle(True)
            self._warm = self._bits = 0

    def _weigh(self, segment: Segment) -> None:
        """Add a segment's tally to the trial, which may outlast it, and end that if it is long enough."""
        steps = segment.state["steps"]
        if steps["samples"] < _TALLY_SAMPLES:
            return
        plain = _entropy(steps["counts"]) + int(steps["raw_bits"])
        self._samples += int(steps["samples"])
        self._margin += (1 - _LEAST_SAVING) * plain - float(steps["bits"])
        steps["counts"] = steps["samples"] = steps["raw_bits"] = steps["bits"] = 0
        if self._samples >= _TRIAL_SAMPLES and self._warm:
            self._length = max(min(self._tried, segment.records), self._warm)
            self._usual = self._warm, self._bits
            self._settle(self._margin > 0)
            self._tried = self._warm = self._bits = self._samples = self._margin = 0

    def _settle(self, pays: bool) -> None:
        self._rest = min(2 * self._rest, _LONGEST_REST) if pays == self._paid else _FIRST_REST
        self._waiting, self.channels, self._paid = self._rest * self._length, pays, pays


def _entropy(counts: np.ndarray) -> float:
    """The bits of all that is counted, if each row has a code of its own. Whole, so that CPUs agree."""
    rows, symbols = np.nonzero(counts)
    seen = counts[rows, symbols]
    return round(float(seen @ np.log2(counts.sum(1)[rows] / seen))) + _LEARNING_BITS * len(seen)
