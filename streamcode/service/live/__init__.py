"""Live forecasts and scores: samples and others' forecasts in; messages, counts and state out."""
