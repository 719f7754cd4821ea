import numpy as np
import pytest
from scipy import stats

import streamcode as sc
from streamcode import Forecast

RANDOM = np.random.default_rng(8)
SIGNAL, NOISE, SLIP = RANDOM.normal(size=(3, 3000))
X = 2 * SIGNAL + NOISE
PRIOR = Forecast.normal(0, 5**0.5)


def scores(centre, rows=slice(None)):
    return sc.score(Forecast.normal(centre[rows], 1), X[rows], PRIOR, valid=np.arange(3000)[rows])


def test_totals_are_the_same_however_the_rows_are_added():
    whole, parts = sc.Scoreboard(), sc.Scoreboard()
    for name, centre in (("good", 2 * SIGNAL), ("worse", 2 * SIGNAL + SLIP / 2)):
        whole.add(name, scores(centre))
        for rows in np.array_split(np.arange(3000), 7):
            parts.add(name, sc.score(Forecast.normal(centre[rows], 1), X[rows], PRIOR))
    for first, second in zip(whole.totals(), parts.totals(), strict=True):
        learned = {"scaled_error": 0}  # each call learns its scale anew
        assert first.sums | learned == pytest.approx(second.sums | learned)
    for board in (whole, parts):
        top, bottom = board.ranking()
        assert (top.forecaster, top.rank, top.rival, top.shared, top.significant) == (
            "good",
            1,
            "worse",
            3000,
            True,
        )
        assert top.lead == pytest.approx(top.score - bottom.score)


def test_picking_the_easy_outcomes_does_not_win():
    board = sc.Scoreboard()
    board.add("everything", scores(2 * SIGNAL))
    board.add("picky", scores(2 * SIGNAL + SLIP / 2, np.abs(SIGNAL) > 1.5))
    top, bottom = board.ranking()
    assert top.forecaster == "everything"
    assert top.score < bottom.score


def test_horizons_and_separate_outcomes_are_not_compared():
    board = sc.Scoreboard(by="crps")
    for name, horizon, rows in [("a", 10, slice(99)), ("b", 2, slice(99)), ("c", 2, slice(99, None))]:
        board.add(name, scores(SIGNAL, rows), horizon)
    found = [(each.horizon, each.forecaster, each.rank, each.rival) for each in board.ranking()]
    assert found == [("2", "b", None, None), ("2", "c", None, None), ("10", "a", 1, None)]


def test_a_loss_ranks_the_lowest_first():
    board = sc.Scoreboard(by="absolute_error")
    board.add("bad", scores(SIGNAL))
    board.add("good", scores(2 * SIGNAL))
    assert [each.forecaster for each in board.ranking()] == ["good", "bad"]
    with pytest.raises(sc.OptionError, match="choose from"):
        sc.Scoreboard(by="luck")


def test_without_correlation_the_test_is_students():
    first = NOISE[:100] + 0.4 * (-1) ** np.arange(100)
    expected = stats.ttest_rel(first, 0.1 + 0 * first)
    assert sc.diebold_mariano(first, 0.1) == pytest.approx((expected.statistic, expected.pvalue))
    assert sc.diebold_mariano(first, first) == (0, 1)
    assert np.isnan(sc.diebold_mariano([1, 2], [0, 0])).all()


@pytest.mark.parametrize("overlap", [1, 8])
def test_equal_forecasters_seldom_differ_significantly(overlap):
    noise = np.random.default_rng(overlap).normal(size=(600, 400))
    p_values = [sc.diebold_mariano(np.convolve(each, np.ones(overlap), "valid"), 0)[1] for each in noise]
    assert 0.025 < np.mean(np.less(p_values, 0.05)) < 0.09


def test_copies_of_a_series_are_no_further_evidence():
    p_values = []
    for copies in (1, 20):
        board, rows = sc.Scoreboard(), np.tile(np.arange(100), copies)
        for name, slip in (("a", SLIP), ("b", SLIP[::-1])):
            forecast = Forecast.normal((2 * SIGNAL + slip)[rows], 1)
            board.add(
                name,
                sc.score(
                    forecast, X[rows], PRIOR, valid=rows, series=np.arange(len(rows)) // 100, resolution=0
                ),
            )
        p_values.append(board.ranking()[0].p_value)
    assert p_values[0] == pytest.approx(p_values[1])
