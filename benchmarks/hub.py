"""Scores a made-up forecast hub, against the time that pandas takes to read it: python benchmarks/hub.py.

The hub has 50 models and 5 million quantile rows. Each command runs in a process of its own.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy.special import ndtri

LEVELS = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
MODELS, PLACES, WEEKS, HORIZONS = 50, 30, 41, 4
READ = """
import sys, time, pandas
started = time.process_time()
pandas.read_csv(sys.argv[1])
print(time.process_time() - started)
"""


def submissions():
    """A table for each model, which skips a tenth of its forecasts."""
    random = np.random.default_rng(0)
    cases = np.rint(np.exp(7 + random.normal(0, 0.2, (PLACES, WEEKS + HORIZONS)).cumsum(axis=1)))
    for model in range(MODELS):
        place, week, lead = np.nonzero(random.random((PLACES, WEEKS, HORIZONS)) < 0.9)
        observed, width = cases[place, week + lead], (0.1 + model / 200) * np.sqrt(1 + lead)
        shifts = random.normal(size=(len(place), 1)) + ndtri(LEVELS)
        saturday = np.datetime64("2024-01-06") + 7 * week
        columns = {
            "model": np.full(len(place), f"team{model}-model"),
            "location": np.strings.add("L", place.astype(str)),
            "forecast_date": saturday - 5,
            "target_end_date": saturday + 7 * lead,
            "horizon": lead + 1,
            "observed": observed,
        }
        yield pa.table(
            {name: np.repeat(each, len(LEVELS)) for name, each in columns.items()}
            | {"quantile_level": np.tile(LEVELS, len(place))}
            | {"predicted": (observed[:, None] * np.exp(width[:, None] * shifts)).round(1).ravel()}
        )


def run(*command):
    """What a command prints, its CPU seconds and its peak memory in GB."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return printed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path, rows = Path(folder, "hub.csv"), 0
        with path.open("wb") as file:
            for table in submissions():
                csv.write_csv(table, file, csv.WriteOptions(include_header=not rows, quoting_style="none"))
                rows += len(table)
        peer = float(run(sys.executable, "-c", READ, path)[0])
        _, seconds, memory = run(Path(sys.executable).with_name("streamcode"), "score", path)
        print(f"{rows:,} rows: pandas reads them in {peer:.1f} s")
        print(f"score takes {seconds:.1f} s, {seconds / peer:.1f} times that, and {memory:.2f} GB")
