"""Streams that were once written must decode for ever."""

import pytest

from streamcode.codec.records.decoder import RecordDecoder
from tests.codec.records import reference
from tests.codec.records.kit import dated_samples, decode_all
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


def test_a_decoder_written_from_the_format_page_agrees():
    batch = SAMPLES[1]["fast"][1]
    pairs = zip(batch.records(), batch.headers.strings(), strict=True)
    assert reference.decode([*frozen_frames("fast")][:-1]) == [
        (*record[:4], headers) for record, headers in pairs
    ]
