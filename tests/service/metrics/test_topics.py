import time

import numpy as np
import pytest

import streamcode as sc
from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.service.events import Commit, Event
from streamcode.service.live.tally import Tally
from streamcode.service.web import charts, views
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


def test_a_topic_without_live_forecasts_is_watched_beside_one_with_them(feed):
    whole, values = feed.monitor, np.random.default_rng(3).normal(size=1000)
    values[900] = 25
    whole.topic("forecast").committed(Commit(0, report=Tally()))
    feed.monitor = whole.topic("plain")
    assert (
        whole.registry.get_sample_value("streamcode_alarms_total", {"topic": "plain", "reason": "high"}) == 0
    )
    feed.series(b"pump", values)
    feed.monitor = whole

    count, summary = sc.anomalies(values.round(2)).alarm.sum(), views.summary(whole)
    assert feed.metric("anomalies_total", topic="plain") == summary["totals"]["anomalies"] == count > 0
    assert feed.metric("anomalies_total", topic="forecast") == 0
    assert (summary["alarms"][0]["topic"], summary["alarms_sampled"]) == ("plain", True)
    assert (summary["forecasters"], summary["sampled"]) == ([], False)


def test_sampled_alarms_and_charts_keep_the_season_across_missing_samples(feed):
    wave = (5 * np.sin(np.arange(2400) * np.pi / 12) + np.random.default_rng(1).normal(0, 0.3, 2400)).round(2)
    wave[2300] += 4
    wave[2200:2209] = np.nan
    feed.commit([(b"pump", b'{"v":null}' if np.isnan(value) else b'{"v":%.2f}' % value) for value in wave])
    alarms = [each.alarm.time // 10**9 for each in reversed(feed.monitor.alarms.listed)]
    assert alarms == np.flatnonzero(sc.anomalies(wave).alarm).tolist() == [2300]

    drawn = charts.chart(feed.first_trace(), 300, [])
    assert np.flatnonzero(np.array(drawn["surprise"][:201]) > 12).tolist() == [200]
    assert np.median(np.subtract(drawn["bands"][3], drawn["bands"][0])) < 1.2  # the noise alone gives 0.99
