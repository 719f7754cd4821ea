"""The forms that a `Distribution` can take."""
