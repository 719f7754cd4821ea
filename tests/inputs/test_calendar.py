"""Calendars are found from times alone, and continue as pandas' do."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from streamcode.inputs.calendar import find_calendar
from streamcode.inputs.zones import Times, Zone

SIX_DAYS = pd.offsets.CustomBusinessDay(weekmask="Mon Tue Wed Thu Fri Sat")
SOME_DAYS = pd.offsets.CustomBusinessDay(weekmask="Mon Wed Fri")
FREQUENCIES = [
    *["250ms", "7s", "15min", "h", "D", "3D", "B", "W-TUE", "2W", "4W", "30D", "bh", SIX_DAYS, SOME_DAYS],
    *["MS", "ME", "BME", "BMS", "SMS", "SME", "QS", "QE", "BQE", "YS", "YE", "WOM-3FRI", "LWOM-THU"],
]


def times_of(index):
    return Times.from_arrow(pa.array(index))


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("missing", [[], [3, 17, 18, 40]])
@pytest.mark.parametrize("frequency", FREQUENCIES, ids=str)
def test_times_continue_as_in_pandas(frequency, missing, zone):
    index = pd.date_range("2021-03-05", periods=90, freq=frequency, tz=zone)
    kept = np.delete(np.arange(70), missing)
    calendar = find_calendar(times_of(index[kept]))
    assert calendar.places.tolist() == kept.tolist()
    future = calendar.future(20)
    assert (calendar.times(future).instants == times_of(index[70:]).instants).all()
    assert calendar.locate(times_of(index[70:])).tolist() == future.tolist()
    assert calendar.weekday(future).tolist() == index[70:].day_of_week.tolist()
    assert calendar.hour(future).astype(int).tolist() == index[70:].hour.tolist()
    assert (calendar.day_of_year(future) + 1).tolist() == index[70:].day_of_year.tolist()
    assert (calendar.month(future) + 1).tolist() == index[70:].month.tolist()


@pytest.mark.parametrize(
    ("frequency", "counts"), [("h", (24, 168, 8765.82)), ("B", (1, 5, 260.89)), ("bh", (8, 40, 2087.1))]
)
def test_places_in_a_day_week_and_year(frequency, counts):
    calendar = find_calendar(times_of(pd.date_range("2024-01-01", periods=200, freq=frequency)))
    assert (calendar.per_day, calendar.per_week, calendar.per_year) == pytest.approx(counts, abs=0.01)


def test_the_thirtieth_survives_february():
    days = [pd.Timestamp("2018-01-30") + pd.DateOffset(months=count) for count in range(25)]
    calendar = find_calendar(times_of(days))
    assert calendar.times(calendar.future(2)).text() == ["2020-02-29", "2020-03-30"]


def test_stated_offsets_give_local_time_and_the_last_one_goes_on():
    index = pd.date_range("2024-01-01", "2024-04-19", freq="B", tz="America/New_York")
    instants = times_of(index).instants
    offsets = (index.tz_localize(None).to_numpy("M8[us]") - instants).view(np.int64)
    calendar = find_calendar(Times(instants, Zone.stated(instants.view(np.int64), offsets)))
    assert calendar.times(calendar.future(1)).text() == ["2024-04-22 00:00:00-04:00"]


@pytest.mark.parametrize(("frequency", "seconds"), [("h", 90), ("h", 1000), ("B", 600), ("min", 2)])
def test_jitter_is_taken_out(frequency, seconds):
    index = pd.date_range("2024-01-01", periods=401, freq=frequency)
    kept = np.delete(np.arange(400), [7, 100, 101])
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-seconds, seconds + 1, len(kept)), "s")
    calendar = find_calendar(times_of(index[kept] + jitter))
    assert calendar.places.tolist() == kept.tolist()
    assert calendar.times(calendar.future(1)).instants[0] == index[400]


def test_a_free_running_clock_goes_on_from_its_last_time():
    ticks = np.cumsum(np.random.default_rng(0).normal(61.3e6, 1e6, 500)).astype(np.int64)
    calendar = find_calendar(Times(ticks.view("M8[us]")))
    assert calendar.places.tolist() == list(range(500))
    assert calendar.times([500]).instants.view(np.int64)[0] - ticks[-1] == pytest.approx(61.3e6, rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_times_at_random_keep_no_calendar(seed):
    ticks = np.cumsum(np.random.default_rng(seed).exponential(60e6, 300)).astype(np.int64)
    assert find_calendar(Times(ticks.view("M8[us]"))) is None
    assert find_calendar(Times(ticks[:1].view("M8[us]"))) is None
