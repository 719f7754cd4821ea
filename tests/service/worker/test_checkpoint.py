"""What workers have stored beside the frames is read as it was meant."""

import json

import pytest

from streamcode.service.frame_keys import Watermark, note_of
from streamcode.service.frame_tail import ORIGIN_HEADER, Origin
from streamcode.service.worker.checkpoint import Checkpoint
from tests.frozen.frames_topic import CHECKPOINT, NOTES, ORIGIN, SAMPLE, WATERMARK


def test_the_frozen_sample():
    stored = json.loads(SAMPLE.read_text())
    assert [note_of(bytes.fromhex(key), value.encode()) for key, value in stored["notes"]] == NOTES
    assert Watermark.unpack(bytes.fromhex(stored["keyframe_key"])) == WATERMARK
    assert Origin.unpack(bytes.fromhex(stored["headers"][ORIGIN_HEADER])) == ORIGIN
    assert Checkpoint.of_commit(CHECKPOINT.position, stored["offset_metadata"]) == CHECKPOINT


@pytest.mark.parametrize("metadata", ["", "[]", '{"origin":"zz"}', CHECKPOINT.metadata()])
def test_an_offset_that_someone_else_committed_or_moved_is_not_trusted(metadata):
    assert Checkpoint.of_commit(7, metadata) is None
