"""Cuts a byte stream into frames, and finds the next keyframe after damage."""

import re
from itertools import islice

from streamcode.codec.frames import END, SYNC, End, Frame, measure, parse
from streamcode.codec.wire import Bytes
from streamcode.errors import DamagedError, TruncatedError

_SIGNATURE_BYTES = 8  # a keyframe's sync bytes, version, kind and stream id
_REREADS = 8  # how often, on average, a search may read a byte for the sake of false marks


class Splitter:
    """`feed` it bytes, and `take` frames until it gives None.

    It may join in mid-stream: it then passes over the bytes before the first intact keyframe. Each
    false mark among them may claim, and so cost, the rest of the buffer. Once they have used up an allowance,
    a frame must end before a few more marks have come, which keeps the search linear.
    """

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._signature = b""
        self._searching = True
        self._searched = self._last_size = 0
        self._allowance = self._read = 0  # bytes: that false marks may yet cost, and that the last frame did
        self.skipped = 0  # bytes passed over in search of a keyframe

    @property
    def waiting(self) -> int:
        """The number of bytes that are not yet part of a whole frame."""
        return len(self._buffer) - self._last_size

    def feed(self, data: Bytes) -> None:
        self._buffer += data
        self._allowance += _REREADS * len(data)

    def take(self, final: bool = False) -> Frame | End | None:
        """Return the next whole frame. `final` says that no more bytes will come."""
        self._drop(self._last_size)
        while self._buffer and (not self._searching or self._seek()):
            try:
                frame = self._parse(final)
                if frame and self._searching and frame.residue >> 16:
                    raise DamagedError("a keyframe is damaged")
            except (DamagedError, TruncatedError):
                searching = self._searching and self.skipped > 0
                self.reject()
                if searching:
                    continue
                raise
            if frame:
                self._searching, self._last_size = False, frame.size
                if isinstance(frame, Frame) and frame.key and not frame.residue >> 16:
                    self._signature = bytes(self._buffer[:_SIGNATURE_BYTES])
            return frame
        return None

    def reject(self, damaged: bool = True) -> None:
        """If the frame just taken is damaged, its length may be wrong too: search on from inside it."""
        if damaged:
            self._allowance -= self._read
            self._skip(1)
            self._searching = True

    def _parse(self, final: bool) -> Frame | End | None:
        self._read = 0
        if self._searching and self._allowance < 0:
            marks = [mark.start() for mark in islice(self._marks().finditer(self._buffer), _REREADS + 1)]
            if len(marks) > _REREADS and not measure(self._buffer[: marks[-1]]):
                raise DamagedError("a frame is damaged: its length runs into later keyframes")
        self._read = len(self._buffer)
        if size := measure(self._buffer):
            self._read = size
            return parse(self._buffer[:size])
        # A damaged length must not stall a live stream: a later keyframe shows it up.
        signature = self._signature or self._buffer[:_SIGNATURE_BYTES]
        if self._buffer.find(signature, max(self._searched, 1)) >= 0 and len(signature) == _SIGNATURE_BYTES:
            raise DamagedError("a frame is damaged: its length runs into the next keyframe")
        if final:
            raise TruncatedError("the stream ends inside a frame")
        self._searched = len(self._buffer) - _SIGNATURE_BYTES
        return None

    def _seek(self) -> bool:
        found = self._marks().search(self._buffer)
        self._skip(found.start() if found else max(len(self._buffer) - 4, 0))
        return bool(found)

    def _marks(self) -> re.Pattern[bytes]:
        """What a keyframe, or this stream's end marker, starts with."""
        marks = [SYNC, bytes((END,)) + self._signature[-4:]] if self._signature else [SYNC]
        return re.compile(b"|".join(map(re.escape, marks)))

    def _skip(self, count: int) -> None:
        self._drop(count)
        self.skipped += count

    def _drop(self, count: int) -> None:
        self._last_size = 0
        if count:
            del self._buffer[:count]
            self._searched = 0
