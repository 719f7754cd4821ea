import msgspec
import pytest

from tests.frozen.live_state import FORMS, PATH, STEPS, play, played


def test_stored_state_goes_on_as_if_never_stored():
    stored, fresh = played(), played()
    stored.saved = msgspec.msgpack.decode(PATH.read_bytes())
    stored.restart()
    steps = [play(each, STEPS) for each in (stored, fresh)]
    assert steps[0].tally.counts["scored"] == 3
    assert stored.counts == fresh.counts
    pair = ("23h", *FORMS)
    found, expected = (each.board.crps_differentials[pair] for each in (stored, fresh))
    assert found.counts.sum() == expected.counts.sum() >= STEPS
    assert found.log_ratio == pytest.approx(expected.log_ratio)
    state, wanted = stored.live.state, fresh.live.state
    assert (state.owners, state.ballots) == (wanted.owners, wanted.ballots)
    assert len(state.ballots["nobody", "x"]) == STEPS + 1
    assert state.tracks["a", "x"].learner.reviews[-1].seasons == (24,)
    assert stored.forecasts[-1]["forecast"]["values"] == pytest.approx(
        fresh.forecasts[-1]["forecast"]["values"], abs=0.05
    )
