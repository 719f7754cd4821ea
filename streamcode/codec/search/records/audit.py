"""Decides whether a stream's channels pay, by comparing their bits with the entropy of the plain steps.

Channels take most of the time and memory of both directions. Where steps are independent, as in random walks
and counters, they save nothing over the delta model. Such a stream goes without them, and tries them again
with exponential backoff. All fields go together, because a channel that saves nothing may be what predicts
the next one. The constants are heuristics.
"""

import numpy as np

from streamcode.codec.records.segment import Segment

_LEAST_SAVING = 0.03
_LEAST_SAMPLES = 4096
_LEARNING_BITS = 2  # that a delta model spends on each step that it has not had before
_WARM_RECORDS = 96  # of each series, before its channels are judged
_FIRST_REST, _LONGEST_REST = 32, 256  # in trials


class Audit:
    """`follow` each stretch of records, and `channels` says whether the next should have any."""

    def __init__(self) -> None:
        self.channels = True
        self._paid, self._rest = True, _FIRST_REST
        self._tried = self._waiting = 0  # records in this trial, and until the next

    def prepare(self, segment: Segment) -> None:
        """Tell the coder whether to tally the steps of the next stretch."""
        segment.state["audits_after"] = _WARM_RECORDS * (self._waiting <= 0)

    def follow(self, segment: Segment, records: int) -> None:
        if self._waiting > 0:
            self._waiting -= records
            self.channels |= self._waiting <= 0
            return
        self._tried += records
        steps = segment.state["steps"]
        if steps["samples"] >= _LEAST_SAMPLES:
            pays = bool(steps["bits"] < (1 - _LEAST_SAVING) * (_entropy(steps["counts"]) + steps["raw_bits"]))
            self._rest = min(2 * self._rest, _LONGEST_REST) if pays == self._paid else _FIRST_REST
            self._waiting, self._tried = self._rest * min(self._tried, segment.records), 0
            self.channels = self._paid = pays
            steps["counts"] = steps["samples"] = steps["raw_bits"] = steps["bits"] = 0


def _entropy(counts: np.ndarray) -> float:
    """The bits of all that is counted, if each row has a code of its own. Whole, so that CPUs agree."""
    rows, symbols = np.nonzero(counts)
    seen = counts[rows, symbols]
    return round(float(seen @ np.log2(counts.sum(1)[rows] / seen))) + _LEARNING_BITS * len(seen)
