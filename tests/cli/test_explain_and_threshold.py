import json
import shlex

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from typer.testing import CliRunner

from streamcode import StreamcodeError
from streamcode.cli.main import application
from tests.support import info_examples

grid, random, tennis = info_examples.grid, info_examples.random, info_examples.tennis


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Save a table as t.csv, and run a command in this process."""
    monkeypatch.chdir(tmp_path)

    def invoke(table, command, **saving):
        pd.DataFrame(table).to_csv("t.csv", index=False, **saving)
        result = CliRunner().invoke(application(), shlex.split(command), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke


def test_explain_prints_the_ranking_the_rules_and_the_tree(run, tennis):
    table, play = tennis
    words = " ".join(run(table | {"play": play}, "explain t.csv --target play --tree").split())
    assert "outlook 0.2467" in words
    assert "outlook = sunny and humidity = high no 3 100" in words
    assert "| windy = true: no (2 of 2)" in words


def test_explain_as_json(run, random):
    a, b, c = random.integers(0, 2, (3, 400))
    table = {"a": a, "b": b, "c": c, "leak": a ^ b, "y": a ^ b}
    found = json.loads(run(table, "explain t.csv --target y --ignore leak --categorical a --json"))
    assert (found["selected"], found["held_out"]["accuracy"], len(found["ranking"])) == (["a", "b"], 1, 3)
    assert found["selection"]["information"] > 0.95 > 0.05 > found["selection"]["sum_of_members"]
    assert "a = 0" in found["rules"][0]["premise"]


def test_chosen_lags_come_as_a_forecast_command(run, random):
    valve = random.normal(size=1000)
    table = {"tank level": np.roll(valve, 3) + random.normal(0, 0.1, 1000), "valve": valve}
    found = json.loads(
        run(table, "explain t.csv --target 'tank level' --lags 4 --delimiter ';' --json", sep=";")
    )
    assert (
        found["forecast"] == "streamcode forecast t.csv --column 'tank level' --lag valve@3 '--delimiter=;'"
    )
    assert "tank level" in run(table, found["forecast"].removeprefix("streamcode "), sep=";")


def test_threshold_sets_the_criteria_side_by_side(run, grid):
    z, prior, likelihoods = grid
    table = {
        "z": np.tile(z, 2),
        "ill": np.repeat(["no", "yes"], 100),
        "n": (np.c_[prior] * likelihoods).ravel(),
    }
    command = "threshold t.csv --score z --outcome ill --weight n --miss-loss 10"
    words = " ".join(run(table, command).split())
    assert "Most information z > 54 0.9394 0.9475" in words
    assert "Least error z > 57" in words
    assert "Least loss z > 49" in words
    best = json.loads(run(table, f"{command} --json"))["thresholds"]["information"]
    assert (best["threshold"], best["bits"]) == (54, approx(0.474427, abs=1e-6))


def test_threshold_on_an_amount_with_gaps(run):
    table = {"pressure": [990, 995, 1010, 1020, 980], "mm": [5, 0.3, 0.2, 0, None]}
    found = json.loads(run(table, "threshold t.csv --score pressure --outcome mm --outcome-above 0.2 --json"))
    assert (found["rows"], found["thresholds"]["error"]["alarm"]) == (4, "pressure < 1010")


@pytest.mark.parametrize(
    "command", ["explain t.csv --target y", "threshold t.csv --score '<i>[red]x' --outcome y"]
)
def test_plots_keep_names_as_text_and_replace_nothing_unasked(run, tmp_path, command):
    table = {"<i>[red]x": np.arange(200), "y": np.arange(200) > 80}
    assert "<i>[red]x > 80" in run(table, f"{command} --plot p.html")
    assert "&lt;i&gt;[red]x" in (tmp_path / "p.html").read_text(encoding="utf-8")
    with pytest.raises(StreamcodeError, match="--force"):
        run(table, f"{command} --plot p.html")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("explain --target hieght", "no column 'hieght'"),
        ("threshold --score height --outcome flat", "constant"),
    ],
)
def test_an_error_is_one_line(streamcode, arguments, cause):
    result = streamcode(*arguments.split(), "-", input="height,flat\n1,a\n2,a\n")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr


def test_spellings_of_one_category_are_joined_unless_the_column_is_exact(run):
    table = {"load": range(6), "failed": ["no", "no", "No", "yes", "yes", "YES."]}
    assert "load > 2" in run(table, "threshold t.csv --score load --outcome failed --positive Yes")
    for option, classes in (("", 2), ("--text failed", 4)):
        assert (
            len(json.loads(run(table, f"explain t.csv --target failed --json {option}"))["classes"])
            == classes
        )


def test_a_column_that_cannot_be_read_can_be_ignored(run):
    table = {"day": ["01/02/2024", "03/04/2024"] * 5, "x": range(10), "y": [0] * 5 + [1] * 5}
    assert "x > 4.5" in run(table, "explain t.csv --target y --ignore day")


@pytest.mark.parametrize("lags", ["", "--lags 2"])
def test_explain_uses_the_local_hour_and_weekday(run, lags):
    local = np.datetime64("2026-01-05T00") + np.arange(1680)
    busy = np.is_busday(local.astype("M8[D]")) & (local.astype(int) % 24 >= 17)
    table = {"time": [f"{time}:00:00+09:00" for time in local], "busy": np.where(busy, "yes", "no")}
    found = json.loads(run(table, f"explain t.csv --target busy --json {lags}"))
    assert {"hour", "weekday"} <= {each["name"] for each in found["ranking"]}
    assert found["held_out"]["accuracy"] > 0.98
    assert lags or any("hour > 16" in rule["premise"] for rule in found["rules"])


def test_explain_suggests_no_lag_that_the_series_own_past_makes_useless(run):
    random = np.random.default_rng(0)
    level = random.normal(size=2000).cumsum()
    table = {"level": level, "copy": level + random.normal(size=2000)}
    found = json.loads(run(table, "explain t.csv --target level --lags 3 --json"))
    assert found["selected"] and found["forecast"] == "streamcode forecast t.csv --column level"


@pytest.mark.parametrize("lags", [0, 2])
def test_neither_serial_dates_nor_the_order_of_columns_change_an_explanation(run, random, lags):
    days, a = pd.date_range("2024-01-01", periods=200), random.integers(0, 2, 200)
    table = pd.DataFrame(
        {"date": days, "a": a, "twin": a, "y": 2 * np.roll(a, lags) + (days.day_of_week > 4)}
    )[::-1]
    serial = table.assign(date=(table.date - pd.Timestamp("1899-12-30")).dt.days).iloc[:, ::-1]
    first, second = (run(each, f"explain t.csv --target y --lags {lags} --json") for each in (table, serial))
    assert first == second
    assert "weekday" in json.loads(first)["selected"]
