"""The forms that a `Forecast` can take."""
