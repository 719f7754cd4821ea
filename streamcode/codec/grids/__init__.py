"""Quantization grids: the values that a channel can take, numbered by whole cells."""
