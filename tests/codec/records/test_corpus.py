"""Real tables come back exactly, and smaller than under xz."""

import lzma

import pytest

from streamcode.codec.records.batch import Batch
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder


@pytest.mark.parametrize("folder", ["telemetry", "market", "rain", "forecasts", "tables"])
def test_lines_beat_xz(corpus, folder):
    paths = sorted((corpus / folder).glob("*.csv"))
    assert paths
    for path in paths:
        text = path.read_bytes()[:150_000]
        report, decoder = RecordEncoder().encode(Batch.of_lines(text)), RecordDecoder()
        assert b"".join(decoder.decode(frame).batch.text() for frame in report.frames) == text
        assert report.coded_bytes < len(lzma.compress(text)), path.name
