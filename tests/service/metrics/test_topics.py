import time

import pytest

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.service.events import Commit, Event
from tests.service.metrics.test_metrics import assert_passes_promtool


def test_topics_are_counted_apart_though_their_partitions_and_series_share_names(feed):
    for name, count in (("plant", 3), ("fleet", 5)):
        coded = RecordEncoder().encode(Batch.of([Record(b"pump", b"1.5", 0, n) for n in range(count)]))
        feed.monitor.topic(name).committed(Commit(0, records=count, live_series=1, coded=coded))
    fleet = feed.monitor.topic("fleet")
    fleet.happened(Event.GAP, 7)
    fleet.status.lag[0], fleet.status.waiting_since[0], fleet.status.problem = 4, time.time() - 90, "stuck"

    for name, records, lost, healthy in (("plant", 3, 0, 1), ("fleet", 5, 7, 0)):
        assert feed.metric("records_total", topic=name) == records
        assert feed.metric("series_samples_total", topic=name, series="pump") == records
        assert feed.metric("lost_records_total", topic=name) == lost
        assert feed.metric("healthy", topic=name) == healthy
    assert feed.metric("lag_seconds", topic="fleet", partition="0") == pytest.approx(100, abs=10)
    whole = feed.monitor
    assert (whole.totals["records"], sum(whole.live_series.values())) == (8, 2)
    assert (whole.status.problem, sum(whole.status.lag.values())) == ("fleet: stuck", 4)
    assert_passes_promtool(feed.scrape())
