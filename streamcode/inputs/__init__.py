"""Users' values in: arrays, times and PCM layouts. One reader of each, for every layer."""
