import csv
import io
import json

import numpy as np
import pytest
from typer.testing import CliRunner

import streamcode as sc
from streamcode.cli.main import application

HOURS = np.datetime64("2026-01-01T00") + np.arange(400)
LOAD = np.round(
    50 + 10 * np.sin(np.arange(400) * np.pi / 12) + np.random.default_rng(0).standard_normal(400), 2
)


@pytest.fixture
def forecast(tmp_path, monkeypatch):
    """Run the command on a CSV file of these columns."""
    monkeypatch.chdir(tmp_path)

    def run(columns, *options):
        cells = [
            each.astype("M8[s]") if np.asarray(each).dtype.kind == "M" else each for each in columns.values()
        ]
        with open("in.csv", "w", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*cells, strict=True)])
        result = CliRunner().invoke(application(), ["forecast", "in.csv", *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in options else result.stdout

    return run


def test_the_next_steps_are_the_forecasters(forecast):
    found = forecast({"time": HOURS, "load": LOAD}, "--horizon", "3", "--quantiles", "0.9,0.1", "--json")
    forecaster = sc.Forecaster(seasons=[24, 168, "auto"])
    forecaster.update(LOAD)
    assert [[row["q0.1"], row["q0.9"]] for row in found["forecasts"]] == forecaster.forecast(3).quantile(
        [0.1, 0.9]
    ).tolist()
    assert (found["seasons"], found["forecasts"][0]["time"]) == ([24], "2026-01-17T16:00:00")


def test_the_table_shows_enough_digits_to_tell_quantiles_apart(forecast):
    lines = forecast({"[bold]rate": 1000 + LOAD / 1000}).splitlines()
    assert lines[0] == "[bold]rate: the next 10 steps; repeats every 24"
    assert len(set(lines[3].split()[2:])) == 5


def test_a_backtest_gives_scores_and_rows(forecast):
    columns = {"time": HOURS, "load": LOAD}
    rows = list(csv.DictReader(io.StringIO(forecast(columns, "--backtest", "--horizon", "2", "--csv"))))
    assert [float(row["q0.5"]) for row in rows[2:]] == sc.backtest(
        LOAD, 2, seasons=[24, 168, "auto"]
    ).quantile(0.5)[2:, 0].tolist()
    scores = forecast(columns, "--backtest", "--json")["scores"]
    assert scores["last value"]["mae"] == pytest.approx(np.abs(np.diff(LOAD))[23:].mean())
    assert scores["streamcode"]["crps"] < scores["seasonal naive (24)"]["crps"]
    assert "last value" in forecast(columns, "--backtest")


def test_newest_first_gives_the_same_forecast(forecast):
    assert forecast({"time": HOURS[::-1], "load": LOAD[::-1]}) == forecast({"time": HOURS, "load": LOAD})


def test_a_skipped_time_is_a_gap(forecast):
    kept = np.arange(400) % 97 != 50
    blank = np.where(kept, LOAD.astype(str), "")
    assert forecast({"time": HOURS[kept], "load": LOAD[kept]}) == forecast({"time": HOURS, "load": blank})


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (np.arange("2025-01", "2026-02", dtype="M8[M]").astype("M8[D]"), ["2026-02-01", "2026-03-01"]),
        (np.arange("2025-01", "2026-04", 3, dtype="M8[M]").astype("M8[D]") - 1, ["2026-03-31", "2026-06-30"]),
        (np.busday_offset("2026-01-01", np.arange(11)), ["2026-01-16", "2026-01-19"]),
        (np.datetime64("2026-01-05") + 7 * np.arange(4), ["2026-02-02", "2026-02-09"]),
    ],
)
def test_times_go_on_by_their_calendar(forecast, times, following):
    found = forecast({"day": times, "load": LOAD[: len(times)]}, "--horizon", "2", "--json")
    assert [row["time"][:10] for row in found["forecasts"]] == following


@pytest.mark.parametrize(("lag", "horizon"), [("sky@1", 1), ("sky@0", 1), ("sky@3", 3)])
def test_a_backtest_takes_its_words_from_earlier_rows_only(forecast, lag, horizon):
    sky = np.random.default_rng(1).choice(["fog", "rain", "sun", "wind"], 400)
    sky[250:] = np.resize(["dust", "hail"], 150)
    columns = {"sky": sky, "y": LOAD / 100 + 5 * np.roll(sky == "sun", int(lag[-1]))}
    options = ["--column", "y", "--backtest", "--json", "--lag", lag, "--horizon", str(horizon)]
    whole = forecast(columns, *options)["forecasts"]
    start = forecast({name: column[:250] for name, column in columns.items()}, *options)["forecasts"]
    assert (len(whole), whole[:250]) == (400, start)
    assert np.abs([row["q0.5"] for row in whole[150:250]] - columns["y"][150:250]).mean() < 1


def test_lags_of_numbers_and_of_words_are_used(forecast):
    random = np.random.default_rng(1)
    wind, heat = random.choice(["north", "south"], 400), random.standard_normal(400)
    columns = {
        "wind": wind,
        "a@b": heat,
        "y": np.roll(heat, 2) + 2 * np.roll(wind == "north", 1) + LOAD / 100,
    }
    options = ["--column", "y", "--backtest", "--json"]
    helped = forecast(columns, *options, "--lag", "wind@1", "--lag", "a@b@2", "--lag", "y@1")
    assert (
        helped["scores"]["streamcode"]["mae"]
        < 0.2 * forecast(columns, *options)["scores"]["streamcode"]["mae"]
    )


@pytest.mark.parametrize("options", [["--backtest"], ["--horizon", "1"]])
def test_files_are_written_but_not_overwritten(forecast, tmp_path, options):
    columns = {"time": HOURS, "<b>load": LOAD}
    forecast(columns, *options, "--plot", "fan.html", "-o", "rows.csv")
    page = (tmp_path / "fan.html").read_text(encoding="utf-8")
    assert '"name":"90%"' in page and "lt;b" in page
    assert "q0.95" in (tmp_path / "rows.csv").read_text()
    with pytest.raises(sc.StreamcodeError, match="--force"):
        forecast(columns, "-o", "rows.csv")


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": LOAD, "b": LOAD}, [], "--column: 'a', 'b'"),
        ({"load": [*LOAD[:9], "about 5", *LOAD[9:]]}, [], "row 10 has 'about 5'"),
        ({"day": [f"0{day}/07/2024" for day in range(1, 10)], "load": LOAD[:9]}, [], "column 'day'"),
        ({"load": LOAD}, ["--column", "lod"], "did you mean 'load'"),
        ({"load": LOAD}, ["--lag", "load"], "such as wind@2"),
        ({"load": LOAD}, ["--quantiles", "5,95"], "between 0 and 1"),
        ({"load": LOAD}, ["--horizon", "0"], "horizon must be"),
        ({"load": LOAD}, ["--backtest", "--horizon", "400"], "400 or more rows before"),
        ({"time": HOURS.repeat(2)[:400], "load": LOAD}, [], "several series"),
        (
            {"id": np.repeat(["a", "b"], 50), "time": HOURS[np.r_[:50, 40:90]], "y": LOAD[:100]},
            [],
            "--series 'id'",
        ),
    ],
)
def test_mistakes_are_named(forecast, columns, options, message):
    with pytest.raises(sc.StreamcodeError, match=message):
        forecast(columns, *options)


def test_several_series_are_forecast_and_backtested_by_name(forecast):
    columns = {
        "shop": np.repeat(["b", "shut", "a"], 100),
        "time": np.tile(HOURS[:100], 3),
        "load": [*LOAD[:100], *[""] * 100, *LOAD[:100] * 10],
    }
    rows = forecast(columns, "--series", "shop", "--horizon", "2", "--json")["forecasts"]
    assert [row["shop"] for row in rows] == list("bbaa")
    assert [row["q0.5"] for row in rows] == pytest.approx([*LOAD[100:102], *LOAD[100:102] * 10], rel=0.06)
    tested = forecast(columns, "--series", "shop", "--backtest", "--json")
    assert [each["name"] for each in tested["series"] if "streamcode" in each["scores"]] == ["b", "a"]
    assert "shop" in forecast(columns, "--series", "shop") and "shop" in forecast(
        columns, "--series", "shop", "--backtest"
    )


@pytest.mark.parametrize("options", [[], ["--lag", "heat@0"], ["--holidays", "US"]])
def test_blank_rows_at_the_end_are_forecast_from_their_inputs(forecast, options):
    heat = np.random.default_rng(1).normal(20, 5, 400)
    load = LOAD + 3 * np.abs(heat - 20)
    columns = {"time": HOURS, "load": [*load[:-6], *[""] * 6], "heat": heat}
    rows = forecast(columns, "--column", "load", "--json", *options)["forecasts"]
    assert [row["time"][11:13] for row in rows] == ["10", "11", "12", "13", "14", "15"]
    assert [row["q0.5"] for row in rows] == pytest.approx(load[-6:], abs=5)


def test_a_peak_keeps_its_local_hour_when_the_clocks_change(forecast):
    instants = np.datetime64("2024-03-09T23") + np.arange(551)
    offsets = 1 + (instants >= np.datetime64("2024-03-31T01"))
    local = instants + offsets
    times = [f"{time}:00+0{offset}:00" for time, offset in zip(local, offsets, strict=True)]
    values = 10 + 90 * (local.astype(int) % 24 == 15) + np.resize(LOAD, 551) / 100
    rows = forecast({"time": times, "load": values}, "--horizon", "24", "--json")["forecasts"]
    assert [(row["time"][11:13], round(row["q0.5"], -1)) for row in rows if row["q0.5"] > 20] == [("15", 100)]


def test_a_series_that_has_ended_does_not_hide_the_blank_rows_of_the_others(forecast):
    heat = np.random.default_rng(1).normal(20, 5, 100)
    load = [*(LOAD[:100] + 3 * heat)[:-2], "", ""]
    columns = {
        "shop": ["a"] * 100 + ["b"] * 100 + ["gone"] * 30,
        "time": HOURS[np.r_[:100, :100, :30]],
        "load": [*load, *load, *[4] * 30],
        "heat": heat[np.r_[:100, :100, :30]],
    }
    rows = forecast(columns, "--series", "shop", "--column", "load", "--json")["forecasts"]
    assert [row["q0.5"] for row in rows] == pytest.approx([*(LOAD[:100] + 3 * heat)[-2:]] * 2 + [4, 4], abs=5)
