"""Estimates when the oldest uncommitted record of a partition arrived, for the lag in seconds.

Its timestamp says so, unless the producer gave it an old one, as a backfill does. But a record cannot have
arrived before the log was last seen to end short of it, so the later of the two times counts.
"""

from collections import deque

_MOST_SIGHTINGS = 256


class Arrivals:
    """All times are seconds since the epoch."""

    def __init__(self) -> None:
        self._sightings: deque[tuple[int, float]] = deque()  # each end of the log, and when it was last seen
        self._stamp: float | None = None  # of the oldest record that waits, or else of the last one read
        self._waits = False

    def saw_end(self, end: int, now: float) -> None:
        if self._sightings and self._sightings[-1][0] == end:
            self._sightings.pop()
        elif len(self._sightings) >= _MOST_SIGHTINGS:
            self._sightings = deque(list(self._sightings)[::2])
        self._sightings.append((end, now))

    def read(self, timestamp: float) -> None:
        """Records were read, of which the first has this `timestamp`."""
        if not self._waits:
            self._stamp, self._waits = timestamp, True

    def committed(self) -> None:
        """All that was read has been committed."""
        self._waits = False

    def of(self, offset: int, now: float) -> float:
        """When the record at `offset` arrived, which is the first that is not committed."""
        while len(self._sightings) > 1 and self._sightings[1][0] <= offset:
            self._sightings.popleft()
        bounds = [self._stamp] if self._stamp is not None and self._stamp >= 0 else []
        if self._sightings and self._sightings[0][0] <= offset:
            bounds.append(self._sightings[0][1])
        # It was there at the first sighting beyond it, whatever its timestamp says.
        latest = next((seen for end, seen in self._sightings if end > offset), now)
        return min(max(bounds, default=latest), latest)
