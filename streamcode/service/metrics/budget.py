"""Holds optional work to a share of the clock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

# A budget holds at most what it earns in this time. Less at full load, where a burst would cost throughput.
SAVED_SECONDS, HURRIED_SECONDS = 10.0, 1.5
LONGEST_PAUSE_SECONDS = 30.0


class Budget:
    """Earns `share` of a second each second.

    Once spent, it pauses until it has earned for `rest` seconds, so that work can come in unbroken runs.
    """

    def __init__(self, share: float, rest: float = 0.0) -> None:
        self.hurried = False
        self._share, self._rest = share, rest
        self._saved, self._counted = SAVED_SECONDS, time.perf_counter()  # in seconds of earning
        self._open = True

    def allows(self) -> bool:
        now = time.perf_counter()
        self._saved = min(
            self._saved + now - self._counted, HURRIED_SECONDS if self.hurried else SAVED_SECONDS
        )
        self._counted = now
        self._open = self._saved > (0 if self._open else self._rest)
        return self._open

    @contextmanager
    def spending(self) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            # The clock also runs while the process is stopped, which must not buy hours of silence.
            spent = time.perf_counter() - started
            self._saved = max(self._saved - spent / self._share, -LONGEST_PAUSE_SECONDS)
