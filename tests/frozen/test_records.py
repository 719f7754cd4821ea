"""Streams that were once written must decode for ever."""

from dataclasses import replace

import pytest

from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from tests.codec.records import reference
from tests.codec.records.kit import dated_samples, decode_all
from tests.codec.records.reference_chains import Chains
from tests.frozen.record_streams import frozen_frames, later_samples, samples, thaw

SAMPLES = {1: samples(), 2: samples() | later_samples()}


@pytest.mark.parametrize(
    ("version", "name"), [(version, name) for version in SAMPLES for name in SAMPLES[version]]
)
def test_frozen_streams_decode(version, name):
    assert thaw(name, version) == SAMPLES[version][name][1].records()


def test_both_versions_decode_from_one_topic_with_the_same_samples():
    frames = [[*frozen_frames("fleet", version)][:-1] for version in SAMPLES]
    expected = SAMPLES[1]["fleet"][1].records() + SAMPLES[2]["binary"][1].records()
    assert decode_all([*frames[0], *frozen_frames("binary", 2)]) == expected
    old, new = (dated_samples(RecordDecoder().decode(each[0])) for each in frames)
    assert old == new


def spelt_out(batch):
    """Records as the slow decoder gives them."""
    if batch.lines:
        return [(None, line, 0, 0, None) for line in batch.values.strings()]
    pairs = zip(batch.records(), batch.headers.strings(), strict=True)
    return [(*record[:4], headers) for record, headers in pairs]


@pytest.mark.parametrize(("version", "name"), [(1, "fast"), (2, "fast"), (2, "misses")])
def test_a_decoder_written_from_the_format_page_agrees(version, name):
    frames = [*frozen_frames(name, version)][:-1]
    assert reference.decode(frames, Chains if version == 2 else reference.Segment) == spelt_out(
        SAMPLES[version][name][1]
    )


@pytest.mark.parametrize("name", ["pieces", "lines", "binary", "rare-types", "evictions"])
def test_that_decoder_reads_the_other_samples_without_channels(name):
    options, batch = SAMPLES[2][name]
    encoder, batch = RecordEncoder(replace(options, level="fast")), batch.cut(0, min(len(batch), 600))
    parts = batch.cut(0, len(batch) // 2), batch.cut(len(batch) // 2, len(batch))
    assert reference.decode(
        [frame for part in parts for frame in encoder.encode(part).frames], Chains
    ) == spelt_out(batch)
