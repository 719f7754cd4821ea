"""The keys of the Kafka records that hold frames: a stored format, which docs/service.md specifies.

A worker's keyframe is keyed by a `Watermark`, so that a reader can seek by event time without decoding. Its
other frames have no key. Every frame from `publish --encode` has a `SenderKey`.
"""

import struct
from typing import NamedTuple, Self

import numpy as np

from streamcode.codec.records.batch import Batch, Integers
from streamcode.codec.records.span import Span
from streamcode.codec.wire import Cursor, varint
from streamcode.errors import DamagedError

_WATERMARK_VERSION = 1
_NEVER = -(2**63)
_SENDER = struct.Struct("<4s6sI")
_SENDER_PREFIX = b"\x89SC\x01"


class Watermark(NamedTuple):
    """Bounds on the event times, in ms, of all the frames before some point. A keyframe's key holds one.

    Both only grow along a partition, so a binary search finds a time range whatever order times come in.
    """

    latest: int = _NEVER
    lateness: int = 0  # the most that a frame's earliest time lay behind the latest before it
    nested: bool = False  # some records were a sender's frames, whose times are unknown

    def after(self, span: Span) -> Self:
        if not span.records:
            return self
        lateness = max(self.lateness, self.latest - span.earliest)
        return self._replace(latest=max(self.latest, span.latest), lateness=lateness)

    def pack(self) -> bytes:
        return bytes([_WATERMARK_VERSION, self.nested]) + varint(self.latest % 2**64) + varint(self.lateness)

    @classmethod
    def unpack(cls, key: bytes) -> Self:
        cursor = Cursor(key)
        version, nested = cursor.take(2)
        if version != _WATERMARK_VERSION:
            raise DamagedError("a frame's key is damaged, or was written by a later release")
        latest = (cursor.varint() + 2**63) % 2**64 - 2**63
        return cls(latest, cursor.varint(), bool(nested))


class SenderKey(NamedTuple):
    """The key of a frame that was coded at the sender. `stream` tells senders in one partition apart."""

    stream: bytes
    samples: int

    def pack(self) -> bytes:
        return _SENDER.pack(_SENDER_PREFIX, *self)

    @classmethod
    def unpack(cls, key: bytes | None) -> Self | None:
        if key is None or len(key) != _SENDER.size or not key.startswith(_SENDER_PREFIX):
            return None
        return cls(*_SENDER.unpack(key)[1:])


def senders_in(batch: Batch) -> dict[int, SenderKey]:
    """The records that are a sender's frames, by their place in the batch."""
    keys = batch.keys
    if _SENDER_PREFIX[:1] not in keys.data:
        return {}
    sized: Integers = np.flatnonzero(keys.lengths == _SENDER.size)
    starts = zip(sized.tolist(), keys.bounds()[sized].tolist(), strict=True)
    found = ((place, SenderKey.unpack(keys.data[start : start + _SENDER.size])) for place, start in starts)
    return {place: sender for place, sender in found if sender}
