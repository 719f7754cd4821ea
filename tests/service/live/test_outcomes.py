import json

import numpy as np
import pandas as pd
import pytest

import streamcode as sc
from tests.support.live import START, Partition, message

NOISE = np.random.default_rng(1).normal(size=2000)


def outcomes(partition):
    return [each["outcome"] for each in partition.said("scored")]


def test_a_forecast_is_scored_beside_ours_and_the_naive_one_as_of_its_issue():
    partition = Partition()
    partition.step(range(120), NOISE[:120], [(99, message(99, 104))])
    (found,) = partition.said("scored")
    theirs = sc.score(sc.Forecast.normal(0, 1), NOISE[104], prior=NOISE[:100])
    library = sc.Forecaster(seasons=())
    library.update(NOISE[:100])
    assert (found["outcome"], found["horizon"]) == (NOISE[104], "5s")
    assert found["scores"]["information"] == pytest.approx(theirs.information[0])
    assert found["scores"]["crps"] == pytest.approx(theirs.crps[0])
    assert found["naive"]["absolute_error"] == pytest.approx(abs(NOISE[104] - NOISE[99]))
    assert found["streamcode"]["crps"] == pytest.approx(library.forecast(5).crps(NOISE[104])[-1])


@pytest.mark.parametrize(
    ("times", "more", "expected"),
    [
        ([9.997, 11], {}, [100]),  # the nearest, though it is early
        ([10.003, 11], {}, [100]),
        ([10, 10, 10], {}, [100]),  # the first of several at one time
        ([9.9, 9.9, 11], {}, [100]),
        ([11, 12], {}, []),  # its sample is missing
        ([13, 14], {"tolerance": "5s"}, [100]),
        ([10.003, 11], {"tolerance": "1ms"}, []),
    ],
)
def test_the_outcome_is_the_nearest_sample_within_the_tolerance(times, more, expected):
    partition = Partition()
    partition.step(range(10), NOISE[:10], [(9, message(9, 10, **more))])
    for n, time in enumerate(times):
        partition.step([time], [100 + n])
    assert outcomes(partition) == expected
    assert partition.counts["unmatched"] == 1 - len(expected)


@pytest.mark.parametrize("read_first", [True, False])
def test_lateness_and_revisions_go_by_record_time_whatever_is_read_first(read_first):
    forecasts = [
        (12, message(12, 20, {"type": "point", "value": 1})),
        (15, message(12, 20, {"type": "point", "value": 2})),  # revises the first
        (21, message(12, 20, {"type": "point", "value": 3})),  # recorded after its outcome
        (21, message(25, 25)),
    ]
    partition = Partition()
    partition.step(forecasts=forecasts if read_first else ())
    partition.step(range(30), np.zeros(30))
    partition.step(forecasts=() if read_first else forecasts)
    assert [each["scores"]["absolute_error"] for each in partition.said("scored")] == [2]
    assert [partition.counts[name] for name in ("received", "late", "revised", "scored")] == [4, 2, 1, 1]


def test_a_forecast_sent_twice_counts_once():
    partition = Partition()
    partition.step(range(30), NOISE[:30], [(10, message(10, 20))])
    partition.step(forecasts=[(10, message(10, 20))])
    assert (partition.counts["scored"], partition.counts["revised"]) == (1, 1)


def test_scores_do_not_depend_on_how_the_samples_are_batched():
    forecasts = [(at, message(at, at + lead)) for at in range(0, 1000, 50) for lead in (3, 900)]
    forecasts += [(at, message(at, at + 800, window="700s")) for at in range(0, 1000, 100)]
    runs = []
    for size in (2000, 130):
        partition = Partition()
        for at in range(0, 2000, size):
            given = [each for each in forecasts if at <= each[0] < at + size]
            partition.step(np.arange(2000)[at : at + size], NOISE[at : at + size], given)
        runs.append(partition)
    whole, pieces = (
        sorted(each.said("scored"), key=lambda found: (found["valid"], found["horizon"])) for each in runs
    )
    assert len(whole) == 50
    for first, second in zip(whole, pieces, strict=True):
        assert first["outcome"] == second["outcome"]
        for name in ("scores", "streamcode", "naive"):
            assert first[name] == pytest.approx(second[name], rel=1e-9)
    for first, second in zip(*(each.board.totals() for each in runs), strict=True):
        assert first.sums == pytest.approx(second.sums, rel=1e-9)


def test_a_window_sums_its_samples_and_needs_them_all():
    partition = Partition()
    times = np.delete(np.arange(100), 45)
    forecasts = [(0, message(0, valid, window="10s")) for valid in (20, 45, 50, 54, 55)]
    partition.step(times, times, forecasts)
    assert outcomes(partition) == [sum(range(11, 21)), sum(range(46, 56))]
    assert partition.counts["unmatched"] == 3


def test_every_form_is_scored_and_events_are_compared_as_events():
    forms = [
        {"type": "point", "value": 0},
        {"type": "point", "value": 0, "width": 1},
        {"type": "student-t", "location": 0, "scale": 1, "degrees": 5},
        {"type": "quantiles", "levels": [0.1, 0.5, 0.9], "values": [-1.3, 0, 1.3]},
        {"type": "ensemble", "members": [-1, -0.3, 0.3, 1]},
        {"type": "event", "probability": 0.5, "above": 0},
        {"type": "categories", "probabilities": [0.16, 0.68, 0.16], "edges": [-1, 1]},
        {"type": "statement", "text": "Little or no rain"},
    ]
    partition = Partition(vocabulary="rainfall")
    forecasts = [(at, message(at, at + 1, form, str(n))) for at in range(40) for n, form in enumerate(forms)]
    partition.step(range(41), NOISE[:41], forecasts)
    last = {each["forecaster"]: each for each in partition.said("scored")}
    assert partition.counts["scored"] == 320
    assert all(0 < abs(last[name]["scores"]["information"]) < 10 for name in last)
    assert last["5"]["scores"]["brier"] == 0.25
    assert "brier" in last["5"]["streamcode"]
    assert "brier" in last["5"]["naive"]
    pairs = {pair[1:] for pair in partition.board.differentials}
    assert ("2", "3") in pairs
    assert ("5", "streamcode") in pairs
    assert ("2", "5") not in pairs


def test_price_statements_speak_of_the_move_since_the_issue():
    prices = np.append(100 * np.exp(np.cumsum(0.01 * NOISE[:200])), 0)
    prices[200] = prices[199] * 1.04
    partition = Partition(vocabulary="price-moves")
    said = [
        (199, message(199, 200, {"type": "statement", "text": text}, text)) for text in ("sharp rise", "flat")
    ]
    partition.step(range(201), prices, said)
    right, wrong = (each["scores"] for each in partition.said("scored"))
    assert right["information"] > 3
    assert wrong["information"] < -2


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "bytes"),
        (b"\xff{", "JSON"),
        (b"[" * 60_000, "object"),
        (b" " * 70_000, "bytes"),
        (message(0, 1, {"type": "normal", "mean": 0, "sd": -1}), "the width is negative"),
        (message(0, 1, {"type": "quantiles", "levels": [0.1, 0.9], "values": [2, 1]}), "cross"),
        (message(0, 1, {"type": "categories", "probabilities": [0.5, 0.4], "edges": [0]}), "sum to 1"),
        (message(0, 1, {"type": "statement", "text": "rain"}), "--vocabulary"),
        (message(0, 1, {"type": "point", "value": 1, "widht": 2}), "widht"),
        (message(0, 1, window="soon"), "length of time"),
        (message(0, 4e9), "years"),
    ],
    ids=range(11),
)
def test_a_bad_message_is_reported_and_stops_nothing(value, reason):
    partition = Partition()
    partition.step(range(5), NOISE[:5], [(0, value), (0, message(0, 1))])
    (found,) = partition.said("invalid")
    assert reason in found["reason"]
    assert (found["offset"], partition.counts["invalid"], partition.counts["scored"]) == (0, 1, 1)


@pytest.mark.parametrize(
    "valid",
    ["2026-01-01T00:00:03Z", "2026-01-01 02:00:03+02:00", "2026-01-01T00:00:03"]
    + [(START + 3) * unit for unit in (1.0, 10**3, 10**6, 10**9)],
)
def test_times_may_be_iso_or_in_any_unit(valid):
    partition = Partition()
    partition.step(
        range(5), range(5), [(0, json.dumps(json.loads(message(0, 1)) | {"valid": valid}).encode())]
    )
    assert outcomes(partition) == [3]


def test_each_forecast_is_claimed_by_the_partition_of_its_series_and_received_once():
    forecasts = [(0, message(0, 3, series=name)) for name in ("a", "b", "nobody")] + [(0, b"?")]
    partitions = [Partition(number, 2) for number in range(2)]
    for partition, name in zip(partitions, "ab", strict=True):
        partition.step(range(5), range(5), forecasts, series=name)
        assert [each["series"] for each in partition.said("scored")] == [name]
    counts = partitions[0].counts + partitions[1].counts
    assert (counts["received"], counts["invalid"], counts["claimed"]) == (4, 1, 2)


def test_forecasts_of_silent_and_unknown_series_expire():
    partition = Partition()
    partition.step([0], [1], [(0, message(0, 10)), (0, message(0, 10, series="nobody"))])
    for time, unmatched in ((3000, 0), (4000, 1), (90_000, 2)):
        partition.step([time], [1], series="other")
        assert partition.counts["unmatched"] == unmatched
    assert partition.tally.waiting == 0


def test_waiting_forecasts_are_bounded_and_the_furthest_go_first():
    partition = Partition(max_waiting=100)
    known = [(0, message(0, valid)) for valid in range(1000, 0, -1)]
    step = partition.step([0], [1], known + [(0, message(0, 9, series=str(n))) for n in range(1000)])
    assert step.tally.waiting == 90
    assert partition.counts["dropped"] > 910 + 700
    partition.step(range(1, 200), NOISE[1:200])
    assert outcomes(partition) == NOISE[1:91].tolist()


def test_totals_are_kept_for_a_bounded_number_of_forecasters():
    partition = Partition()
    partition.step(range(5), range(5), [(0, message(0, 1, forecaster=f"run {n}")) for n in range(300)])
    totals = partition.board.totals()
    assert len(totals) < 40
    assert sum(each.count for each in totals if each.forecaster not in ("streamcode", "naive")) == 300


def test_the_innsbruck_ensemble_scores_live_as_it_does_in_a_file(corpus):
    table = pd.read_csv(corpus / "forecasts/innsbruck_ensemble.csv", parse_dates=["date"])[:1500]
    times = (table.date - table.date[0]).dt.total_seconds().to_numpy()
    members = table.filter(like="rainfc").to_numpy()
    forecasts = [
        (-1e6, message(time - 8 * 86400, time, {"type": "ensemble", "members": row}))
        for time, row in zip(times.tolist(), members.tolist(), strict=True)
    ]
    partition = Partition()
    partition.step(forecasts=forecasts)
    for at in range(0, 1500, 300):
        partition.step(times[at : at + 300], table.rain[at : at + 300])
    live = {each.forecaster: each.summary() for each in partition.board.totals() if each.horizon == "8d"}
    assert live["acme"]["count"] == 1500
    assert live["acme"]["crps"] == pytest.approx(sc.Forecast.from_ensemble(members).crps(table.rain).mean())
    assert live["naive"]["mae"] > 8  # the row before would give about 4
