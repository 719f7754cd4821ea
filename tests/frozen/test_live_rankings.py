import msgspec
import pytest

from tests.frozen.live_rankings import FORMS, PATH, STEPS, play
from tests.support.live import Partition


def test_stored_comparisons_go_on_as_if_never_stored():
    stored, fresh = Partition(), Partition()
    stored.saved, stored.offset = msgspec.msgpack.decode(PATH.read_bytes()), STEPS * len(FORMS)
    stored.restart()
    play(stored, STEPS)
    for step in range(STEPS + 1):
        play(fresh, step)
    pair = ("9s", *FORMS)
    found, expected = (each.board.crps_differentials[pair] for each in (stored, fresh))
    assert found.counts.sum() == expected.counts.sum() >= STEPS
    assert found.log_ratio == pytest.approx(expected.log_ratio)
