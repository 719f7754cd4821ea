"""Fixtures that feed a monitor with no broker, for the tests of the metrics and of the page."""

import numpy as np
import pytest
from prometheus_client import generate_latest

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import RecordOptions
from streamcode.service.events import Commit, Status
from streamcode.service.metrics import Monitor, budget
from streamcode.service.metrics.traces import Channel

UNLIMITED = 1e4  # a share of the clock that no test can spend


class Feed:
    """Puts records through the real encoder and into a monitor, as a worker does."""

    def __init__(self, share=UNLIMITED):
        self.monitor = Monitor(Status("sensors -> frames"), share)
        self._encoder, self._offset = RecordEncoder(RecordOptions()), 0

    def commit(self, pairs, keyframe=False, headers=(), report=None):
        """Commit (key, value) pairs, a second apart."""
        records = [Record(*pair, 1000 * at, at, headers) for at, pair in enumerate(pairs, self._offset)]
        self._offset += len(records)
        coded = self._encoder.encode(Batch.of(records), keyframe=keyframe)
        sizes = {"input_bytes": coded.raw_bytes, "zstd_bytes": coded.raw_bytes // 3}
        counts = {"records": len(records), "samples": coded.sample_count, "frame_bytes": coded.coded_bytes}
        self.monitor.committed(Commit(0, **sizes, **counts, coded=coded, report=report))
        return coded

    def series(self, key, values, **options):
        return self.commit([(key, b'{"v":%.2f}' % value) for value in values], **options)

    def metric(self, name, **labels):
        return self.monitor.registry.get_sample_value(f"streamcode_{name}", labels)

    def by_series(self, name="samples"):
        (family,) = (
            each for each in self.monitor.registry.collect() if each.name == f"streamcode_series_{name}"
        )
        return {sample.labels["series"]: sample.value for sample in family.samples}

    def first_trace(self):
        return self.monitor.traces.view(Channel(int(self.monitor.series.rows["key"][0]), "v"))

    def scrape(self):
        return generate_latest(self.monitor.registry)


@pytest.fixture
def new_feed(monkeypatch, caplog):
    monkeypatch.setattr(budget, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(budget, "LONGEST_TURN_SECONDS", np.inf)
    yield Feed
    assert [record.exc_info for record in caplog.get_records("call") if record.exc_info] == []


@pytest.fixture
def feed(new_feed):
    return new_feed()


@pytest.fixture
def walk():
    """A random walk with calm and rough spells, which rewards a model of the width."""
    steps = np.random.default_rng(1).normal(size=3000) * np.exp(2 * np.sin(np.arange(3000) / 60))
    return (100 + steps.cumsum()).round(2)
