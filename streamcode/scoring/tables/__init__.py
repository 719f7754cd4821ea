"""Scores the forecasts in a table: finds their columns and times, then groups the rows."""
