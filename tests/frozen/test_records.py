"""Streams that were once written must decode for ever."""

import random

import pytest

from streamcode.codec.records.batch import Batch
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import RecordOptions
from tests.codec.records import reference
from tests.codec.records.kit import mangled_messages, records_of
from tests.frozen.record_streams import samples, thaw

SAMPLES = samples()


@pytest.mark.parametrize("name", SAMPLES)
def test_frozen_streams_decode(name):
    assert thaw(name) == SAMPLES[name][1].records()


def test_a_decoder_written_from_the_format_page_agrees():
    mangled = records_of(mangled_messages(random.Random(1), 600), (b"a", b"b", None))
    batch = Batch.join([SAMPLES["messages"][1].cut(0, 600), Batch.of(mangled)])
    frames = RecordEncoder(RecordOptions("fast", max_frame_bytes=400)).encode(batch).frames
    pairs = zip(batch.records(), batch.headers.strings(), strict=True)
    assert reference.decode(frames) == [(*record[:4], headers) for record, headers in pairs]
