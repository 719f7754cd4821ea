"""Forecasts, their scores, and statements."""
