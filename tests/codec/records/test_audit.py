"""Channels are kept only where they pay."""

import numpy as np
import pytest

from streamcode.codec.frames import parse
from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.settings import Settings
from streamcode.codec.search.records import audit
from tests.codec.records.kit import START, decode_all

ROWS = 2000


def walks(rows, seed=0):
    return np.random.default_rng(seed).normal(0, 0.2, (rows, 4)).cumsum(0) + 50


def coded(table, **options):
    """Return the bytes, and whether each keyframe allows channels."""
    values = (b'{"a":%.2f,"b":%.2f,"c":%.2f,"d":%.2f}' % tuple(row) for row in table.tolist())
    records = [Record(b"pump", value, START + 1000 * n, n) for n, value in enumerate(values)]
    encoder = RecordEncoder(RecordOptions(**{"keyframe_samples": 1 << 20} | options))
    batches = (Batch.of(records[start : start + ROWS]) for start in range(0, len(records), ROWS))
    frames = [frame for batch in batches for frame in encoder.encode(batch).frames]
    assert decode_all(frames) == records
    keys = filter(None, (parse(frame).key for frame in frames))
    return sum(map(len, frames)), [Settings.read(key.layout).channels > 0 for key in keys]


def test_random_walks_go_without_channels_and_lose_nothing():
    size, channels = coded(walks(8 * ROWS))
    always, kept = coded(walks(8 * ROWS), keyframe_samples=0)
    assert (channels, kept) == ([True, False], [True]) and size < 1.02 * always


def test_the_highest_level_keeps_its_channels():
    assert coded(walks(4 * ROWS), level="max")[1] == [True]


@pytest.mark.parametrize("shape", ["smooth", "follower", "levels"])
def test_channels_stay_if_one_field_needs_them(shape):
    table, random = walks(4 * ROWS), np.random.default_rng(1)
    table[:, 3] = {
        "smooth": random.normal(9, 0.01, len(table)).cumsum().cumsum() / 100,
        "follower": table[:, 2] + random.normal(0, 0.01, len(table)),
        "levels": random.choice([3.17, 8.22, 40.9], len(table)),
    }[shape]
    assert coded(table)[1] == [True]


def test_a_trial_outlasts_keyframes():
    assert coded(walks(5 * ROWS), keyframe_samples=ROWS)[1] == [True, True, True, False, False]


def test_a_quiet_start_does_not_cost_the_channels():
    table = walks(4 * ROWS)
    table[ROWS:, 3] = table[ROWS:, 2] + 0.5 * table[ROWS:, 1]
    assert coded(table)[1] == [True]


@pytest.mark.parametrize("swing", [0, 200])
def test_channels_come_back_as_soon_as_the_cost_changes(swing):
    table = walks(8 * ROWS)
    table[5 * ROWS :, 3] = swing * np.sin(np.arange(3 * ROWS) / 9)
    assert coded(table)[1] == [True, False, True]


def test_channels_are_tried_again_though_the_cost_is_the_same(monkeypatch):
    monkeypatch.setattr(audit, "_FIRST_REST", 2)
    table = walks(13 * ROWS)
    table[4 * ROWS :, 3] = table[4 * ROWS :, 2] + np.random.default_rng(1).normal(0, 0.01, 9 * ROWS)
    assert coded(table)[1] == [True, False, True]
