"""One channel: its model and its coder, a sample at a time. `step.py` is the way in."""
