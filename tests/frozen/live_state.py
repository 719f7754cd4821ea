"""Live state with every part of format 2. Running this module made it."""

from pathlib import Path

import msgspec
import numpy as np

from streamcode.service.live.state import Notice
from tests.support.live import Partition, message

PATH = Path(__file__).with_name("v2") / "live-state.msgpack"
FORMS = {"members": {"type": "ensemble", "members": [-1, 0, 1]}, "normal": None}
STEPS, SNAPSHOT = 14, 10
HOUR = 3600


def play(partition, number):
    """A day of hourly load, of which each forecaster foresees the last hour, and a forecast of nothing."""
    hours, at = 24 * number + np.arange(24), 24 * number * HOUR
    forecasts = [(at, message(at, at + 23 * HOUR, form, name)) for name, form in FORMS.items()]
    forecasts += [(at, message(at, at + 200 * HOUR)), (at, message(at, at + HOUR, series="nobody"))]
    partition.inbox.append(Notice(1, claimed=[(f"theirs {number}", "x")]))
    return partition.step(hours * HOUR, np.sin(hours * np.pi / 12) + 0.1 * np.sin(hours**2), forecasts)


def played():
    partition = Partition(0, 2)
    for number in range(STEPS):
        if number == SNAPSHOT:
            partition.live.journal.snapshot_next()
        play(partition, number)
    return partition


if __name__ == "__main__":
    PATH.write_bytes(msgspec.msgpack.encode({key: value for key, value in played().saved.items() if value}))
