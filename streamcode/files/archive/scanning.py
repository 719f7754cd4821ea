"""Finds the intact frames in a compressed input, without decoding them."""

from collections.abc import Iterator
from typing import NamedTuple

from streamcode.codec.frames import SYNC, End, Frame
from streamcode.codec.sequence import Admitted, Sequence
from streamcode.codec.splitter import Splitter
from streamcode.errors import DamagedError, StreamError
from streamcode.files.source import Source

_READ_BYTES = 1 << 20


class Intact(NamedTuple):
    frame: Frame
    admitted: Admitted
    first: int  # its first row, counted over all the streams in the input


Event = Intact | End | StreamError | None  # None: the input has nothing more for now


def scan(source: Source) -> Iterator[Event]:
    """Go on after every error, from the next keyframe."""
    splitter, sequence = Splitter(), Sequence()
    if source.peek(len(SYNC)) != SYNC:
        yield DamagedError("it does not start as streamcode data does")
    base, final = 0, False
    while not final:
        if not source.has(1):
            yield None
        data = source.read_soon(_READ_BYTES, 0.0)
        final = not data
        splitter.feed(data)
        while True:
            frame, row = None, sequence.row
            try:
                if (frame := splitter.take(final)) is None:
                    break
                if isinstance(frame, End):
                    sequence.end(frame)
                    yield frame
                    continue
                if (
                    frame.key
                    and not frame.residue >> 16
                    and (sequence.ended or not sequence.key or frame.key.stream != sequence.key.stream)
                ):
                    base += row
                    try:
                        sequence.require_continuation(frame.key)
                    except StreamError as error:
                        yield error
                admitted = sequence.admit(frame)
            except StreamError as error:
                yield error if frame else sequence.located(error)
                if isinstance(frame, End) and sequence.ended and not frame.residue:
                    yield frame
                elif frame:
                    splitter.reject(isinstance(error, DamagedError) or not sequence.key)
                continue
            if admitted.gap:
                yield admitted.gap
            yield Intact(frame, admitted, base + admitted.first_row)
    if not sequence.ended and not sequence.reported and sequence.key:
        yield sequence.cut()
