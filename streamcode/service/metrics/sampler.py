"""Takes the measured channels in turn, as often as a budget allows."""

import time
from collections.abc import Callable

from streamcode.service.metrics.budget import Budget
from streamcode.service.metrics.traces import Trace, Traces

FEWEST_SAMPLES = 16
PAUSE_SECONDS = 1.0  # between two visits to a channel
LONGEST_TURN_SECONDS = 0.02  # the event loop also sends heartbeats and commits


class Sampler:
    """Calls `measure(trace, new)`, where `new` counts the samples since the trace's last visit."""

    def __init__(self, traces: Traces, budget: Budget, measure: Callable[[Trace, int], None]) -> None:
        self._traces, self.budget, self._measure = traces, budget, measure

    def take_turn(self) -> None:
        started, never = time.monotonic(), (-PAUSE_SECONDS, 0)
        waiting = sorted(self._traces.measured.items(), key=lambda each: each[1].visits.get(self, never))
        for channel, trace in waiting:
            now, (visited, counted) = time.monotonic(), trace.visits.get(self, never)
            if (
                now < visited + PAUSE_SECONDS
                or now > started + LONGEST_TURN_SECONDS
                or not self.budget.allows()
            ):
                return
            with self.budget.spending():
                self._traces.fill(channel, trace)
                new = trace.count - counted if len(trace.values) >= FEWEST_SAMPLES else 0
                trace.visits[self] = now, counted + new
                if new:
                    self._measure(trace, new)
