"""Where a frame's records lie in their partition and in time, which can be read without decoding it."""

from typing import NamedTuple, Self

from streamcode.codec.frames import Frame, Payload, parse
from streamcode.codec.records.batch import Integers
from streamcode.codec.records.settings import Settings
from streamcode.codec.wire import Bytes, Cursor, varint
from streamcode.errors import StreamError

MAX_SPAN_BYTES = 56
LAST_PIECE, EARLIER_PIECE = 0xA0, 0xA1  # the first byte of every payload
EVICTING = 2  # added to it in a keyframe that came because a limit was reached
_WORD = (1 << 64) - 1


class Span(NamedTuple):
    """Times are event times in milliseconds.

    Records that are coded together but overflow one frame are cut into pieces. All have the same offsets
    and times, but only the last is `complete` and has `records`.
    """

    partition: int
    records: int
    first_offset: int
    last_offset: int
    earliest: int
    latest: int
    complete: bool = True
    keyframe: bool = False
    topic: str | None = None  # keyframes only

    @classmethod
    def of(cls, partition: int, offsets: Integers, times: Integers) -> Self:
        """`times` are in nanoseconds."""
        earliest, latest = int(times.min()) // 10**6, int(times.max()) // 10**6
        return cls(partition, len(offsets), int(offsets[0]), int(offsets[-1]), earliest, latest)

    def write(self) -> bytes:
        numbers = self.partition, self.records, self.first_offset, self.last_offset - self.first_offset
        return b"".join(varint(n & _WORD) for n in (*numbers, self.earliest, self.latest - self.earliest))

    @classmethod
    def read(cls, cursor: Cursor) -> Self:
        partition, records, first, offsets, earliest, times = (cursor.varint() for _ in range(6))
        ends = map(_signed, (first, first + offsets, earliest, earliest + times))
        return cls(_signed(partition), records, *ends)  # type: ignore[arg-type]


def span_of(frame: Bytes | Frame) -> Span | None:
    """Read the span of a frame of Kafka records. Anything else gives None.

    Only a keyframe's check can be tested by itself, so a decoder may yet find another frame damaged.
    """
    try:
        parsed = frame if isinstance(frame, Frame) else parse(frame)
        if not isinstance(parsed, Frame) or (parsed is not frame and parsed.size != len(frame)):
            return None
        if parsed.key and (parsed.key.kind != Payload.RECORDS or parsed.residue >> 16):
            return None
        cursor = Cursor(parsed.payload)
        piece = cursor.take(1)[0] & ~EVICTING
        topic = Settings.read(parsed.key.layout).topic if parsed.key else None
        span = Span.read(cursor)._replace(
            complete=piece == LAST_PIECE, keyframe=bool(parsed.key), topic=topic
        )
    except StreamError:
        return None
    return span if piece in (LAST_PIECE, EARLIER_PIECE) and parsed.rows in (None, span.records) else None


def _signed(number: int) -> int:
    return (number + (1 << 63) & _WORD) - (1 << 63)
