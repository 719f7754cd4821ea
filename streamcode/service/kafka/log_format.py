"""Unpacks Kafka's record batches (message format 2) into a `Batch` of columns.

It does what a `read_committed` consumer does with a Fetch response: checks each batch's CRC, drops control
batches and those of aborted transactions, and decompresses the rest. A kernel then splits the records.
"""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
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
_SMALLEST_RECORD = 7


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


def unpack(
    data: bytes, offset: int, aborted: Sequence[tuple[int, int]] = (), most_bytes: float = math.inf
) -> tuple[Batch, int, int, Epochs]:
    """Return the committed records from `offset` on, the offset to read next, the bytes they took, and the
    leader epochs that wrote them.

    `aborted` lists the aborted transactions in `data`, each as its producer and first offset. The batch that
    brings the unpacked bytes to `most_bytes` is the last.
    """
    epochs: dict[int, int] = {}
    coming = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting = set()
    batches, bodies, next_offset, stored = [], [], offset, 0
    for header, body in _batches(data):
        next_offset = max(next_offset, header.offset + header.last_delta + 1)
        share = min(1, (next_offset - offset) / (header.last_delta + 1))  # the first may begin too early
        stored += round(share * (_LENGTH_ENDS + header.length))
        while coming and coming[-1][1] < next_offset:
            aborting.add(coming.pop()[0])
        if header.epoch >= 0:
            epochs.setdefault(header.epoch, header.offset)
        flags = header.attributes
        if flags & _CONTROL:
            aborting.discard(header.producer)
        elif header.records and not (flags & _TRANSACTIONAL and header.producer in aborting):
            bodies.append(_DECOMPRESS[flags & _COMPRESSION](body))
            timestamp = header.max_timestamp if flags & _APPEND_TIME else header.timestamp
            batches.append(
                (len(bodies[-1]), header.records, header.offset, timestamp, not flags & _APPEND_TIME)
            )
            if (most_bytes := most_bytes - len(bodies[-1])) <= 0:
                break
    batch = _columns(b"".join(bodies), np.array(batches, _KEPT_BATCH))
    batch = batch.cut(int(np.searchsorted(batch.offsets, offset)), len(batch))
    return batch, next_offset, stored, tuple(epochs.items())


def _columns(body: bytes, batches: NDArray[Any]) -> Batch:
    count = min(int(batches["count"].sum()), len(body) // _SMALLEST_RECORD)
    keys, values, headers = np.empty((3, len(body)), np.uint8)
    lengths, timestamps, offsets = np.empty((3, count), np.int64), *np.empty((2, count), np.int64)
    ends = _split(np.frombuffer(body, np.uint8), batches, keys, values, headers, lengths, timestamps, offsets)
    if ends[0] < 0:
        raise errors.CorruptRecordException("a batch's records do not fit its length")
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
