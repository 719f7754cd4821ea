"""However a file writes its times, its series is in order and goes on from the last."""

import io

import pandas as pd
import pytest

from streamcode.errors import DataError
from streamcode.forecast.series import series_of

DAYS = pd.date_range("2024-03-20", "2024-04-22")
MONTHS = pd.date_range("2020-01-01", "2023-04-01", freq="MS")
HOURS = pd.date_range("2024-05-01 01:00", "2024-05-04 00:00", freq="h")
WEEKS = pd.date_range("2020-11-02", periods=20, freq="7D")
QUARTERS = pd.period_range("2004Q1", "2008Q4", freq="Q")
NEW_YORK = pd.date_range("2024-01-01", "2024-04-19", freq="B", tz="America/New_York")
EPOCHS = (DAYS - pd.Timestamp(0)).days * 86400
ENDS = [f"{hour - pd.Timedelta('1h'):%Y-%m-%d} {hour.hour or 24:02}:00" for hour in HOURS]
SPELLINGS = [
    ("unix", EPOCHS, "2024-04-23"),
    ("t", EPOCHS * 1000, "2024-04-23"),
    ("openTime", EPOCHS * 10**9, "2024-04-23"),
    ("when", DAYS.strftime("%Y%m%d"), "2024-04-23"),
    ("Date", (DAYS - pd.Timestamp("1899-12-30")).days, "2024-04-23"),
    ("date", DAYS.strftime("%d/%m/%y"), "2024-04-23"),
    ("date", DAYS.strftime("%d.%m.%y"), "2024-04-23"),
    ("date", DAYS.strftime('"%a, %d %b %Y"'), "2024-04-23"),
    ("year,month,day", DAYS.strftime("%Y,%m,%d"), "2024-04-23"),
    *(("date", MONTHS.strftime(form), "2023-05-01") for form in ("%b-%y", "%m/%Y", "%Y%m", "%YM%m", "%B %Y")),
    *(("q", QUARTERS.strftime(form), "2009-01-01") for form in ("%Y-Q%q", "%YQ%q", "Q%q %Y")),
    ("week", WEEKS.strftime("%G-W%V"), "2021-03-22"),
    ("Year", range(1990, 2020), "2020-01-01"),
    ("Date,Time", HOURS.strftime("%Y-%m-%d,%H:%M:%S"), "2024-05-04 01:00:00"),
    ("Date,Time", HOURS.strftime("%Y%m%d,%I:%M %p"), "2024-05-04 01:00:00"),
    ("Date,Time", [end.replace(" ", ",") for end in ENDS], "2024-05-04 01:00:00"),
    ("date", ENDS, "2024-05-04 01:00:00"),
    ("Date,Hour", [end.replace(" ", ",")[:-3] for end in ENDS], "2024-05-04 01:00:00"),
    ("station,YYYYMMDD,HH", HOURS.strftime("a,%Y%m%d,%H"), "2024-05-04 01:00:00"),
    ("Year,Month", MONTHS.strftime("%Y,%B"), "2023-05-01"),
    ("Year,Period", MONTHS.strftime("%Y,M%m"), "2023-05-01"),
    ("Year,Quarter", QUARTERS.strftime("%Y,%q"), "2009-01-01"),
    ("YEAR,DOY", DAYS.strftime("%Y,%j"), "2024-04-23"),
    ("year,week", WEEKS.strftime("%G,%V"), "2021-03-22"),
    ("week", WEEKS.strftime("%G%V"), "2021-03-22"),
    ("exported,date", DAYS.strftime("2024-05-01,%Y-%m-%d"), "2024-04-23"),
    ("stamp", HOURS.strftime("%Y%m%d%H"), "2024-05-04 01:00:00"),
    ("stamp", HOURS.strftime("%Y%m%dT%H%M%SZ"), "2024-05-04 01:00:00+00:00"),
    ("date", NEW_YORK, "2024-04-22 00:00:00-04:00"),
    ("date", NEW_YORK.strftime("%d/%m/%Y %H:%M %z"), "2024-04-22 00:00:00-04:00"),
]


def newest_first(names, times):
    return f"{names},value\n" + "".join(reversed([f"{time},{row}.5\n" for row, time in enumerate(times)]))


def series(table):
    return series_of(table, "value", table.timeline(besides="value"), [], lambda text: None)


@pytest.mark.parametrize(("names", "times", "due"), SPELLINGS, ids=[str(each[1][0]) for each in SPELLINGS])
def test_a_newest_first_file_goes_on_from_its_latest_time(read, names, times, due):
    table = read(newest_first(names, times))
    found = series(table)
    assert (table.measures, found.values.tolist()) == (["value"], [row + 0.5 for row in range(len(times))])
    assert found.next_times(1).text() == [due]


@pytest.mark.parametrize(
    ("name", "times", "option"),
    [
        ("date", DAYS.strftime("%b-%d"), "--date-format"),
        ("date", DAYS.strftime("%d-%b"), "--date-format"),
        ("when", DAYS.strftime("%m/%d"), "--time none"),
        ("date", DAYS.strftime("%y-%m-%d"), "--date-format"),
        ("Datum", [f"{day}. März 2024" for day in range(1, 20)], "--date-format"),
        ("time", range(30), "--time none"),
        ("time", range(3_792_000_000, 3_792_090_000, 3600), "--time none"),
        ("日付", DAYS.strftime("%Y年%m月%d日"), "--date-format"),
        ("site,when", DAYS.strftime("a,%a %b %d %H:%M:%S %Y"), "--date-format"),
        ("date", DAYS.strftime("%d%m%Y"), "--date-format"),
        ("Period", [f"{2000 + at}-{at + 1:02}" for at in range(12)], "financial year"),
        ("date", [f"1402/07/{day:02}" for day in range(1, 31)], "another calendar"),
        ("date", pd.date_range("1950", "1985", freq="MS").strftime("%d-%b-%y"), "--century"),
    ],
)
def test_times_that_the_file_leaves_open_name_the_option(read, name, times, option):
    with pytest.raises(DataError, match=option):
        series(read(newest_first(name, times)))


@pytest.mark.parametrize(("first", "last", "century"), [(1950, 1985, 1900), (1950, 2015, None)])
def test_years_of_two_digits_run_on_unbroken(read, first, last, century):
    times = pd.date_range(str(first), str(last), freq="MS").strftime("%d-%b-%y")
    assert series(read(newest_first("date", times), century=century)).next_times(1).text() == [
        f"{last}-02-01"
    ]


@pytest.mark.parametrize("names", ["id", "time", "response_time"])
def test_counts_and_lengths_of_time_are_no_dates(read, names):
    assert read(f"{names},value\n" + "".join(f"{row},1.5\n" for row in range(1990, 2020))).timeline() is None


@pytest.mark.parametrize(
    ("index", "due"), [(MONTHS.to_period("M"), "2023-05-01"), (NEW_YORK[:49], "2024-03-08 00:00:00-05:00")]
)
def test_parquet_keeps_its_periods_and_zones(read, index, due):
    pd.DataFrame({"value": 1.5}, index[::-1]).to_parquet(file := io.BytesIO())
    assert series(read(file.getvalue())).next_times(1).text() == [due]


@pytest.mark.parametrize(("late", "due"), [("2024-05-04 24:00", "2024-05-05T00:00"), ("", "NaT")])
def test_a_late_row_may_spell_its_time_otherwise(read, late, due):
    rows = [f"{time},1.5\n" for time in [*HOURS, late]]
    assert read("t,value\n" + "".join(rows))["t"][-2:].astype("M8[m]").astype(str).tolist() == [
        "2024-05-04T00:00",
        due,
    ]


def test_a_week_of_the_month_is_no_week_of_the_year(read):
    assert read(newest_first("Year,Month,Week", MONTHS.strftime("%Y,%m,1"))).time_columns() == [
        "Year",
        "Month",
    ]
