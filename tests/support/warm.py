"""Compiles the common kernels once, on two cores, so that the test processes do not each compile them."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

import streamcode as sc
from streamcode.codec.records.encoder import warm_up

WALK = np.random.default_rng(0).normal(size=20_000).cumsum().round(2)


def samples():
    for level in ("default", "fast"):
        sc.decompress(sc.compress(WALK, level=level))


def forecasts():
    sc.score(sc.backtest(WALK[:300], horizon=2), WALK[:300]).summary()
    sc.anomalies(WALK)


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for job in [pool.submit(each) for each in (warm_up, forecasts, samples)]:
            job.result()
