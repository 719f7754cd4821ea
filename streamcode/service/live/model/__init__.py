"""The library's forecaster as the service runs it: on the calendar of event times, for many fields."""
