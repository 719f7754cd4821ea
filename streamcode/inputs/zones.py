"""Columns of times together with their zone, so that both the instant and the local clock are known.

A zone is a table of offsets from UTC. It comes from the zone database if the zone has a name, and from the
rows themselves if, as in most text, each only states its offset.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Ticks = NDArray[np.int64]  # microseconds since 1970
MINUTE, HOUR, DAY = 60 * 10**6, 3600 * 10**6, 86400 * 10**6
_NAT = np.iinfo(np.int64).min


@dataclass(frozen=True, eq=False)
class Zone:
    """A zone's `rules`, or else the `offsets` that a file stated, each of which holds from one of `changes`.

    The last stated offset holds for the future.
    """

    rules: tzinfo | None = None
    changes: Ticks = field(default_factory=lambda: np.zeros(1, np.int64))
    offsets: Ticks = field(default_factory=lambda: np.zeros(1, np.int64))

    @classmethod
    def stated(cls, instants: Ticks, offsets: Ticks) -> Self:
        """The zone in which each instant has the offset that its row states."""
        if len(offsets) and (offsets == offsets[0]).all():
            return cls(offsets=offsets[:1].copy())
        order = np.argsort(instants, kind="stable")
        order = order[instants[order] != _NAT]
        firsts = order[np.diff(offsets[order], prepend=DAY) != 0]
        return cls(None, instants[firsts], offsets[firsts]) if len(firsts) else cls()

    @property
    def name(self) -> str | None:
        """Its name in an Arrow type, such as Europe/Berlin or +05:30. None if several offsets were stated."""
        if self.rules is not None:
            import pyarrow as pa

            return str(pa.lib.tzinfo_to_string(self.rules))
        if len(self.offsets) > 1:
            return None
        return _mark(int(self.offsets[0]) // MINUTE) if self.offsets[0] else "UTC"

    def offsets_at(self, instants: Ticks) -> Ticks:
        """How far the local clock is ahead of UTC at each instant. It is 0 at a missing one."""
        changes, offsets, known = self.changes, self.offsets, instants != _NAT
        if self.rules is not None and known.any():
            ends = np.array([instants[known].min(), instants[known].max()]).view("M8[us]")
            first, last = np.clip(ends.astype("M8[Y]").astype(int) + 1970, 2, 9997)
            years = range(first, last + 1)
            changes, offsets = np.array([each for year in years for each in _changes(self.rules, year)]).T
        return np.where(known, offsets[np.maximum(np.searchsorted(changes, instants, "right") - 1, 0)], 0)

    def instants_of(self, local: Ticks) -> Ticks:
        """The instants at which the clock shows these: the first of two, or just after a skipped hour."""
        before, after = (local - self.offsets_at(local + shift) for shift in (-DAY, DAY))
        only_after = (before + self.offsets_at(before) != local) & (after + self.offsets_at(after) == local)
        return np.where(only_after, after, before)


def _mark(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


@lru_cache(4096)
def _changes(rules: tzinfo, year: int) -> list[tuple[int, int]]:
    """A year's first instant, and each at which the clocks change, with the offset from then on."""

    def offset(minute: int) -> int:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)
        return (moment.astimezone(rules).utcoffset() or timedelta()) // timedelta(microseconds=1)

    start, week = int(np.datetime64(f"{year:04}", "m").astype(int)), 7 * 24 * 60
    found = [(start * MINUTE, offset(start))]
    for low in range(start, start + 53 * week, week):
        high = min(low + week, int(np.datetime64(f"{year + 1:04}", "m").astype(int)))
        if offset(high) != found[-1][1]:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == found[-1][1] else (low, middle)
            found.append((high * MINUTE, offset(high)))
    return found


@dataclass(frozen=True, eq=False)
class Times:
    """A column of times. Indexing takes rows, as in numpy.

    Attributes:
        instants: datetime64[us], in UTC if there is a zone and else as written. NaT is a missing time.
        zone: None if the times state none.
    """

    instants: NDArray[np.datetime64]
    zone: Zone | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "instants", np.asarray(self.instants, "M8[us]"))

    @classmethod
    def from_arrow(cls, column: Any) -> Self:
        """Read an Arrow array of timestamps or dates, with the zone of its type."""
        import pyarrow as pa

        name = getattr(column.type, "tz", None)
        counts = column.cast(pa.timestamp("us", name), safe=False).cast(pa.int64())
        counts = counts.combine_chunks() if isinstance(counts, pa.ChunkedArray) else counts
        ticks = np.frombuffer(counts.buffers()[1] or b"", np.int64, len(counts), 8 * counts.offset)
        if counts.null_count:
            ticks = np.where(np.from_dlpack(counts.is_null().cast(pa.uint8())), _NAT, ticks)
        return cls(ticks.view("M8[us]"), Zone(pa.lib.string_to_tzinfo(name)) if name else None)

    def __len__(self) -> int:
        return len(self.instants)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Times":
        return Times(self.instants[rows], self.zone)

    @property
    def local(self) -> NDArray[np.datetime64]:
        """What the local clock shows at each time."""
        if self.zone is None:
            return self.instants
        return np.asarray(self.instants + self.zone.offsets_at(self.instants.view(np.int64)).view("m8[us]"))

    def tolist(self) -> list[Any]:
        """Python's datetimes, with their offsets if there is a zone. A missing one is None."""
        if self.zone is None:
            return list(self.instants.tolist())
        return [datetime.fromisoformat(text) if text else None for text in self.text()]

    def text(self) -> list[str]:
        """ISO 8601, no finer than the times need, and with their offsets if they have a zone."""
        local = self.local
        known = local[~np.isnat(local)]
        units: tuple[Any, ...] = ("D", "s", "ms", "us")[self.zone is not None :]
        unit = next(unit for unit in units if (known.astype(f"M8[{unit}]") == known).all())
        texts = np.datetime_as_string(local, unit).tolist()
        if self.zone is not None:
            minutes = (self.zone.offsets_at(self.instants.view(np.int64)) // MINUTE).tolist()
            marks = {each: _mark(each) for each in set(minutes)}
            texts = [text + marks[offset] for text, offset in zip(texts, minutes, strict=True)]
        return ["" if text.startswith("NaT") else text.replace("T", " ") for text in texts]
