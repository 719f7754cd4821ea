"""Records, and batches of them as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xxhash import xxh3_64

from streamcode.codec.wire import Cursor, varint
from streamcode.errors import DamagedError, StreamError

Integers = NDArray[np.int64]
Headers = Sequence[tuple[str, bytes | None]]


class Record(NamedTuple):
    """A Kafka record.

    Attributes:
        key: Its key, if it has one.
        value: Its value, or None for a tombstone.
        timestamp: In milliseconds since 1970.
        offset: Its place in its partition.
        headers: Names and values, in order.
    """

    key: bytes | None
    value: bytes | None
    timestamp: int = 0
    offset: int = 0
    headers: Headers = ()


class Column(NamedTuple):
    """Strings laid end to end, with their lengths. A length of -1 stands for None."""

    data: bytes
    lengths: Integers

    @classmethod
    def of(cls, strings: list[Any]) -> Self:
        try:
            return cls(b"".join(strings), np.fromiter(map(len, strings), np.int64, len(strings)))
        except TypeError:
            if strings.count(None) == len(strings):
                return cls.absent(len(strings))
            lengths = [-1 if string is None else len(string) for string in strings]
            return cls(b"".join(filter(None, strings)), np.array(lengths, np.int64))

    @classmethod
    def absent(cls, count: int) -> Self:
        return cls(b"", np.full(count, -1, np.int64))

    @classmethod
    def join(cls, columns: Sequence[Self]) -> Self:
        return cls(b"".join(part.data for part in columns), joined([part.lengths for part in columns]))

    def bounds(self) -> Integers:
        """Where each string starts, and where the last one ends."""
        bounds = np.zeros(len(self.lengths) + 1, np.int64)
        np.cumsum(np.maximum(self.lengths, 0), out=bounds[1:])
        return bounds

    def strings(self) -> list[bytes | None]:
        return list(self.each())

    def each(self) -> Iterator[bytes | None]:
        """The strings, each made when it is asked for."""
        read, absent = BytesIO(self.data).read, int(np.count_nonzero(self.lengths < 0))
        if absent == len(self.lengths):
            return repeat(None, absent)
        lengths = self.lengths.tolist()
        return (None if length < 0 else read(length) for length in lengths) if absent else map(read, lengths)

    def take(self, chosen: Integers) -> "Column":
        """Return the strings at the `chosen` places."""
        bounds, data = self.bounds(), self.data
        spans = zip(bounds[chosen].tolist(), bounds[1:][chosen].tolist(), strict=True)
        return Column(b"".join([data[start:end] for start, end in spans]), self.lengths[chosen])

    def cut(self, start: int, end: int) -> "Column":
        """Return the strings from `start` up to `end`."""
        before, within = (int(np.maximum(part, 0).sum()) for part in np.split(self.lengths[:end], [start]))
        return Column(self.data[before : before + within], self.lengths[start:end])


@dataclass(frozen=True, eq=False)
class Batch:
    """Records as columns, with no Python object for each.

    A record's headers are one string (see `pack_headers`), or None if it has none. `lines` marks the lines
    of a file, which have nothing but a value.
    """

    keys: Column
    values: Column
    headers: Column
    timestamps: Integers
    offsets: Integers
    lines: bool = False

    @classmethod
    def of(cls, records: Sequence[Any]) -> Self:
        """Gather any objects that have the attributes of a `Record`, such as aiokafka's."""
        count = len(records)
        headers = [record.headers for record in records]
        return cls(
            Column.of([record.key for record in records]),
            Column.of([record.value for record in records]),
            Column.of([pack_headers(h) if h else None for h in headers])
            if any(headers)
            else Column.absent(count),
            np.fromiter([-1 if r.timestamp is None else r.timestamp for r in records], np.int64, count),
            np.fromiter([record.offset for record in records], np.int64, count),
        )

    @classmethod
    def of_lines(cls, data: bytes) -> Self:
        """Cut text into lines, each with its line ending."""
        ending = ord("\n" if b"\n" in data else "\r")
        ends = np.flatnonzero(np.frombuffer(data, np.uint8)[:-1] == ending) + 1
        return cls.of_values(Column(bytes(data), np.diff(ends, prepend=0, append=len(data))[: len(data)]))

    @classmethod
    def of_values(cls, lines: Column) -> Self:
        """Make a batch of `lines`, which have no keys, headers, timestamps or offsets."""
        absent, zeros = Column.absent(len(lines.lengths)), np.zeros(len(lines.lengths), np.int64)
        return cls(absent, lines, absent, zeros, zeros, lines=True)

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """Lay `batches` end to end."""
        if len(batches) == 1:
            return batches[0]
        return cls(
            Column.join([batch.keys for batch in batches]),
            Column.join([batch.values for batch in batches]),
            Column.join([batch.headers for batch in batches]),
            joined([batch.timestamps for batch in batches]),
            joined([batch.offsets for batch in batches]),
            bool(batches) and all(batch.lines for batch in batches),
        )

    def __len__(self) -> int:
        return len(self.offsets)

    @property
    def columns(self) -> tuple[Column, Column, Column]:
        return self.keys, self.values, self.headers

    @property
    def nbytes(self) -> int:
        """The bytes of the keys, values and headers."""
        return sum(len(column.data) for column in self.columns)

    def text(self) -> bytes:
        """Return the values end to end."""
        return self.values.data

    def records(self) -> list[Record]:
        return list(self.each())

    def each(self) -> Iterator[Record]:
        """The records, each made when it is asked for, which spares the garbage collector a long list."""
        headers: Iterator[Headers] = repeat((), len(self))
        if self.headers.data:
            headers = (unpack_headers(packed) if packed else () for packed in self.headers.each())
        numbers = self.timestamps.tolist(), self.offsets.tolist()
        fields = zip(self.keys.each(), self.values.each(), *numbers, headers, strict=True)
        return map(tuple.__new__, repeat(Record), fields)

    def take(self, chosen: ArrayLike) -> "Batch":
        """Pick records by their indices, or by a mask."""
        at = np.arange(len(self))[np.asarray(chosen)] if np.size(chosen) else np.zeros(0, np.int64)
        keys, values, headers = (column.take(at) for column in self.columns)
        return Batch(keys, values, headers, self.timestamps[at], self.offsets[at], self.lines)

    def cut(self, start: int, end: int) -> "Batch":
        """Return the records from `start` up to `end`."""
        if start == 0 and end >= len(self):
            return self
        keys, values, headers = (column.cut(start, end) for column in self.columns)
        return Batch(keys, values, headers, self.timestamps[start:end], self.offsets[start:end], self.lines)

    def digest(self) -> int:
        """Digest all that a decoder must give back."""
        hashed = xxh3_64()
        for column in (self.values,) if self.lines else self.columns:
            hashed.update(column.data)
            hashed.update(np.ascontiguousarray(column.lengths, "<i8").data)
        for numbers in () if self.lines else (self.timestamps, self.offsets):
            hashed.update(np.ascontiguousarray(numbers, "<i8").data)
        return hashed.intdigest()


def joined(parts: list[Integers]) -> Integers:
    """Lay any number of arrays end to end."""
    return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, np.int64), *parts])


def pack_headers(headers: Headers) -> bytes:
    """Write a count, and each name and value after its length. Numbers are zigzag varints, -1 for None."""
    parts = [varint(2 * len(headers))]
    for name, value in headers:
        for string in (name.encode(errors="surrogateescape"), value):
            parts += [b"\x01"] if string is None else [varint(2 * len(string)), string]
    return b"".join(parts)


@lru_cache(64)
def unpack_headers(packed: bytes) -> Headers:
    """Read the headers that `pack_headers` has `packed`."""
    cursor = Cursor(packed)

    def string() -> bytes | None:
        length = cursor.varint()
        return None if length & 1 else bytes(cursor.take(length >> 1))

    try:
        count = cursor.varint() >> 1
        return tuple(((string() or b"").decode(errors="surrogateescape"), string()) for _ in range(count))
    except StreamError:
        raise DamagedError("a frame is damaged: a record's headers make no sense") from None
