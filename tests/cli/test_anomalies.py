import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from streamcode.cli.main import application
from streamcode.errors import DataError

ROWS = np.arange(900)
NOISE = np.random.default_rng(3).normal(size=(2, len(ROWS))).round(2)
TABLE = pd.DataFrame(
    {
        "time": pd.date_range("2026-01-01", periods=len(ROWS), freq="min"),
        "<b>flow": NOISE[0] + 12 * (ROWS == 700),
        "heat": NOISE[1] - 12 * (ROWS == 400),
    }
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *options):
        table.to_csv("in.csv", index=False)
        return CliRunner().invoke(application(), ["anomalies", "in.csv", *options], catch_exceptions=False)

    return run


def alarms(result, *names):
    return [tuple(each[name] for name in names) for each in json.loads(result.stdout)["alarms"]]


def test_every_column_is_watched_and_each_alarm_says_why(run):
    assert alarms(run(TABLE, "--json"), "row", "time", "column", "reason") == [
        (401, "2026-01-01T06:40:00", "heat", "low"),
        (701, "2026-01-01T11:40:00", "<b>flow", "high"),
    ]
    printed = run(TABLE, "--column", "heat").stdout
    assert "low: a value far below those seen before" in printed
    assert printed.endswith("1 alarm in 900 samples.\n")


def test_rows_are_those_of_the_file_whatever_its_order_and_series(run):
    assert alarms(run(TABLE[::-1], "--json"), "row") == [(500,), (200,)]
    long = TABLE.melt("time", var_name="sensor")
    assert alarms(run(long, "--series", "sensor", "--json"), "row", "series") == [
        (1301, "heat"),
        (701, "<b>flow"),
    ]
    with pytest.raises(DataError, match="pass --series 'sensor'"):
        run(long)


def test_the_alarms_are_written_and_drawn(run, tmp_path):
    run(TABLE, "-o", "alarms.csv", "--plot", "alarms.html")
    assert pd.read_csv("alarms.csv")["value"].tolist() == [TABLE["heat"][400], TABLE["<b>flow"][700]]
    page = (tmp_path / "alarms.html").read_text()
    assert "a value far above those seen before" in page
    assert "lt;b" in page


def test_too_few_rows_are_said_to_be(run):
    result = run(TABLE[:20], "--csv")
    assert result.stdout == "row,time,column,value,bits,reason\n"
    assert "has 20 values, and the first 72 raise no alarm" in result.stderr
    with pytest.raises(DataError, match="no column of numbers"):
        run(TABLE[["time"]])
