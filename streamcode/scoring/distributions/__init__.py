"""The forms that a forecast can take."""
