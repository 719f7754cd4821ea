import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest

import streamcode as sc
from streamcode.forecast import fleet
from streamcode.service.live.tally import LiveTotals
from tests.support.live import Partition, message

NOISE = np.random.default_rng(4).normal(size=2400)
FORMS = [
    {"type": "point", "value": 0},
    {"type": "statement", "text": "rain"},
    {"type": "ensemble", "members": [-1, 1]},
]


def play(partition, number):
    """Step `number` of a run with three series, evictions, long leads, windows and strangers."""
    at = number * 40
    forecasts = [(at, message(at, at + 30, form, str(n))) for n, form in enumerate(FORMS)]
    forecasts += [
        (at, message(at, at + 650, **more)) for more in ({}, {"window": "600s"}, {"series": "nobody"})
    ]
    series = np.tile(["a", f"b{number // 4}"], 40)
    return partition.step(at + np.arange(80) // 2, NOISE[2 * at : 2 * at + 80], forecasts, series)


def everything(partition):
    ranking = msgspec.json.encode(partition.board.ranking())
    return partition.forecasts, partition.scores, partition.counts, partition.board.totals(), ranking


def test_restarts_change_nothing():
    unbroken, broken = (Partition(vocabulary="rainfall", max_series=3) for _ in range(2))
    for number in range(24):
        play(unbroken, number)
        play(broken, number)
        if number in (0, 3, 4, 11, 18, 20):
            broken.restart()
    assert everything(broken) == everything(unbroken)
    assert unbroken.counts["evictions"] == 4
    assert any("window" in each for each in unbroken.said("scored"))


def test_a_step_that_was_not_committed_leaves_no_trace():
    unbroken, broken = Partition(vocabulary="rainfall"), Partition(vocabulary="rainfall")
    for partition in (unbroken, broken):
        play(partition, 0)
    saved, offset = dict(broken.saved), broken.offset
    play(broken, 1)
    broken.saved, broken.offset = saved, offset
    broken.restart()
    assert broken.live.positions == {0: offset}
    assert play(broken, 1).scores == play(unbroken, 1).scores


def test_forecasts_offered_again_are_ignored():
    partition = Partition()
    for _ in range(2):
        partition.offset = 0
        partition.step(forecasts=[(0, message(0, 5))])
    assert partition.counts["received"] == 1


def test_the_saved_state_does_not_grow_with_time():
    partition, sizes = Partition(forecast_input=None), []
    for number in range(40):
        partition.step(number * 2400 + np.arange(2400), NOISE)
        sizes.append(sum(len(value or b"") for value in partition.saved.values()))
    assert max(sizes[20:]) < 1.2 * max(sizes[:20])


def test_other_options_keep_the_totals():
    partition = Partition(vocabulary="rainfall")
    for number in range(6):
        play(partition, number)
    before = partition.board.totals()
    partition.restart(vocabulary=None, max_series=1, criterion="squared-error")
    assert partition.board.totals() == before
    assert play(partition, 6).tally.series == 1
    after = partition.board.totals()
    partition.restart()
    assert partition.board.totals() == after != before


def test_models_of_another_release_start_afresh_and_keep_the_totals(monkeypatch):
    partition = Partition(vocabulary="rainfall")
    for number in range(16):
        play(partition, number)
    scored = partition.counts["scored"]
    monkeypatch.setattr(fleet, "STATE_VERSION", fleet.STATE_VERSION + 1)
    partition.restart()
    assert partition.counts["scored"] == scored
    assert play(partition, 16).tally.counts["scored"] == 5


@pytest.mark.parametrize(
    ("damage", "words"), [(lambda v: v[:-1], "damaged"), (lambda v: b"\x09" + v[1:], "format")]
)
def test_damaged_state_is_refused(damage, words):
    partition = Partition(vocabulary="rainfall")
    play(partition, 0)
    partition.saved[b"0/0"] = damage(partition.saved[b"0/0"])
    with pytest.raises(sc.StreamcodeError, match=words):
        partition.restart()


def test_the_first_stored_format_still_opens():
    """The file holds the records of steps 0 to 18: a snapshot and a journal."""
    partition = Partition(vocabulary="rainfall", max_series=3)
    partition.saved = msgspec.msgpack.decode(
        (Path(__file__).parents[2] / "frozen/v1/live-state.msgpack").read_bytes()
    )
    partition.offset = 19 * 6
    partition.restart()
    assert (partition.counts["received"], partition.counts["scored"]) == (114, 63)
    step = play(partition, 19)
    assert step.tally.counts["scored"] == 5
    (window,) = [each for each in partition.said("scored") if "window" in each]
    assert window["outcome"] == pytest.approx(NOISE[2 * 171 : 2 * 771 : 2].sum())


def test_a_worker_counts_its_own_work_and_shows_its_partitions_lifetimes():
    partition, totals = Partition(vocabulary="rainfall"), LiveTotals()
    play(partition, 0)
    partition.restart()
    totals.add(0, play(partition, 1).tally)
    assert (totals.counts["scored"], totals.lifetime_counts()["scored"]) == (3, 6)
    assert totals.lifetime_board().totals() == partition.board.totals()
    totals.release(0)
    assert (totals.counts["scored"], totals.lifetime_counts()["scored"]) == (3, 0)


if __name__ == "__main__":  # python -m tests.service.live.test_state FILE freezes the state in a new format
    frozen = Partition(vocabulary="rainfall", max_series=3)
    for number in range(19):
        if number == 17:
            frozen.restart()
        play(frozen, number)
    Path(sys.argv[1]).write_bytes(
        msgspec.msgpack.encode({key: value for key, value in frozen.saved.items() if value})
    )
