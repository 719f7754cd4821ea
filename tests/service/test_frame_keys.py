import pytest

from streamcode.errors import DamagedError
from streamcode.service import frame_keys
from streamcode.service.frame_keys import NOTE_KEY, Gap, NewGeneration, SenderKey, Watermark

STORED_NOTES = {
    b'{"note":"gap","topic":"t","generation":1,"first":5,"last":9,"cause":"why"}': Gap("t", 1, 5, 9, "why"),
    b'{"note":"generation","topic":"t","generation":2,"first":0,"cause":""}': NewGeneration("t", 2, 0, ""),
}
STORED_KEYS = {
    b"\x01\x00\xac\x02\x07": Watermark(300, 7),
    b"\x02\x01\xac\x02\x07\x02\x05": Watermark(300, 7, True, 2, 5),
}


def test_notes_and_keys_keep_their_stored_form():
    for value, note in STORED_NOTES.items():
        assert frame_keys.note_of(NOTE_KEY, value) == note
        assert frame_keys.pack_note(note) == value
        assert frame_keys.note_of(None, value) is None
    for key, watermark in STORED_KEYS.items():
        assert (Watermark.unpack(key), watermark.pack()) == (watermark, key)


def test_a_watermark_sums_up_the_notes_before_it():
    gap, generation = STORED_NOTES.values()
    assert Watermark().after_note(gap).after_note(generation).after_note(gap) == Watermark(
        generation=2, lost=10
    )


@pytest.mark.parametrize("value", [None, b"[]", b"\xff", b'{"note":"later"}', b'{"note":"gap","topic":1}'])
def test_a_damaged_note_is_refused(value):
    with pytest.raises(DamagedError):
        frame_keys.note_of(NOTE_KEY, value)


def test_only_a_watermark_marks_a_keyframe():
    keys = [None, NOTE_KEY, SenderKey(b"sender", 1).pack(), *STORED_KEYS]
    assert [frame_keys.is_keyframe_key(key) for key in keys] == [False, False, False, True, True]
