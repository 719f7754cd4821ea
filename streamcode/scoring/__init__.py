"""Scores of forecasts, and rankings of forecasters."""
