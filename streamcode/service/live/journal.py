"""Keeps the state as records of a compacted topic: a snapshot, then the input of each step since.

Partition p's records have the keys "p/0", "p/1", ... Each value is a version byte and a piece of one byte
string, which is a run of entries: 8 bytes of length, then MessagePack under zstd. A snapshot starts again
from "p/0" and deletes the rest, so the topic holds about twice the state.
"""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
import zstandard

from streamcode.errors import DamagedError
from streamcode.service.live.messages import Offered, Outgoing
from streamcode.service.live.samples import Samples
from streamcode.service.live.state import State

VERSION = b"\x01"
_MOST_STEPS = 300  # between snapshots, which bounds the time that recovery takes
_TYPES = ("<f8", "<i8", "<u8")


class Input(msgspec.Struct):
    samples: Samples
    forecasts: list[Offered]


class Journal:
    def __init__(self, partition: int, piece_bytes: int) -> None:
        self._prefix, self._piece_bytes = b"%d/" % partition, piece_bytes
        self._pieces = self._steps = self._bytes_left = 0  # once the bytes are used, a snapshot is due

    def read(self, saved: Mapping[bytes, bytes | None]) -> tuple[State, list[Input]] | None:
        """The snapshot and the steps since, if anything was saved. The next thing written is a snapshot."""
        pieces = {key: value for key, value in saved.items() if key.startswith(self._prefix) and value}
        self._pieces = len(pieces)
        if not pieces:
            return None
        if any(piece[:1] != VERSION for piece in pieces.values()):
            raise DamagedError("the state of live forecasts is not in a format that this release knows")
        try:
            data = b"".join(pieces[self._key(number)][1:] for number in range(len(pieces)))
            entries, at = [], 0
            while at < len(data):
                start = at + 8
                at = start + int.from_bytes(data[at:start], "little")
                entries.append(zstandard.decompress(data[start:at]))
            state = msgspec.msgpack.decode(entries[0], type=State, dec_hook=_to_array)
            steps = [msgspec.msgpack.decode(entry, type=Input, dec_hook=_to_array) for entry in entries[1:]]
        except (KeyError, IndexError, zstandard.ZstdError, msgspec.DecodeError):
            advice = "to start forecasts and scores afresh, delete the state topic"
            raise DamagedError(f"the state of live forecasts is damaged or incomplete; {advice}") from None
        return state, steps

    def snapshot_next(self) -> None:
        """For a change to the state that replaying the steps would not make."""
        self._bytes_left = 0

    def write(self, state: State, step: Input) -> list[Outgoing]:
        """The records that save a step, given the state after it."""
        entry = _entry(step)
        self._bytes_left -= len(entry)
        self._steps += 1
        if self._bytes_left >= 0 and self._steps <= _MOST_STEPS:
            return self._records(entry)
        entry, stale = _entry(state), self._pieces
        self._pieces, self._steps, self._bytes_left = 0, 0, len(entry)
        records = self._records(entry)
        return records + [(self._key(number), None) for number in range(self._pieces, stale)]

    def _key(self, number: int) -> bytes:
        return self._prefix + b"%d" % number

    def _records(self, entry: bytes) -> list[Outgoing]:
        records: list[Outgoing] = []
        for at in range(0, len(entry), self._piece_bytes):
            records.append((self._key(self._pieces), VERSION + entry[at : at + self._piece_bytes]))
            self._pieces += 1
        return records


def _entry(content: State | Input) -> bytes:
    packed = msgspec.msgpack.encode(content, enc_hook=_from_array)
    body = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(packed)
    return len(body).to_bytes(8, "little") + body


def _from_array(array: Any) -> object:
    kind = f"<{array.dtype.kind}8"
    return _TYPES.index(kind), array.shape, array.astype(kind, copy=False).tobytes()


def _to_array(_: type, parts: Any) -> Any:
    kind, shape, data = parts
    return np.frombuffer(data, _TYPES[kind]).reshape(shape).copy()
