import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streamcode as sc

pytestmark = pytest.mark.filterwarnings("error")


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count)


def long(name, times, values, **inputs):
    return pd.DataFrame({"unique_id": name, "ds": times, "y": values, **inputs})


def months(count, start="2020-01-01"):
    return pd.date_range(start, periods=count, freq="MS")


SALES = pd.concat(
    long(name, months(count), 100 + 20 * (months(count).month == 12) + noise(count, count))
    for name, count in (("z", 46), ("a", 34), ("m", 58))
)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_frame_of_the_same_kind_comes_back(make):
    found = sc.forecast_table(make(SALES), horizon=3, quantiles=[0.025, 0.5])
    assert type(found) is type(make(SALES))
    found = found if isinstance(found, pd.DataFrame) else found.to_pandas()
    assert list(found) == ["unique_id", "ds", "mean", "q0.025", "q0.5"]
    assert "".join(found.unique_id) == "zzzaaammm"
    assert list(found.ds[:3]) == list(months(3, "2023-11-01"))
    assert found["q0.5"].tolist() == pytest.approx([100, 120, 100] * 3, abs=3)


def many_shops():
    words = np.resize(list("abcdef"), 30)
    return pd.concat(long(name, months(30), 50 + noise(30, name).cumsum(), word=words) for name in range(20))


def test_the_order_of_rows_does_not_matter():
    table = many_shops()
    one, other = (
        sc.forecast_table(each, 3).sort_values(["unique_id", "ds"], ignore_index=True)
        for each in (table, table.sample(frac=1, random_state=0))
    )
    pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_the_row_labels_that_arrow_keeps_are_no_input():
    assert sc.forecast_table(pa.table(SALES), 3)["mean"].to_pylist() == list(
        sc.forecast_table(SALES, 3)["mean"]
    )


def test_later_rows_do_not_choose_a_backtests_inputs():
    table = many_shops().assign(opened=0)
    late = table.ds >= months(30)[-6]
    changed = table.assign(y=table.y + 50 * late, word=table.word.where(~late, "new"), opened=late)
    said = sc.forecast_table(table[~late], 6)["mean"].tolist()
    assert sc.backtest_table(changed, 6)["mean"].tolist() == said


def test_a_column_of_events_may_be_blank_on_ordinary_days():
    days = pd.date_range("2023-01-01", periods=410)
    fair = (noise(410, 1) > 1.5) & (np.arange(410) < 400) | (np.arange(410) == 403)
    table = long("a", days, 100 + 40 * fair + noise(410), event=np.where(fair, "fair", None))
    found = sc.forecast_table(table[:400], 10, future=table[400:].drop(columns="y"))
    assert found["q0.5"].tolist() == pytest.approx(100 + 40 * fair[400:], abs=3)


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (np.arange(20) * 5, 100),
        (pd.period_range("2020Q1", periods=20, freq="Q"), pd.Period("2025Q1")),
        (pd.bdate_range("2024-01-01", periods=20).date, pd.Timestamp("2024-01-29").date()),
        (months(20).astype(str), pd.Timestamp("2021-09-01")),
        (
            pd.date_range("2024-03-11", periods=20, tz="Europe/Berlin"),
            pd.Timestamp("2024-03-31", tz="Europe/Berlin"),
        ),
    ],
)
def test_times_go_on_in_their_own_type(times, following):
    assert sc.forecast_table(long(7, times, noise(20)), 1).ds[0] == following


def test_series_may_keep_different_calendars():
    days, weeks = (pd.date_range("2024-01-01", periods=30, freq=step) for step in ("D", "7D"))
    found = sc.forecast_table(pd.concat([long("d", days, noise(30)), long("w", weeks, noise(30))]), 1)
    assert list(found.ds) == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-07-29")]


def test_a_season_keeps_to_local_time_over_missing_rows_and_a_change_of_clocks():
    hours = pd.date_range("2024-03-01", "2024-03-30 23:00", freq="h", tz="Europe/Berlin")
    table = long("a", hours, 10 + 90 * (hours.hour == 15) + noise(len(hours)))
    found = sc.forecast_table(table[noise(len(hours), 1) < 1.3], 47)
    assert found.ds[found["q0.5"] > 20].dt.hour.tolist() == [15, 15]
    assert found["q0.5"].max() == pytest.approx(100, abs=3)


def test_irregular_rows_are_binned():
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.random.default_rng(0).uniform(0, 30, 700), "D")
    with pytest.warns(UserWarning, match="averaged"):
        found = sc.forecast_table(long("a", times, 50.0 * (times.hour >= 12) + noise(700)), 24)
    assert np.abs(found["q0.5"] - 50 * (found.ds.dt.hour >= 12)).mean() < 5


def test_awkward_series_do_not_stop_the_rest():
    odd = [long("gaps", months(9), np.nan), long("one", months(1), 5.5), long("flat", months(30), 2.5)]
    with pytest.warns(UserWarning, match="'gaps': no value"):
        found = sc.forecast_table(pd.concat([*odd, SALES]), 2).set_index("unique_id")
    assert found["mean"].isna().tolist() == [True] * 2 + [False] * 10
    assert found["q0.5"][2:6].tolist() == pytest.approx([5.5, 5.5, 2.5, 2.5], rel=0.02)
    assert found.ds["one"].iloc[0] == pd.Timestamp("2020-02-01")
    assert sc.forecast_table(SALES[:0], 2).empty
    assert sc.forecast_table(SALES[:1], 1)["q0.5"][0] == pytest.approx(SALES.y.iloc[0], rel=0.02)


def test_short_series_learn_from_each_other():
    values = 50 + 5 * noise(300 * 14).reshape(300, 14)
    table = long(np.repeat(np.arange(300), 8), np.tile(np.arange(8), 300), values[:, :8].ravel())
    together = sc.forecast_table(table, 6)["q0.5"].to_numpy().reshape(300, 6)
    alone = [sc.forecast_table(table[table.unique_id == name], 6)["q0.5"] for name in range(40)]
    assert np.abs(together[:40] - 50).mean() < 0.9 * np.abs(np.array(alone) - 50).mean()


def shop():
    days = pd.date_range("2021-01-01", "2023-12-28")
    offer = np.random.default_rng(0).choice(["none", "sale"], len(days), p=[0.8, 0.2])
    closed = (
        (days.month == 12) & days.day.isin([25, 26])
        | (days.day_of_year == 1)
        | (days.strftime("%m%d").isin(["0501", "1003"]))
    )
    return long("a", days, 100 + 30 * (offer == "sale") - 60 * closed + noise(len(days)), offer=offer)


def test_future_inputs_and_holidays_are_used():
    past, coming = shop()[:-10], shop()[-10:]
    found = sc.forecast_table(past, 10, future=coming[["ds", "offer"]], holidays="DE")
    errors = np.abs(found["q0.5"].to_numpy() - coming.y.to_numpy())
    assert np.median(errors) < 3 and errors.max() < 30
    tested = sc.backtest_table(shop(), 10, windows=2, known=["offer"], holidays="DE")
    assert tested.y.tolist() == shop().y[-20:].tolist()
    assert tested["q0.5"][10:].tolist() == found["q0.5"].tolist()


def test_an_input_that_is_not_known_in_advance_is_read_one_row_back():
    lead = noise(501, 1)
    found = sc.backtest_table(long("a", range(500), 9 * lead[:-1] + noise(500), lead=lead[1:]), 1, windows=8)
    assert np.abs(found["q0.5"] - found.y).mean() < 2


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (SALES, {"value": "yy"}, "did you mean 'y'"),
        (SALES.assign(y="a"), {}, "must hold numbers"),
        (SALES.assign(ds="soon"), {}, "must hold times"),
        (SALES.assign(y=np.inf), {}, "must be finite"),
        (SALES.assign(unique_id=None), {}, "is blank"),
        (SALES, {"quantiles": [50]}, "between 0 and 1"),
        (SALES, {"holidays": "Atlantis"}, "no holidays"),
        (SALES, {"future": SALES.assign(heat=1)}, "'heat'"),
        (SALES.assign(heat=1), {"future": SALES.assign(heat=1)}, "steps after"),
        ([1, 2], {}, "pandas, polars or Arrow"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises(sc.StreamcodeError, match=message):
        sc.forecast_table(table, **options)
