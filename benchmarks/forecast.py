"""Forecasts against GARCH (arch), a Markov climatology, seasonal naive and SNARIMAX (river).

    python benchmarks/forecast.py [CORPUS]

CORPUS (or STREAMCODE_CORPUS) is a folder with the recordings named below. Losses leave out the first 500
samples, and times are CPU times.
"""

import argparse
import os
import time
import warnings
from bisect import insort
from pathlib import Path

import numpy as np
import pandas as pd
from arch import arch_model
from river.time_series import SNARIMAX
from threadpoolctl import threadpool_limits

import streamcode as sc
from streamcode.scoring.distributions.base import LEVELS, pinball

WARM_UP = 500
REFIT = 250
PRICES = {"ecb_fx_daily": ("USD", "JPY", "GBP"), "minute_prices": ("STOCK",), "sp500_daily": ("Close",)}
RAIN = {"denver_july_hourly": "precip_in", "fort_collins_daily": "precip_in", "sw_england_daily": "rain_mm"}
DAYS = {"nab_nyc_taxi": 48, "ett_h2": 24}


def timed(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return result, min(times)


def loss(values, quantiles):
    return pinball(values[:, None], quantiles, LEVELS)[WARM_UP:].mean()


def coverage(values, quantiles):
    return ((quantiles[:, 0] <= values) & (values <= quantiles[:, -1]))[WARM_UP:].mean()


def garch(prices, asymmetric):
    """AR(1) on log returns with Student-t errors, refitted every REFIT samples."""
    returns = np.diff(np.log(prices))
    unit = returns[: WARM_UP - 1].std()
    model = arch_model(returns / unit, mean="AR", lags=1, o=int(asymmetric), dist="t")
    quantiles = np.full((len(prices), len(LEVELS)), np.nan)
    for start in range(WARM_UP, len(prices), REFIT):
        fit = model.fit(last_obs=start - 1, disp="off", show_warning=False)
        ahead, count = fit.forecast(start=start - 2), min(REFIT, len(prices) - start)
        shape = model.distribution.ppf(LEVELS, fit.params.to_numpy()[-1:])
        growth = ahead.mean.to_numpy()[:count] + np.sqrt(ahead.variance.to_numpy()[:count]) * shape
        quantiles[start : start + count] = prices[start - 1 : start - 1 + count, None] * np.exp(unit * growth)
    return quantiles


def markov(rain):
    """The quantiles of the earlier samples that followed one as wet or dry as the last."""
    seen, quantiles = ([0.0], [0.0]), np.zeros((len(rain), len(LEVELS)))
    for at in range(1, len(rain)):
        earlier = seen[int(rain[at - 1] > 0)]
        quantiles[at] = [earlier[int(level * len(earlier))] for level in LEVELS.tolist()]
        insort(earlier, float(rain[at]))
    return quantiles


def one_by_one(values, learn, forecast=None):
    for at, value in enumerate(values):
        if forecast and at > 2:
            forecast(1)
        learn(value)


def prices(corpus):
    print(
        "Prices: pinball loss over the better GARCH's, bits a sample, 90% coverage, and speed over GARCH-t's"
    )
    for file, names in PRICES.items():
        for name in names:
            values = pd.read_csv(corpus / f"market/{file}.csv")[name].dropna().to_numpy(float)
            plain, peer_seconds = timed(lambda values=values: garch(values, False))
            best = min(loss(values, plain), loss(values, garch(values, True)))
            for criterion in ("information", "squared-error"):
                forecast = sc.backtest(values, criterion=criterion)
                quantiles, seconds = timed(
                    lambda v=values, c=criterion: sc.backtest(v, 1, c).quantile(LEVELS), 5
                )
                print(
                    f"  {file:14}{name:6}{criterion:14} loss {loss(values, quantiles) / best:.4f}"
                    f"  bits {forecast.information(values)[WARM_UP:].mean():.3f}"
                    f"  RMSE {np.sqrt(np.mean((forecast.mean - values)[WARM_UP:] ** 2)):<8.4g}"
                    f"  covered {coverage(values, quantiles):.1%}  {peer_seconds / seconds:.0f}x"
                )


def rain(corpus):
    print("Rain: pinball loss over a wet/dry Markov climatology's")
    for file, name in RAIN.items():
        values = pd.read_csv(corpus / f"rain/{file}.csv")[name].to_numpy(float)
        ours = loss(values, sc.backtest(values).quantile(LEVELS))
        print(f"  {file:20}{ours / loss(values, markov(values)):.4f}")


def days(corpus):
    print("A day ahead: losses over seasonal naive's, and 90% coverage")
    for file, day in DAYS.items():
        for name, column in pd.read_csv(corpus / f"telemetry/{file}.csv", index_col=0).items():
            values = column.to_numpy(float)
            quantiles = sc.backtest(values, day).quantile(LEVELS)
            naive = np.abs(values - np.roll(values, day))[WARM_UP:].mean()
            weekly = np.abs(values - np.roll(values, 7 * day))[WARM_UP:].mean()
            error = np.abs(values - quantiles[:, len(LEVELS) // 2])[WARM_UP:].mean()
            print(
                f"  {file:14}{name:6} MAE {error / naive:.3f}"
                f"  pinball {2 * loss(values, quantiles) / naive:.3f}"
                f"  covered {coverage(values, quantiles):.1%}"
                f"  MAE over last week's value {error / weekly:.3f}"
            )


def speed(corpus):
    print("Speed: ns a sample, and how many times as fast as SNARIMAX(p, 1, 0) that is")
    for file, name in (("market/ecb_fx_daily", "USD"), ("telemetry/nab_nyc_taxi", "value")):
        values = pd.read_csv(corpus / f"{file}.csv")[name].to_numpy(float)
        for job, (ours, theirs) in races(values).items():
            seconds = timed(ours, 5)[1]
            ratios = [
                timed(lambda p=p, theirs=theirs: theirs(SNARIMAX(p, 1, 0)), 2)[1] / seconds for p in (1, 12)
            ]
            print(
                f"  {file:24}{job:24}{seconds / len(values) * 1e9:7.0f} ns"
                f"  p=1 {ratios[0]:.2f}x  p=12 {ratios[1]:.2f}x"
            )


def races(values):
    """For each job, our way of doing it and river's."""
    numbers = values.tolist()

    def updates(forecasts):
        forecaster = sc.Forecaster()
        one_by_one(numbers, forecaster.update, forecasts and forecaster.forecast)
        forecaster.forecast()  # takes in the samples that still wait

    def both(model):
        one_by_one(numbers, model.learn_one, model.forecast)

    return {
        "backtest, 19 quantiles": (lambda: sc.backtest(values).quantile(LEVELS), both),
        "update": (lambda: updates(False), lambda model: one_by_one(numbers, model.learn_one)),
        "forecast, then update": (lambda: updates(True), both),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", nargs="?", type=Path, default=os.environ.get("STREAMCODE_CORPUS"))
    folder = parser.parse_args().corpus or parser.error("name the folder of recordings")
    warnings.simplefilter("ignore")
    with threadpool_limits(1):  # idle BLAS threads would be charged to the peers
        for part in (prices, rain, days, speed):
            part(folder)
