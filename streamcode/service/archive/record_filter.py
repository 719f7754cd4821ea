"""Selects decoded records by series, event time, partition and offset."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from streamcode.errors import DataError, OptionError
from streamcode.inputs.times import MILLISECOND, parse_time
from streamcode.service.archive.decoding import Restored
from streamcode.service.archive.findings import Findings
from streamcode.service.archive.readings import NO_SERIES, NO_TIME, Mask, Readings

Milliseconds = int | Fraction


def moment(name: str, given: object) -> Milliseconds | None:
    """Read the time `given` for the option `name`: text, an epoch, or one of Python's or numpy's."""
    if given is None:
        return None
    try:
        nanoseconds = parse_time(str(given), small_epochs=False)
    except DataError as error:
        raise OptionError(f"{name}: {error}") from None
    return Fraction(nanoseconds, MILLISECOND) if nanoseconds % MILLISECOND else nanoseconds // MILLISECOND


@dataclass(frozen=True)
class RecordFilter:
    """What is wanted. Each range takes in its start, and leaves out its end.

    Attributes:
        series: Names, in which `*` matches anything.
        since, until: Event times, in ms.
        partitions: Their numbers.
        since_offset, until_offset: Offsets in the input.
    """

    series: tuple[str, ...] = ()
    since: Milliseconds | None = None
    until: Milliseconds | None = None
    partitions: tuple[int, ...] = ()
    since_offset: int | None = None
    until_offset: int | None = None

    def __post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise OptionError("--since must come before --until")
        if self.until_offset is not None and (self.since_offset or 0) >= self.until_offset:
            raise OptionError("--since-offset must come before --until-offset")

    @property
    def by_time(self) -> bool:
        return (self.since, self.until) != (None, None)

    @property
    def by_offset(self) -> bool:
        return (self.since_offset, self.until_offset) != (None, None)

    def may_hold(self, times: tuple[int, int] | None, offsets: tuple[int, int] | None) -> bool:
        """Whether records from the first to the last of these `times`, in ms, and `offsets` may pass."""
        since = None if self.since is None else math.floor(self.since)
        return _overlaps(times, since, self.until) and _overlaps(
            offsets, self.since_offset, self.until_offset
        )

    def takes_all(self, times: tuple[int, int] | None) -> bool:
        """Whether every reading passes, in records from the first to the last of these `times`, in ms."""
        if self.series or self.by_offset or times is None:
            return not (self.series or self.by_offset or self.by_time)
        return (self.since is None or self.since <= times[0]) and (
            self.until is None or times[1] + 1 <= self.until
        )

    def matches(self, name: str) -> bool:
        """Whether the series of this `name` is wanted."""
        return not self.series or bool(self._pattern.fullmatch(name))

    def names(self, readings: Readings) -> Mask:
        """Which of the `readings` are of a wanted series."""
        return np.array(list(map(self.matches, readings.names)), bool)[readings.series]

    def times(self, readings: Readings) -> Mask:
        """Which of the `readings` are of a wanted time."""
        bounds = (None if each is None else int(each * MILLISECOND) for each in (self.since, self.until))
        return _within(readings.time, *bounds)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        def spell(first: str, *rest: str) -> str:
            # Each part but the last takes its first place for good, so that many stars cannot be slow.
            return first + "".join(f"(?>.*?{part})" for part in rest[:-1]) + (f".*{rest[-1]}" if rest else "")

        return re.compile(
            "|".join(spell(*map(re.escape, name.split("*"))) for name in self.series), re.DOTALL
        )


def _overlaps(span: tuple[int, int] | None, start: Milliseconds | None, end: Milliseconds | None) -> bool:
    return span is None or ((start is None or span[1] >= start) and (end is None or span[0] < end))


def _within(numbers: np.ndarray, start: int | None, end: int | None) -> Mask:
    inside = np.ones(len(numbers), bool) if start is None else numbers >= start
    return inside if end is None else inside & (numbers < end)


@dataclass(frozen=True)
class Selection:
    """Applies a filter, and tells `findings` of the records that it cannot judge.

    A `tabular` reader shows every record's series and time, and so needs them without any filter.
    """

    wanted: RecordFilter
    findings: Findings
    tabular: bool = False

    def narrow(self, part: Restored) -> None:
        """Leave chosen only the records of `part` that have a reading that passes."""
        wanted, found = self.wanted, self.findings
        if wanted.by_offset:
            part.chosen &= _within(part.report.batch.offsets, wanted.since_offset, wanted.until_offset)
        if not (wanted.series or wanted.by_time or self.tabular) or not part.chosen.any():
            return
        readings = part.readings
        named, timely = wanted.names(readings), wanted.times(readings)
        if readings.doubts.any():
            unnamed, undated = readings.doubts & NO_SERIES > 0, readings.doubts & NO_TIME > 0
            matters = unnamed & bool(wanted.series or self.tabular) | undated & (
                wanted.by_time or self.tabular
            )
            matters &= (named | unnamed) & (timely | undated) & part.chosen[readings.record]
            found.unknown += len(np.unique(readings.record[matters]))
        if wanted.series or wanted.by_time:
            part.wanted = named & timely
            part.chosen &= np.bincount(readings.record[part.wanted], minlength=len(part.chosen)) > 0
        found.matched |= bool(part.chosen.any())
        if not found.matched:
            found.example = readings.names[readings.series[-1]], int(readings.time[-1])
