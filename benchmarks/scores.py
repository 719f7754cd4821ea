"""The figures of docs/scoring.md and docs/live.md: python benchmarks/scores.py [CORPUS]."""

import json
import os
import sys
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import scoringrules

import streamcode as sc
from streamcode.service.live.engine import Live, warm_up
from streamcode.service.live.messages import Offered
from streamcode.service.live.options import LiveOptions
from streamcode.service.live.samples import Samples


def show(name, scores, *wanted):
    summary = scores.summary()
    print(f"  {name:28}", *(f"{each} {summary[each]:.3f}" for each in wanted), sep="  ")


def rain(corpus):
    print("More than 1 mm tomorrow, Fort Collins")
    mm = 25.4 * pd.read_csv(corpus / "rain/fort_collins_daily.csv").precip_in.to_numpy()
    show("never rain", sc.score(sc.Forecast.event(0, above=1), mm), "hit_rate", "information")
    show("streamcode", sc.score(sc.backtest(mm).exceeds(1), mm), "hit_rate", "information")
    print("More than 0.2 mm in two days, Tampere")
    days = pd.read_csv(corpus / "forecasts/tampere_pop.csv")
    chance = 1 - days.p48_cat0
    for name, each in (("never rain", 0 * chance), ("FMI", chance)):
        show(name, sc.score(sc.Forecast.event(each, 0.2), days.obs, horizon=2), "hit_rate", "information")


def prices(corpus):
    print("Tomorrow's move of the S&P 500, in percent")
    moves = 100 * pd.read_csv(corpus / "market/sp500_daily.csv").Close.pct_change().to_numpy()[1:]
    board = sc.Scoreboard()
    for criterion in ("information", "squared-error"):
        scores = sc.score(sc.backtest(moves, criterion=criterion), moves)
        board.add(criterion, scores)
        show(criterion, scores, "information", "rmse", "crps", "covered_90")
    print(f"  p = {board.ranking()[0].p_value:.1g}")


def seconds(work):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=4))


def speed():
    random = np.random.default_rng(0)
    x, members = random.normal(size=200_000), random.normal(size=(200_000, 20))
    peer = seconds(lambda: scoringrules.crps_ensemble(x, members, backend="numpy"))
    crps = seconds(lambda: sc.Forecast.from_ensemble(members).crps(x))
    every = seconds(lambda: sc.score(sc.Forecast.from_ensemble(members), x))
    print(f"Ensembles of 20: CRPS {peer / crps:.1f}x scoringrules; every score {len(x) / every:,.0f} rows/s")


def live(series, each, rivals, steps=20):
    options = LiveOptions("ours", "theirs" if rivals else None)
    warm_up(options)
    engine, names = Live(options, saved={}), [(f"s{number}", "x") for number in range(series)]
    random, spent = np.random.default_rng(0), 0.0
    for number in range(-1, steps):  # the first step fills the histories, and is not timed
        length = each if number >= 0 else 600
        at = np.repeat(10**9 + (number + 1) * each - length + np.arange(length), series)
        which, now = np.tile(np.arange(series), length), int(at[-1])
        form = {"type": "normal", "mean": 0, "sd": 1}
        about = {"forecaster": "rival", "field": "x", "issued": now, "valid": now + each, "forecast": form}
        forecasts = [
            Offered(
                json.dumps(about | {"series": name}).encode(), now * 1000, 0, (number + 1) * series + place
            )
            for place, (name, _) in enumerate(names if rivals else ())
        ]
        values, started = random.normal(size=len(at)).round(2), time.process_time()
        engine.step(Samples.of(names, which, at * 10**9, at * 1000, values), forecasts)
        if number >= 0:
            spent += time.process_time() - started
    samples = series * each * steps
    print(
        f"Live, {series:,} series x {each:,} samples a commit, {'a rival each' if rivals else 'no rivals'}:",
        f"{samples / spent:,.0f} samples/s, {1000 * spent / steps:.0f} ms a commit",
    )


if __name__ == "__main__":
    if folder := (sys.argv[1:] or [os.environ.get("STREAMCODE_CORPUS")])[0]:
        rain(Path(folder))
        prices(Path(folder))
    speed()
    for shape in ((10, 5000, False), (1000, 50, False), (1000, 1, False), (1000, 1, True)):
        live(*shape)
