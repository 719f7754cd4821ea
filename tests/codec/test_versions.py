"""A keyframe's version reaches every decoder, and each refuses a later one by saying so."""

import numpy as np
import pytest

import streamcode as sc
from streamcode.codec import frames
from streamcode.codec.decoder import layout_of
from streamcode.codec.payload import PayloadCoder
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.versions import FormatVersion

LATER = max(FormatVersion) + 1


def test_encoders_write_version_2_and_the_payloads_decoder_learns_it():
    key = frames.parse(sc.compress(np.zeros(0))).key
    assert PayloadCoder(*layout_of(key)).version is key.version is FormatVersion.V2


@pytest.mark.parametrize("kind", frames.Payload)
@pytest.mark.parametrize(
    "read",
    [
        sc.decompress,
        lambda frame: sc.Decoder().decode(frame),
        lambda frame: sc.Decoder().feed(frame),
        lambda frame: RecordDecoder().decode(frame),
    ],
)
def test_a_later_version_is_refused_by_name(read, kind, monkeypatch):
    monkeypatch.setattr(frames, "WRITTEN", LATER)
    frame = frames.FrameWriter(kind).keyframe(b"", b"", 0, 0)
    with pytest.raises(sc.StreamError, match=f"format {LATER}, which needs a later streamcode"):
        read(frame)


@pytest.mark.parametrize("kind", frames.Payload)
def test_a_file_in_a_later_version_is_refused_by_name(streamcode, kind, monkeypatch, tmp_path):
    monkeypatch.setattr(frames, "WRITTEN", LATER)
    writer = frames.FrameWriter(kind)
    (tmp_path / "later.sc").write_bytes(writer.keyframe(b"", b"", 0, 0) + writer.end())
    done = streamcode("decompress", tmp_path / "later.sc")
    assert done.returncode and f"format {LATER}, which needs a later streamcode" in done.stderr
