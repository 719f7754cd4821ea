"""What records take in a Kafka log: as they are, and under a producer's zstd.

Savings are measured against these. A kernel lays the records out as the bodies of record batches (message
format 2), since asking a producer to do so would cost more than coding them.
"""

import threading

import numpy as np
import zstandard
from numpy.typing import NDArray

from streamcode.codec.records.batch import Batch, Integers, Record
from streamcode.kernels.jit import bare_kernel, inline

Bytes = NDArray[np.uint8]

BATCH_HEADER_BYTES = 61
MARKER_BYTES = 78  # a transaction leaves one in each partition that it writes to
BATCH_RECORDS = 1024
BATCH_BYTES = 1 << 20
ZSTD_LEVEL = 3  # Kafka's default

_MOST_RECORD_OVERHEAD = 40
_ALWAYS_MEASURED_BYTES = 4096


class _Thread(threading.local):
    """A compressor takes a megabyte, too much for every partition to have its own."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=ZSTD_LEVEL)


_THREAD = _Thread()


def _zstd_size(data: Bytes) -> int:
    return len(_THREAD.compressor.compress(data.data))


class Sizer:
    """Lays records out as a producer would, 1,024 to a batch, and compresses one byte in `sampling`."""

    def __init__(self, sampling: int = 32) -> None:
        self._sampling = sampling
        self._credit = float(BATCH_BYTES)
        self._ratio = 1.0

    def measure(self, batch: Batch) -> tuple[int, int]:
        """Return the bytes without compression, and with zstd."""
        out, ends = _laid_out(batch)
        packed, start = 0.0, 0
        for end in ends:
            size = end - start
            self._credit += size / self._sampling
            if size <= _ALWAYS_MEASURED_BYTES:
                packed += _zstd_size(out[start:end])
            else:
                if self._credit > 0:
                    self._credit -= size
                    self._ratio = _zstd_size(out[start:end]) / size
                packed += size * self._ratio
            start = end
        headers = BATCH_HEADER_BYTES * len(ends)
        return headers + start, headers + round(packed)

    def exact(self, batch: Batch) -> int:
        """The bytes of a few records as one batch with zstd."""
        out, ends = _laid_out(batch)
        return BATCH_HEADER_BYTES + _zstd_size(out[: ends[-1]])


def stored_alone(record: Record) -> int:
    """The bytes of a batch that holds this record and no other."""
    return BATCH_HEADER_BYTES + _laid_out(Batch.of([record]))[1][0]


def _laid_out(batch: Batch) -> tuple[Bytes, list[int]]:
    out = np.empty(batch.nbytes + _MOST_RECORD_OVERHEAD * len(batch), np.uint8)
    ends = np.empty(len(batch), np.int64)
    keys, values, headers = (np.frombuffer(column.data, np.uint8) for column in batch.columns)
    lengths = np.stack([column.lengths for column in batch.columns])
    count = _lay_out(keys, values, headers, lengths, np.array(batch.timestamps), out, ends)
    return out, ends[:count].tolist()


@inline
def copy_bytes(out: Bytes, at: int, data: Bytes, start: int, length: int) -> tuple[int, int]:
    """Return the positions after the copy in `out` and in `data`. A null has a length of -1."""
    length = max(length, 0)
    source, target = data[start : start + length], out[at : at + length]
    for index in range(length):
        target[index] = source[index]
    return at + length, start + length


@inline
def _zigzag(number: int) -> np.uint64:
    return np.uint64(number << 1 ^ number >> 63)


@inline
def _size_of(number: int) -> int:
    rest, size = _zigzag(number), 1
    while rest >= 0x80:
        rest, size = rest >> np.uint64(7), size + 1
    return size


@inline
def _put(out: Bytes, at: int, number: int) -> int:
    rest = _zigzag(number)
    while rest >= 0x80:
        out[at], at, rest = rest | np.uint64(0x80), at + 1, rest >> np.uint64(7)
    out[at] = rest
    return at + 1


@bare_kernel
def _lay_out(
    keys: Bytes, values: Bytes, headers: Bytes, lengths: Integers, times: Integers, out: Bytes, ends: Integers
) -> int:
    """Write the batches' bodies end to end, and return how many there are."""
    at = began = first = count = key_at = value_at = header_at = 0
    for record in range(len(times)):
        key, value, header = lengths[0, record], lengths[1, record], lengths[2, record]
        time, place = times[record] - times[first], record - first
        numbers = _size_of(time) + _size_of(place) + _size_of(key) + _size_of(value)
        at = _put(out, at, 1 + numbers + max(key, 0) + max(value, 0) + max(header, 1))
        at = _put(out, _put(out, _put(out, at, 0), time), place)
        at, key_at = copy_bytes(out, _put(out, at, key), keys, key_at, key)
        at, value_at = copy_bytes(out, _put(out, at, value), values, value_at, value)
        at, header_at = copy_bytes(out, at if header > 0 else _put(out, at, 0), headers, header_at, header)
        if place + 1 == BATCH_RECORDS or at - began >= BATCH_BYTES or record + 1 == len(times):
            ends[count], count, began, first = at, count + 1, at, record + 1
    return count
