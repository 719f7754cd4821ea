"""Holds optional work to a share of a worker's time by a token bucket, and measures channels in turn."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamcode.service.metrics.traces import Trace, Traces

# A budget holds at most what it earns in this time. Less at full load, where a burst would cost throughput.
SAVED_SECONDS, HURRIED_SECONDS = 10.0, 1.5
LONGEST_PAUSE_SECONDS = 60.0
FEWEST_SAMPLES = 16
PAUSE_SECONDS = 1.0  # between two visits to a channel
LONGEST_TURN_SECONDS = 0.02  # the event loop also sends heartbeats and commits


class Budget:
    """Earns `share` of a CPU-second each second or, while `hurried`, each CPU-second that the process gets.

    Once spent, it pauses until it has earned for `rest` seconds, so that work can come in unbroken runs.
    """

    def __init__(self, share: float, rest: float = 0.0) -> None:
        self.hurried = False
        self._share, self._rest = share, rest
        self._saved = SAVED_SECONDS  # in seconds of earning
        self._clock, self._cpu = time.monotonic(), time.process_time()
        self._open = True

    def allows(self) -> bool:
        clock, cpu = time.monotonic(), time.process_time()
        if self.hurried:
            self._saved = min(self._saved + cpu - self._cpu, HURRIED_SECONDS)
        else:
            self._saved = min(self._saved + clock - self._clock, SAVED_SECONDS)
        self._clock, self._cpu = clock, cpu
        self._open = self._saved > (0 if self._open else self._rest)
        return self._open

    @contextmanager
    def spending(self) -> Iterator[None]:
        started = time.thread_time()
        try:
            yield
        finally:
            spent = time.thread_time() - started
            self._saved = max(self._saved - spent / self._share, -LONGEST_PAUSE_SECONDS)


class Sampler:
    """Calls `measure(trace, new)`, where `new` counts the samples since the trace's last visit."""

    def __init__(self, traces: Traces, budget: Budget, measure: Callable[[Trace, int], None]) -> None:
        self._traces, self.budget, self._measure = traces, budget, measure

    def take_turn(self) -> None:
        started, never = time.monotonic(), (-PAUSE_SECONDS, 0)
        waiting = sorted(self._traces.measured.items(), key=lambda each: each[1].visits.get(self, never))
        for channel, trace in waiting:
            now, (visited, counted) = time.monotonic(), trace.visits.get(self, never)
            too_long = now > started + LONGEST_TURN_SECONDS
            if now < visited + PAUSE_SECONDS or too_long or not self.budget.allows():
                return
            with self.budget.spending():
                self._traces.fill(channel, trace)
                new = trace.count - counted if len(trace.values) >= FEWEST_SAMPLES else 0
                trace.visits[self] = now, counted + new
                if new:
                    self._measure(trace, new)
