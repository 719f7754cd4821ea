from pathlib import Path

import msgspec
import numpy as np
import pytest

import streamcode as sc
from streamcode.forecast import fleet
from streamcode.service.live.journal import Retention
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
        if number in (9, 18):
            broken.live.journal.snapshot_next()
    assert everything(broken) == everything(unbroken)
    assert unbroken.counts["evictions"] == 4
    assert any("window" in each for each in unbroken.said("scored"))


def test_a_step_that_was_not_committed_leaves_no_trace():
    unbroken, broken = Partition(vocabulary="rainfall"), Partition(vocabulary="rainfall")
    for partition in (unbroken, broken):
        play(partition, 0)
    saved, offset, frames = dict(broken.saved), broken.offset, list(broken.frames)
    play(broken, 1)
    broken.saved, broken.offset, broken.frames = saved, offset, frames
    broken.restart()
    assert broken.live.positions == {0: offset}
    assert play(broken, 1).scores == play(unbroken, 1).scores


def test_forecasts_offered_again_are_ignored():
    partition = Partition()
    for _ in range(2):
        partition.offset = 0
        partition.step(forecasts=[(0, message(0, 5))])
    assert partition.counts["received"] == 1


def test_snapshots_come_once_the_frames_have_paid_for_them():
    partition, snapshots = Partition(forecast_input=None), set()
    for number in range(24):
        partition.step(
            number * 12_000 + np.arange(12_000), np.random.default_rng(number).integers(99, size=12_000)
        )
        assert partition.state_bytes < 0.4 * sum(written.size for written, _ in partition.frames)
        snapshots.add(partition.saved[b"0/0"])
    assert len(snapshots) > 2


def test_commits_of_samples_alone_save_nothing_but_are_recovered():
    partition, names = Partition(), np.arange(64).astype(str)
    for number in range(20):
        partition.step(np.full(64, 60 * number), NOISE[64 * number :][:64], series=names)
    assert partition.state_bytes < 1000
    totals = partition.board.totals()
    partition.restart()
    assert partition.board.totals() == totals


def test_forecasts_that_their_topic_may_soon_delete_are_copied():
    partition = Partition()
    partition.live.journal.retention = Retention(forecast_seconds=0)
    partition.step(range(5), NOISE[:5], [(4, message(4, 8))])
    partition.offered.clear()
    partition.restart()
    assert partition.step(range(5, 9), NOISE[5:9]).tally.counts["scored"] == 1


def test_a_snapshot_comes_before_retention_takes_what_a_replay_needs():
    partition = Partition()
    partition.step(range(50), NOISE[:50])
    partition.live.journal.retention = Retention(seconds=0)
    partition.step()
    totals, partition.frames = partition.board.totals(), []
    partition.restart()
    assert partition.board.totals() == totals != []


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


def test_models_of_another_release_learn_anew_and_keep_the_totals(monkeypatch):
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
    assert all(
        "crps" in each["streamcode"]
        for each in partition.said("scored")
        if each["forecaster"] == "acme" and "window" not in each
    )
    (window,) = [each for each in partition.said("scored") if "window" in each]
    assert window["outcome"] == pytest.approx(NOISE[2 * 171 : 2 * 771 : 2].sum())
    counts = partition.counts
    partition.restart()
    assert partition.counts == counts
    assert {value[0] for value in partition.saved.values() if value} == {2}


def test_a_worker_counts_its_own_work_and_shows_its_partitions_lifetimes():
    partition, totals = Partition(vocabulary="rainfall"), LiveTotals()
    play(partition, 0)
    partition.restart()
    totals.add(0, play(partition, 1).tally)
    assert (totals.counts["scored"], totals.lifetime_counts()["scored"]) == (3, 6)
    assert totals.lifetime_board().totals() == partition.board.totals()
    totals.release(0)
    assert (totals.counts["scored"], totals.lifetime_counts()["scored"]) == (3, 0)
