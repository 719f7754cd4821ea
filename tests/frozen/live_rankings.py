"""Live state that holds both kinds of comparison. To rewrite it: python -m tests.frozen.live_rankings."""

from pathlib import Path

import msgspec
import numpy as np

from tests.support.live import Partition, message

PATH = Path(__file__).with_name("v2") / "live-rankings.msgpack"
FORMS = {"members": {"type": "ensemble", "members": [-1, 0, 1]}, "normal": None}
STEPS = 12


def play(partition, number):
    """Ten samples, of which each forecaster foresees the last."""
    at = 10 * number
    forecasts = [(at, message(at, at + 9, form, name)) for name, form in FORMS.items()]
    partition.step(at + np.arange(10), np.sin((at + np.arange(10)) ** 2), forecasts)


if __name__ == "__main__":
    written = Partition()
    for step in range(STEPS):
        play(written, step)
    PATH.write_bytes(msgspec.msgpack.encode(written.saved))
