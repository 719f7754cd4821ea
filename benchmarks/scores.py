"""The figures of docs/scoring.md: python benchmarks/scores.py [CORPUS]."""

import os
import sys
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import scoringrules

import streamcode as sc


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


if __name__ == "__main__":
    if folder := (sys.argv[1:] or [os.environ.get("STREAMCODE_CORPUS")])[0]:
        rain(Path(folder))
        prices(Path(folder))
    speed()
