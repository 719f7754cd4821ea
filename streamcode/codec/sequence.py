"""Follows a stream of frames, and tells damage, loss, repeats and a diverged model apart."""

from typing import NamedTuple

from streamcode.codec.frames import SEQUENCES, End, Frame, Key, salt
from streamcode.errors import DamagedError, SequenceError, StreamError, TruncatedError


class Admitted(NamedTuple):
    """A frame whose bytes are intact and in their place."""

    rows: int
    first_row: int
    values: int  # what the digest of its decoded values must end in
    gap: SequenceError | None  # rows were lost just before this keyframe, and nothing has said so yet

    def verify(self, values: int) -> None:
        if values & 0xFFFF != self.values:
            message = "a frame is damaged, or its model has diverged from the encoder's"
            raise DamagedError(message, self.first_row)


class Sequence:
    """Where a decoder stands in a stream.

    `admit` each frame before decoding it. One that it refuses changes nothing, so the right frame may
    still follow. If an admitted frame then fails to decode or to verify, call `fail`.
    """

    def __init__(self) -> None:
        self.key: Key | None = None
        self.row = 0  # the next row that is due
        self.gaps: list[range] = []  # the latest runs of rows that were never decoded
        self.ended = False
        self._key_check = self._index = self._rows = 0
        self.reported = False  # whether an error has already told of the rows now going missing
        self._usable = False

    def admit(self, frame: Frame) -> Admitted:
        if frame.key:
            if frame.residue >> 16:
                raise self.damage("a keyframe is damaged")
            gap = self._arrive(frame.key.stream, frame.key.row)
            self.key, self._key_check, self._index = frame.key, frame.check, 0
            values = frame.residue
        else:
            gap, values = None, frame.residue ^ salt(self._key_check, self._index + 1)
            if values >> 16 or frame.sequence != (self._index + 1) % SEQUENCES or not self._usable:
                raise self._refusal(frame)
            self._index += 1
        if frame.rows is not None:
            self._rows = frame.rows
        self.row += self._rows
        self._usable, self.reported, self.ended = True, False, False
        return Admitted(self._rows, self.row - self._rows, values, gap)

    def fail(self, admitted: Admitted) -> None:
        """Wait for a keyframe, since the model no longer matches the encoder's."""
        self.row, self._usable, self.reported = admitted.first_row, False, True

    def end(self, marker: End) -> None:
        if marker.residue:
            raise DamagedError("the end marker is damaged")
        if not self.key or marker.stream != self.key.stream:
            raise SequenceError("an end marker came without the frames of its stream")
        gap = self._arrive(marker.stream, marker.row)
        self.ended, self._usable = True, False
        if gap:
            raise gap

    def damage(self, message: str) -> DamagedError:
        self.reported = True
        return DamagedError(message, self.row if self.key else None)

    def located(self, error: StreamError) -> StreamError:
        """Add the missing rows to an error that arose in parsing."""
        self.reported = True
        return type(error)(str(error), self.row if self.key and not self.ended else None)

    def cut(self) -> StreamError:
        """The error for bytes that run out between frames, with no end marker."""
        return self.located(TruncatedError("the stream is cut short: it has no end marker"))

    def require_continuation(self, key: Key) -> None:
        """In a whole file, each stream starts at row 0 and ends before another starts."""
        if self.key and not self.ended:
            if key.stream != self.key.stream:
                raise self.cut()
        elif key.row:
            raise SequenceError("the first frames are lost or out of order", 0, key.row)

    def _arrive(self, stream: int, row: int) -> SequenceError | None:
        """Move to a row that a keyframe or end marker names."""
        gap = None
        if self.key:
            # Equal files have equal ids, and may stand end to end.
            due = self.row if stream == self.key.stream and (row or not self.ended) else 0
            if row < due:
                raise SequenceError(f"the keyframe at row {row} is repeated or late; row {due} is due")
            if row > due:
                self.gaps = [*self.gaps[-999:], range(due, row)]
                gap = None if self.reported else SequenceError("frames were lost", due, row)
        self.row = row
        return gap

    def _refusal(self, frame: Frame) -> DamagedError | SequenceError:
        if not self.key or self.ended:
            return SequenceError("a frame came before any keyframe, or this is not streamcode data")
        if not self._usable:
            return SequenceError("waiting for a keyframe", self.row)
        due = self._index + 1
        nearest = due + (frame.sequence - due) % SEQUENCES
        for index in range(nearest - SEQUENCES, nearest + 3 * SEQUENCES, SEQUENCES):
            if not (frame.residue ^ salt(self._key_check, index)) >> 16:
                if index < due:
                    return SequenceError(f"a frame is repeated; row {self.row} is due")
                self.reported = True
                return SequenceError(f"{index - due} frame(s) lost or out of order", self.row)
        if self.reported:
            return SequenceError("waiting for a keyframe", self.row)
        return self.damage("a frame is damaged, or belongs to another keyframe or stream")
