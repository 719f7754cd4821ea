"""Forecasts of a series: the online forecaster, the batch fit, and truth functions."""
