"""What a reader of frames could not give: it is logged when met, and ends the run with an error."""

import logging
from dataclasses import dataclass, field

import numpy as np

from streamcode.errors import KafkaError, StreamError
from streamcode.service.frame_keys import Gap, NewGeneration

log = logging.getLogger("streamcode")


class IncompleteError(StreamError):
    """All that could be read has been given, and that is not all that was asked for."""


@dataclass
class Findings:
    """What was met in `source`, a topic or an archive. A `quiet` one logs nothing."""

    source: str
    quiet: bool = False
    frames: int = 0
    repeats: int = 0  # frames that came again
    skipped: int = 0  # records that are there, but whose keyframe is gone or damaged
    faults: int = 0
    erased: int = 0  # records that were taken out on purpose
    foreign: int = 0  # records that are not frames
    unknown: int = 0  # records whose series or time was needed, and cannot be known
    gaps: dict[tuple[int, Gap], int] = field(default_factory=dict)  # by partition, with their notes' offsets
    generations: dict[tuple[int, NewGeneration], int] = field(default_factory=dict)  # likewise
    told: list[str] = field(default_factory=list)  # the messages that were logged
    matched: bool = False
    example: tuple[str, int] | None = None  # a record's series and time, while none has matched
    unwanted: str | None = None  # a series that an index showed, so that its records were not read
    lost: dict[int, tuple[int, int]] = field(default_factory=dict)

    def tell(self, partition: int, offset: int, cause: object) -> None:
        self.told.append(f"{self.source}/{partition}, offset {offset}: {cause}")
        if not self.quiet:
            log.error("%s.", self.told[-1])

    def fault(self, partition: int, offset: int, cause: object) -> None:
        self.faults += 1
        self.tell(partition, offset, cause)

    def gap(self, partition: int, offset: int, gap: Gap) -> None:
        if (partition, gap) not in self.gaps:
            self.gaps[partition, gap] = offset
            self.tell(partition, offset, f"GAP: {gap}")

    def generation(self, partition: int, offset: int, note: NewGeneration) -> None:
        """Nothing can show that the log before it had been read to its end."""
        if (partition, note) not in self.generations:
            self.generations[partition, note] = offset
            self.tell(partition, offset, f"GAP of unknown size: {note}, and any later records are lost")

    def lost_before(self, partition: int, offset: int, count: int) -> None:
        """Take a keyframe's word that the gaps before its `offset` hold `count` offsets in all."""
        if count > self.lost.get(partition, (0, 0))[1]:
            self.lost[partition] = offset, count

    @property
    def unlisted(self) -> int:
        """The offsets in gaps whose notes were not met, since retention has taken them."""
        total = 0
        for partition, (end, count) in self.lost.items():
            listed = (gap.size for (number, gap), at in self.gaps.items() if number == partition and at < end)
            total += max(0, count - sum(listed))
        return total

    @property
    def damaged(self) -> bool:
        """Whether frames could not be decoded."""
        return bool(self.faults or self.foreign or self.skipped)

    def problems(self) -> list[str]:
        """Each kind of thing that makes the answer incomplete, in words."""
        lost = sum(gap.size for _, gap in self.gaps)
        counted = {
            f"offset(s) were lost in {len(self.gaps):,} gap(s)": lost,
            "offset(s) were lost in gaps whose notes have expired": self.unlisted,
            "time(s) a partition of the input was replaced, with whatever it held unread": len(
                self.generations
            ),
            "place(s) could not be decoded, or are gone": self.faults + self.foreign,
            "record(s) cannot be read without their keyframe": self.skipped,
            "record(s) have a series or a time that cannot be known": self.unknown,
        }
        return [f"{count:,} {words}" for words, count in counted.items() if count]

    def require_frames(self) -> None:
        if self.foreign and not (self.frames or self.skipped):
            raise KafkaError(
                f"topic {self.source!r} holds no frames; name the --output of `streamcode serve`"
            )

    def conclude(self) -> None:
        """Say what was passed over, and raise if the answer is incomplete."""
        self.require_frames()
        if self.example and not self.matched:
            name, time = self.example
            when = np.datetime_as_string(np.datetime64(time, "ns"), "s", "UTC")
            log.warning("No record matches. One that does not has the series %r and the time %s.", name, when)
        elif self.unwanted is not None and not self.matched:
            log.warning("No record matches. One that does not has the series %r.", self.unwanted)
        if self.erased:
            log.info(
                "%d record(s) have been erased from this archive; `verify` lists the erasures.", self.erased
            )
        if self.repeats:
            log.info("Passed over %d repeated frame(s).", self.repeats)
        if problems := self.problems():
            raise IncompleteError(f"in {self.source!r}, {'; '.join(problems)}")
