"""Keeps the state as records of a compacted topic: a rare snapshot, and a journal of the steps since.

The samples of those steps are in the frames, and others' forecasts in their topic, so the journal only says
where. A step that has nothing but frames, and no keyframe, needs no entry. docs/live.md specifies the format.
"""

import math
import time
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
import zstandard

from streamcode.errors import DamagedError
from streamcode.service.live.messages import Offered, Outgoing
from streamcode.service.live.samples import Samples
from streamcode.service.live.state import Notice, State, Step
from streamcode.service.sizes import BATCH_HEADER_BYTES, MARKER_BYTES

VERSION, _FIRST_VERSION = b"\x02", b"\x01"
_TYPES = ("<f8", "<i8", "<u8")
_ENTRY_BYTES = BATCH_HEADER_BYTES + MARKER_BYTES + 16  # besides the entry itself
_LEAST_BYTES = 4000  # that a channel adds to a snapshot
# A snapshot is due when the frames since the last have cost so many times its size, beyond what the journal
# has. The longer a replay would take, in seconds of CPU, the less is asked.
_PAID = ((120.0, 0.0), (10.0, 1.5), (0.0, 4.0))


class Input(msgspec.Struct):
    """All that a step depends on, besides the state. The journal of format 1 holds these."""

    samples: Samples
    forecasts: list[Offered]
    notices: list[Notice] = []
    idle: bool = False  # the partition has long had no samples, so others' clocks stand for its own


class Entry(msgspec.Struct, array_like=True, omit_defaults=True):
    """Where to find the input of a step."""

    end: int  # the offset in the frames topic that it reached
    sampled: bool  # whether it had the transaction of frames that ends there
    ranges: list[tuple[int, int, int, int]] = []  # of forecasts: a partition, first and last offset, count
    forecasts: list[Offered] = []  # copies, in place of those
    notices: list[Notice] = []
    idle: bool = False


class Written(NamedTuple):
    """What a step's transaction adds to the frames topic."""

    start: int
    end: int
    size: int = 0
    keyframe: bool = False


class Retention(NamedTuple):
    """How long the frames and the forecast topic can be relied on, which bounds the time to a snapshot."""

    seconds: float = math.inf
    frame_bytes: float = math.inf
    forecast_seconds: float = math.inf  # a forecast whose record is older is copied


class Backlog:
    """Puts the journal's `entries` and the transactions of frames since the snapshot back in order."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries, self._forecasting = deque(entries), True

    def up_to(self, written: Written) -> list[Entry]:
        """The steps as far as the one that had these frames, which is the one with their `end`.

        A keyframe without an entry is from a worker that made no forecasts, and so are the frames after it.
        """
        steps, entries = [], self._entries
        while entries and (entries[0].end, not entries[0].sampled) <= (written.end, False):
            steps.append(entries.popleft())
        noted = bool(steps) and steps[-1].end == written.end
        self._forecasting = noted or (self._forecasting and not written.keyframe)
        return [*steps, Entry(written.end, True)] if self._forecasting and not noted else steps

    def rest(self) -> list[Entry]:
        return list(self._entries)


class Journal:
    def __init__(self, partition: int, piece_bytes: int) -> None:
        self.retention = Retention()
        self._prefix, self._piece_bytes = b"%d/" % partition, piece_bytes
        self._pieces, self._forced = 0, False
        self._first: list[Outgoing] = []
        self._unwritten: list[Entry] = []
        self._size = 0  # of the snapshot that was last made, whether or not it was written
        self._spare = 0  # the frames' bytes since the snapshot, less the journal's
        self._seconds = 0.0  # that the steps since have taken

    def read(self, saved: Mapping[bytes, bytes | None]) -> tuple[State, list[Input], list[Entry]] | None:
        """The snapshot, if anything was saved, and the steps since: whole in format 1, or else as entries."""
        pieces = {key: value for key, value in saved.items() if key.startswith(self._prefix) and value}
        self._pieces = len(pieces)
        self._forced = True
        if not pieces:
            return None
        versions = {piece[:1] for piece in pieces.values()}
        if not versions <= {VERSION, _FIRST_VERSION}:
            raise DamagedError("the state of live forecasts is not in a format that this release knows")
        try:
            data = b"".join(pieces[self._key(number)][1:] for number in range(len(pieces)))
            parts, at = [], 0
            while at < len(data):
                start = at + 8
                at = start + int.from_bytes(data[at:start], "little")
                parts.append(data[start:at])
            state, self._size = unpack(parts[0], State), len(parts[0])
            if versions == {_FIRST_VERSION}:
                return state, [unpack(part, Input) for part in parts[1:]], []
            entries = [entry for part in parts[1:] for entry in unpack(part, list[Entry])]
        except (KeyError, IndexError, zstandard.ZstdError, msgspec.DecodeError):
            advice = "to start forecasts and scores afresh, delete the state topic"
            raise DamagedError(f"the state of live forecasts is damaged or incomplete; {advice}") from None
        self._forced, self._spare = False, -sum(_ENTRY_BYTES + len(part) for part in parts[1:])
        return state, [], entries

    def begin(self, state: State) -> None:
        """If nothing was saved, make the `state` that has had no step the snapshot: it is tiny."""
        if not self._pieces:
            state.anchor.time, self._forced = time.time(), False
            self._first = self._records(_encode(state))

    def snapshot_next(self) -> None:
        """For a change to the state that a replay would not make."""
        self._forced = True

    def count(self, frame_bytes: int, seconds: float) -> None:
        """Note a step that a recovery would have to replay."""
        self._spare += frame_bytes
        self._seconds += seconds

    def expiring(self, state: State) -> bool:
        """Whether what a replay needs may not be kept for much longer."""
        old = time.time() - state.anchor.time > self.retention.seconds
        return (old and self._seconds > 0) or self._spare > self.retention.frame_bytes

    def write(self, step: Step, given: Input, written: Written) -> list[Outgoing]:
        """The records that save a `step`, which has just been taken. Often there are none."""
        first, self._first = self._first, []
        return first + self._save(step, given, written)

    def _save(self, step: Step, given: Input, written: Written) -> list[Outgoing]:
        state, sampled = step.state, written.end > written.start
        state.anchor.end = written.end
        if written.keyframe:
            state.anchor.keyframe = written.start
        if snapshot := self._snapshot_if_due(state):
            stale, self._pieces = self._pieces, 0
            records = self._records(snapshot)
            return records + [(self._key(number), None) for number in range(self._pieces, stale)]
        if written.keyframe or given.forecasts or given.notices or given.idle:
            self._unwritten.append(self._entry(given, written.end, sampled))
        # Forecasts that have had no effect yet can as well be read again.
        if not (self._unwritten and (sampled or step.scores or step.notice or given.notices)):
            return []
        part, self._unwritten = _encode(self._unwritten), []
        self._spare -= _ENTRY_BYTES + len(part)
        return self._records(part)

    def _entry(self, given: Input, end: int, sampled: bool) -> Entry:
        entry = Entry(end, sampled, notices=given.notices, idle=given.idle)
        oldest = 1000 * (time.time() - self.retention.forecast_seconds)
        if any(each.timestamp < oldest for each in given.forecasts) or not self.retention.forecast_seconds:
            entry.forecasts = given.forecasts
            return entry
        offsets: dict[int, list[int]] = {}
        for each in given.forecasts:
            offsets.setdefault(each.partition, []).append(each.offset)
        entry.ranges = [(partition, own[0], own[-1], len(own)) for partition, own in offsets.items()]
        return entry

    def _snapshot_if_due(self, state: State) -> bytes | None:
        forced = self._forced or self.expiring(state)
        times = 0.0 if forced else next(times for seconds, times in _PAID if self._seconds >= seconds)
        if times and self._spare < times * max(self._size, _LEAST_BYTES * (len(state.tracks) + 1)):
            return None
        before, state.anchor.time = state.anchor.time, time.time()
        snapshot = _encode(state)
        if times and self._spare < times * len(snapshot):
            state.anchor.time, self._size = before, len(snapshot) * 5 // 4  # it may well go on growing
            return None
        self._size, self._forced, self._unwritten = len(snapshot), False, []
        self._spare, self._seconds = 0, 0.0
        return snapshot

    def _key(self, number: int) -> bytes:
        return self._prefix + b"%d" % number

    def _records(self, part: bytes) -> list[Outgoing]:
        records: list[Outgoing] = []
        for at in range(0, len(part), self._piece_bytes):
            records.append((self._key(self._pieces), VERSION + part[at : at + self._piece_bytes]))
            self._pieces += 1
        return records


def pack(content: object) -> bytes:
    packed = msgspec.msgpack.encode(content, enc_hook=_from_array)
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(packed)


def unpack(packed: bytes, kind: Any) -> Any:
    return msgspec.msgpack.decode(zstandard.decompress(packed), type=kind, dec_hook=_to_array)


def _encode(content: State | list[Entry]) -> bytes:
    body = pack(content)
    return len(body).to_bytes(8, "little") + body


def _from_array(array: Any) -> object:
    kind = f"<{array.dtype.kind}8"
    return _TYPES.index(kind), array.shape, array.astype(kind, copy=False).tobytes()


def _to_array(_: type, parts: Any) -> Any:
    kind, shape, data = parts
    return np.frombuffer(data, _TYPES[kind]).reshape(shape).copy()
