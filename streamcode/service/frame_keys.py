"""The keys of the Kafka records that hold frames: a stored format, which docs/service.md specifies.

A worker's keyframe is keyed by a `Watermark`, so that a reader can seek by event time without decoding. Its
other frames have no key. Every frame from `publish --encode` has a `SenderKey`. A record with `NOTE_KEY` is
a note instead, a `Gap` or a `NewGeneration`, which says where the input's offsets do not simply go on.
"""

import json
import struct
from typing import NamedTuple, Self

import numpy as np

from streamcode.codec.records.batch import Batch, Integers
from streamcode.codec.records.span import Span
from streamcode.codec.wire import Cursor, varint
from streamcode.errors import DamagedError

NOTE_KEY = b"\x89SC\x02"
_NEVER = -(2**63)
_SENDER = struct.Struct("<4s6sI")
_SENDER_PREFIX = b"\x89SC\x01"


class Watermark(NamedTuple):
    """Bounds on the event times, in ms, of all the frames before some point. A keyframe's key holds one.

    Both only grow along a partition, so a binary search finds a time range whatever order times come in.
    It also sums up the notes before that point, for a reader that starts there.
    """

    latest: int = _NEVER
    lateness: int = 0  # the most that a frame's earliest time lay behind the latest before it
    nested: bool = False  # some records were a sender's frames, whose times are unknown
    generation: int = 0  # of the input, from this point on
    lost: int = 0  # offsets in all the gaps before

    def after(self, span: Span) -> Self:
        if not span.records:
            return self
        lateness = max(self.lateness, self.latest - span.earliest)
        return self._replace(latest=max(self.latest, span.latest), lateness=lateness)

    def after_note(self, note: "Note") -> Self:
        if isinstance(note, Gap):
            return self._replace(lost=self.lost + note.size)
        return self._replace(generation=note.generation)

    def pack(self) -> bytes:
        notes = (self.generation, self.lost) if self.generation or self.lost else ()
        numbers = (self.latest % 2**64, self.lateness, *notes)
        return bytes([2 if notes else 1, self.nested]) + b"".join(map(varint, numbers))

    @classmethod
    def unpack(cls, key: bytes) -> Self:
        cursor = Cursor(key)
        version, nested = cursor.take(2)
        if version not in (1, 2):
            raise DamagedError("a frame's key is damaged, or was written by a later release")
        latest, lateness = (cursor.varint() + 2**63) % 2**64 - 2**63, cursor.varint()
        notes = (cursor.varint(), cursor.varint()) if version == 2 else ()
        return cls(latest, lateness, bool(nested), *notes)


class Gap(NamedTuple):
    """Input offsets from `first` to `last` whose records, if they had any, are not in the frames."""

    topic: str
    generation: int
    first: int
    last: int
    cause: str  # in words, for people

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    def __str__(self) -> str:
        generation = f" (generation {self.generation})" if self.generation else ""
        return f"offsets {self.first} to {self.last} of {self.topic}{generation} are lost: {self.cause}"


class NewGeneration(NamedTuple):
    """The input was made anew, or lost its tail, so offsets from `first` on name other records."""

    topic: str
    generation: int
    first: int
    cause: str

    def __str__(self) -> str:
        return f"generation {self.generation} of {self.topic} begins at offset {self.first}: {self.cause}"


Note = Gap | NewGeneration
_NOTES: dict[str, type[Note]] = {"gap": Gap, "generation": NewGeneration}


def pack_note(note: Note) -> bytes:
    """The value of a note's record, whose key is `NOTE_KEY`."""
    name = next(name for name, kind in _NOTES.items() if isinstance(note, kind))
    return json.dumps({"note": name, **note._asdict()}, separators=(",", ":")).encode()


def note_of(key: bytes | None, value: bytes | None) -> Note | None:
    """The note that a record of the frames topic holds, or None if it is no note."""
    if key != NOTE_KEY:
        return None
    try:
        fields = json.loads(value or b"")
        kind = _NOTES[fields["note"]]
        if all(type(fields[name]) is wanted for name, wanted in kind.__annotations__.items()):
            return kind._make(fields[name] for name in kind._fields)
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise DamagedError("a note among the frames is damaged, or was written by a later release")


def is_keyframe_key(key: bytes | None) -> bool:
    """Whether a record of the frames topic with this key is a worker's keyframe."""
    return key is not None and key != NOTE_KEY and SenderKey.unpack(key) is None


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
