"""Unpacks Kafka's record batches (message format 2) into a `Batch` of columns.

It does what a `read_committed` consumer does with a Fetch response: checks each batch's CRC, drops control
batches and those of aborted transactions, and decompresses the rest. A kernel then splits the records.
"""

import gzip
import io
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np
import zstandard
from aiokafka import codec, errors
from aiokafka.record.util import calc_crc32c
from numpy.typing import NDArray

from streamcode.codec.records.batch import Batch, Column, Integers
from streamcode.errors import KafkaError
from streamcode.kernels.jit import bare_kernel, inline
from streamcode.service.sizes import Bytes, copy_bytes

Epochs = tuple[tuple[int, int], ...]  # leader epochs in order, each with the first offset seen of it

_HEADER = struct.Struct(">qiibIhiqqq6xi")  # skips the producer epoch and sequence
_LENGTH_ENDS, _CHECKED_FROM = 12, 21
_COMPRESSION, _APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_DECOMPRESS = (bytes, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode)
_KEPT_BATCH = np.dtype([(name, np.int64) for name in ("size", "count", "offset", "timestamp", "uses_deltas")])
_GZIP, _ZSTD = 1, 4
_SURELY_SMALL = 1024  # compressed bytes, which zstd can make 32 MB of at most
_PIECE_BYTES = 120 << 10
_SMALLEST_RECORD = 7
_MISFIT = "a batch's records do not fit its length"


class _Header(NamedTuple):
    offset: int
    length: int
    epoch: int
    magic: int
    crc: int
    attributes: int
    last_delta: int
    timestamp: int
    max_timestamp: int
    producer: int
    records: int


def _batches(data: bytes) -> Iterator[tuple[_Header, bytes]]:
    """The whole batches of a fetch, which may end with part of one."""
    at = 0
    while at + _HEADER.size <= len(data):
        header = _Header._make(_HEADER.unpack_from(data, at))
        end = at + _LENGTH_ENDS + header.length
        if end > len(data):
            return
        if header.magic != 2:
            raise KafkaError(f"the record at offset {header.offset} has a format from before Kafka 0.11")
        if calc_crc32c(data[at + _CHECKED_FROM : end]) != header.crc:
            raise errors.CorruptRecordException(f"the batch at offset {header.offset} fails its check")
        yield header, data[at + _HEADER.size : end]
        at = end


class Unpacked(NamedTuple):
    """Committed records, and the offset to read next. If that lies within a batch, `rest` goes on from it."""

    batch: Batch
    next_offset: int
    stored_bytes: int
    epochs: Epochs  # the leader epochs that wrote the records
    rest: "Callable[[], Unpacked] | None" = None


def unpack(
    data: bytes, offset: int, aborted: Sequence[tuple[int, int]] = (), most_bytes: int = sys.maxsize
) -> Unpacked:
    """Unpack the records from `offset` on.

    `aborted` lists the aborted transactions in `data`, each as its producer and first offset. The batch that
    brings the unpacked bytes to `most_bytes` is the last, and one that is larger by itself comes in slices.
    """
    epochs: dict[int, int] = {}
    coming = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting = set()
    bodies: list[bytes] = []
    batches, next_offset, stored, unpacked = [], offset, 0, 0
    for header, body in _batches(data):
        end, flags = max(next_offset, header.offset + header.last_delta + 1), header.attributes
        while coming and coming[-1][1] < end:
            aborting.add(coming.pop()[0])
        if flags & _CONTROL:
            aborting.discard(header.producer)
        elif header.records and not (flags & _TRANSACTIONAL and header.producer in aborting):
            stream = _open(header, body)
            records = _read(stream, most_bytes)
            if len(records) >= most_bytes:
                if bodies:
                    break
                first = _slice(header, header.records, records, stream, next_offset, most_bytes)
                earlier = epochs | {epoch: epochs.get(epoch, start) for epoch, start in first.epochs}
                return first._replace(stored_bytes=stored + first.stored_bytes, epochs=tuple(earlier.items()))
            bodies.append(records)
            batches.append(_kept(header, len(records), header.records))
            unpacked += len(records)
        stored, next_offset = stored + _stored(header, offset, end), end
        if header.epoch >= 0:
            epochs.setdefault(header.epoch, header.offset)
        if unpacked >= most_bytes:
            break
    batch = _columns(b"".join(bodies), np.array(batches, _KEPT_BATCH))
    return Unpacked(_from(batch, offset), next_offset, stored, tuple(epochs.items()))


def _open(header: _Header, body: bytes) -> BinaryIO:
    """Snappy and LZ4 are unpacked at once, as they cannot shrink anything more than 255 times."""
    kind = header.attributes & _COMPRESSION
    if kind == _ZSTD and len(body) > _SURELY_SMALL:
        return zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
    if kind == _GZIP and len(body) > _SURELY_SMALL:
        return cast(BinaryIO, gzip.GzipFile(fileobj=io.BytesIO(body)))
    return io.BytesIO(_DECOMPRESS[kind](body))


def _read(stream: BinaryIO, least: int) -> bytes:
    """Read at least so many bytes, or to the end. A stream would allocate all that it was asked for."""
    pieces = []
    while least > 0 and (piece := stream.read(_PIECE_BYTES)):
        pieces.append(piece)
        least -= len(piece)
    return b"".join(pieces)


def _slice(header: _Header, left: int, body: bytes, stream: BinaryIO, offset: int, size: int) -> Unpacked:
    """About `size` bytes of a batch's last `left` records, from `offset` on. `body` has been read already."""
    while True:
        count, length = _whole_records(np.frombuffer(body, np.uint8), left)
        if not count:
            if not (more := _read(stream, max(size, len(body)))):
                raise errors.CorruptRecordException(_MISFIT)
            body += more
            continue
        batch = _columns(body[:length], np.array([_kept(header, length, count)], _KEPT_BATCH))
        body, left = body[length:], left - count
        if not left or batch.offsets[-1] >= offset:
            break
    if not left and (body or stream.read(1)):
        raise errors.CorruptRecordException(_MISFIT)
    end = int(batch.offsets[-1]) + 1 if left else max(offset, header.offset + header.last_delta + 1)
    epochs = ((header.epoch, header.offset),) * (header.epoch >= 0)
    rest = partial(_slice, header, left, body, stream, end, size) if left else None
    return Unpacked(_from(batch, offset), end, _stored(header, offset, end), epochs, rest)


def _from(batch: Batch, offset: int) -> Batch:
    return batch.cut(int(np.searchsorted(batch.offsets, offset)), len(batch))


def _stored(header: _Header, start: int, end: int) -> int:
    """The share of a batch's bytes that lies between two offsets."""
    return round((end - max(start, header.offset)) / (header.last_delta + 1) * (_LENGTH_ENDS + header.length))


def _kept(header: _Header, size: int, count: int) -> tuple[int, ...]:
    appended = header.attributes & _APPEND_TIME
    return size, count, header.offset, header.max_timestamp if appended else header.timestamp, not appended


def warm_up() -> None:
    """Compile the kernels."""
    unpack(b"", 0)
    _whole_records(np.frombuffer(b"", np.uint8), 0)


def _columns(body: bytes, batches: NDArray[Any]) -> Batch:
    count = min(int(batches["count"].sum()), len(body) // _SMALLEST_RECORD)
    keys, values, headers = np.empty((3, len(body)), np.uint8)
    lengths, timestamps, offsets = np.empty((3, count), np.int64), *np.empty((2, count), np.int64)
    ends = _split(np.frombuffer(body, np.uint8), batches, keys, values, headers, lengths, timestamps, offsets)
    if ends[0] < 0:
        raise errors.CorruptRecordException(_MISFIT)
    parts = zip((keys, values, headers), ends, lengths, strict=True)
    key, value, header = (Column(data[:end].tobytes(), sizes) for data, end, sizes in parts)
    return Batch(key, value, header, timestamps, offsets)


@inline
def _varint(body: Bytes, at: int, end: int) -> tuple[int, int]:
    """Read a zigzag number. The position comes back past `end` if it does not fit."""
    number, shift = np.uint64(0), np.uint64(0)
    while at < end and shift < 64:
        byte = body[at]
        number |= np.uint64(byte & 0x7F) << shift
        at, shift = at + 1, shift + np.uint64(7)
        if byte < 0x80:
            return np.int64(number >> np.uint64(1)) ^ -np.int64(number & np.uint64(1)), at  # type: ignore[return-value]
    return -1, end + 1


@inline
def _copy(body: Bytes, at: int, end: int, length: int, out: Bytes, out_at: int) -> tuple[int, int]:
    if length > end - at:
        return end + 1, out_at
    out_at, at = copy_bytes(out, out_at, body, at, length)
    return at, out_at


@bare_kernel
def _whole_records(body: Bytes, most: int) -> tuple[int, int]:
    """Return how many records at the start of `body` are whole, up to the `most`, and their bytes."""
    count = size = 0
    while count < most:
        length, at = _varint(body, size, len(body))
        if not 0 < length <= len(body) - at:
            break
        count, size = count + 1, at + length
    return count, size


@bare_kernel
def _split(
    body: Bytes,
    batches: NDArray[Any],
    keys: Bytes,
    values: Bytes,
    headers: Bytes,
    lengths: Integers,
    timestamps: Integers,
    offsets: Integers,
) -> tuple[int, int, int]:
    """Return how many bytes of keys, values and headers there were, or -1s for nonsense."""
    at = end = record = key_at = value_at = header_at = 0
    for batch in batches:
        end += batch["size"]
        for _ in range(batch["count"]):
            if record == len(offsets):
                return -1, -1, -1
            length, at = _varint(body, at, end)
            if not 0 < length <= end - at:
                return -1, -1, -1
            stop = at + length
            delta, at = _varint(body, at + 1, end)  # past a byte of unused attributes
            timestamps[record] = batch["timestamp"] + delta * batch["uses_deltas"]
            delta, at = _varint(body, at, end)
            offsets[record] = batch["offset"] + delta
            lengths[0, record], at = _varint(body, at, end)
            at, key_at = _copy(body, at, end, lengths[0, record], keys, key_at)
            lengths[1, record], at = _varint(body, at, end)
            at, value_at = _copy(body, at, end, lengths[1, record], values, value_at)
            if at >= stop:
                return -1, -1, -1
            lengths[2, record] = stop - at if body[at] else -1  # the first byte is 0 for no headers
            _, header_at = _copy(body, at, end, lengths[2, record], headers, header_at)
            at = stop
            record += 1
        if at != end:
            return -1, -1, -1
    return key_at, value_at, header_at
