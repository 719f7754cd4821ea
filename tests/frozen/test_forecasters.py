import streamcode as sc
from tests.frozen.forecasters import OFFERS, PATH, SALES


def test_a_forecaster_with_a_known_input_and_a_fractional_season_still_opens():
    forecaster = sc.Forecaster.load(PATH.read_bytes())
    assert forecaster.seasons == (7, 30.44)
    forecast = forecaster.forecast(3, {"offer": OFFERS[200:]})
    assert forecast.quantile(0.5)[:, 0].tolist() == SALES[200:].tolist()
