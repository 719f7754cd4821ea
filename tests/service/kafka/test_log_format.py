"""A batch that unpacks to more than a fetch may hold comes in slices."""

import struct
import tracemalloc

import pytest
from aiokafka import errors
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from streamcode.service.kafka import log_format, reader
from streamcode.service.worker.partition import Partition
from tests.support.kafka import produce

CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}


def stored(values, codec, first=0, step=1):
    builder = DefaultRecordBatchBuilder(2, CODECS[codec], False, -1, -1, -1, 1 << 30)
    for number, value in enumerate(values):
        builder.append(number * step, 1000 + number, b"k", value, [])
    return struct.pack(">q", first) + bytes(builder.build()[8:])


def parts(data, offset, most):
    yield (part := log_format.unpack(data, offset, (), most))
    while part.rest:
        yield (part := part.rest())


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("offset", [0, 2501, 5998])
def test_slices_hold_every_record_once_from_any_offset(codec, offset):
    values = [b"%d," % n * (100_000 if n == 2000 else 90) for n in range(3000)]
    data = stored(values, codec, step=2)  # as compaction leaves it
    found = list(parts(data, offset, 100_000))
    records = [(each.offset, each.value, each.timestamp) for part in found for each in part.batch.records()]
    assert records == [(2 * n, value, 1000 + n) for n, value in enumerate(values) if 2 * n >= offset]
    assert found[-1].next_offset == 5999
    assert all(len(part.batch) and part.next_offset == part.batch.offsets[-1] + 1 for part in found)
    assert abs(sum(part.stored_bytes for part in found) - len(data) * (1 - offset / 5999)) <= len(found)


def test_a_large_batch_waits_for_a_fetch_of_its_own():
    data = stored([b"1"] * 5, "zstd") + stored([bytes(1000)] * 500, "zstd", first=5)
    (part,) = parts(data, 0, 100_000)
    assert (len(part.batch), part.next_offset) == (5, 5)


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_memory_does_not_grow_with_the_batch(codec):
    data = stored([bytes(20_000)] * 2000, codec)
    log_format.warm_up()
    tracemalloc.start()
    try:
        assert sum(len(part.batch) for part in parts(data, 0, 1 << 20)) == 2000
        assert tracemalloc.get_traced_memory()[1] < 12 << 20
    finally:
        tracemalloc.stop()


def test_the_rest_of_a_batch_keeps_no_slice_that_was_handed_over():
    data = stored([bytes(20_000)] * 500, "zstd")
    tracemalloc.start()
    try:
        rest = log_format.unpack(data, 0, (), 4 << 20).rest
        assert rest and tracemalloc.get_traced_memory()[0] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("claimed", [499, 501])
def test_a_wrong_count_of_records_is_refused(claimed):
    data = bytearray(stored([bytes(1000)] * 500, "none"))
    struct.pack_into(">i", data, 57, claimed)
    struct.pack_into(">I", data, 17, calc_crc32c(bytes(data[21:])))
    with pytest.raises(errors.CorruptRecordException):
        list(parts(bytes(data), 0, 100_000))


async def test_a_worker_codes_a_batch_slice_by_slice_in_one_turn(rig, monkeypatch):
    catch_up, left_midway = Partition._catch_up, []

    async def watched(self):
        await catch_up(self)
        left_midway.append(self._input.reader.midway)

    monkeypatch.setattr(Partition, "_catch_up", watched)
    monkeypatch.setattr(reader, "UNPACKED_BYTES", 50_000)
    await rig.create()
    values = [b'{"n":%d,"pad":"%s"}' % (n, b"x" * 1000) for n in range(600)]
    await produce(rig.address, rig.input, values, compression_type="zstd", max_batch_size=1 << 20)
    async with rig.worker(flush_interval=0.001) as tally:
        await tally.reaches("records", 600)
    await rig.comes_back()
    assert left_midway and not any(left_midway)
