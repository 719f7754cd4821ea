"""The anomaly detector's score on labelled series, its alarms on plain noise, and its speed.

Usage: python -m benchmarks.anomalies [LABELLED.json.xz]

The file maps each name, as "group/series", to its `values` and its `windows`: each a first and a last row.
"""

import json
import lzma
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from streamcode.forecast.anomalies import detector

NOISES: dict[str, Callable[[np.random.Generator, int], Any]] = {
    "Gaussian": lambda random, size: random.normal(size=size),
    "Student's t, 3": lambda random, size: random.standard_t(3, size),
    "Cauchy": lambda random, size: random.standard_cauchy(size),
    "log-normal": lambda random, size: random.lognormal(size=size),
    "Poisson, 3": lambda random, size: random.poisson(3, size),
    "Poisson, 0.05": lambda random, size: random.poisson(0.05, size),
    "random walk": lambda random, size: random.normal(size=size).cumsum(),
    "random walk of t, 3": lambda random, size: random.standard_t(3, size).cumsum(),
}
SAMPLES, RUNS = 100_000, 30
FALSE_ALARM = 0.11  # its cost in the standard profile of the Numenta Anomaly Benchmark


def sigmoid(place: float) -> float:
    """An alarm's worth, by its place in window lengths after a window's end."""
    return -1.0 if place > 3 else float(2 / (1 + np.exp(5 * place)) - 1)


def points(values: list[float], windows: list[list[int]]) -> tuple[float, int]:
    """What a series' alarms gain over silence, where a window found at once gives 2, and its windows."""
    probation = min(int(0.15 * len(values)), 750)
    gained, found = 0.0, set()
    for row in np.flatnonzero(detector.anomalies(values).alarm[probation:]) + probation:
        first, last = max((each for each in windows if each[0] <= row), default=(None, -1))
        if first is None:
            gained -= FALSE_ALARM
        elif row > last:
            gained += FALSE_ALARM * sigmoid((row - last) / (last - first))
        elif first not in found:
            found.add(first)
            gained += 1 + sigmoid((row - last - 1) / (last - first + 1)) / sigmoid(-1)
    return gained, sum(last >= probation for _, last in windows)


def main(labelled: str | None = None) -> None:
    if labelled:
        groups: dict[str, Any] = defaultdict(lambda: np.zeros(2))
        with lzma.open(labelled) as file:
            for name, series in json.load(file).items():
                groups[name.partition("/")[0]] += points(series["values"], series["windows"])
        for name, (gained, windows) in (groups | {"all": sum(groups.values())}).items():
            if windows:
                print(f"{name:24} score {50 * gained / windows:5.1f} on {windows:.0f} windows")
    random = np.random.default_rng(0)
    for name, make in NOISES.items():
        alarms = np.array([detector.anomalies(make(random, 2 * SAMPLES)).alarm for _ in range(RUNS)])
        young, old = alarms.reshape(RUNS, 2, SAMPLES).sum(axis=2).T
        print(f"{name:24} {young.mean():4.1f} alarms (at most {young.max()}), then {old.mean():.1f}")
    for series in (1, 1000):
        values, states = random.normal(size=20 * SAMPLES), detector.new_states(series)
        rows, started = np.arange(len(values)) // 10 % series, time.process_time()
        detector.observe(states, rows, values)
        rate = len(values) / (time.process_time() - started) / 1e6
        print(f"{series:,} series: {rate:.1f} million samples a CPU-second, {states[0].nbytes:,} bytes each")


if __name__ == "__main__":
    main(*sys.argv[1:])
