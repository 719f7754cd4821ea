"""Holds optional work to a share of the clock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

SAVED_SECONDS = 6.0  # a budget holds at most what it earns in this time
LONGEST_PAUSE_SECONDS = 30.0


class Budget:
    """Earns `share` of a second each second.

    Once spent, it pauses until it is `refill` full again, so that work can come in unbroken runs.
    """

    def __init__(self, share: float, refill: float = 0.0) -> None:
        self._share, self._most = share, share * SAVED_SECONDS
        self._resume_at = refill * self._most
        self._balance, self._counted = self._most, time.perf_counter()
        self._open = True

    def allows(self) -> bool:
        now = time.perf_counter()
        self._balance = min(self._balance + (now - self._counted) * self._share, self._most)
        self._counted = now
        self._open = self._balance > (0 if self._open else self._resume_at)
        return self._open

    @contextmanager
    def spending(self) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            # The clock also runs while the process is stopped, which must not buy hours of silence.
            spent = time.perf_counter() - started
            self._balance = max(self._balance - spent, -self._share * LONGEST_PAUSE_SECONDS)
