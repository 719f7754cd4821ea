"""A forecaster saved in format 2. Running this module made it."""

from pathlib import Path

import numpy as np

import streamcode as sc

PATH = Path(__file__).with_name("v2") / "forecaster.bin"
OFFERS = (np.arange(203) ** 2 % 11 < 3) * 1.0
SALES = 20 + np.arange(203) % 7 + 10 * OFFERS

if __name__ == "__main__":
    forecaster = sc.Forecaster(seasons=[7, 30.44], lags=["offer@0"])
    forecaster.update(SALES[:200], {"offer": OFFERS[:200]})
    PATH.write_bytes(forecaster.save())
