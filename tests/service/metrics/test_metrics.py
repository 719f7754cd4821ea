import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

import streamcode as sc
from streamcode.service.events import Commit, Event
from streamcode.service.live.engine import Live
from streamcode.service.live.options import LiveOptions
from streamcode.service.live.samples import Samples
from streamcode.service.metrics import budget, code_lengths, series, traces
from streamcode.service.metrics.savings import Savings, SavingsHistory
from streamcode.service.metrics.series import MAX_LABELS
from streamcode.service.web import charts, views
from streamcode.service.web.finder import Finder
from tests.support import programs

OURS = {"forecaster": "streamcode", "horizon": "1 sample"}


def one_each(keys):
    return [(b"sensor-%06d" % key, b'{"v":1.5}') for key in keys]


def assert_passes_promtool(scrape):
    checked = subprocess.run(
        [programs.program("promtool"), "check", "metrics"], input=scrape, capture_output=True
    )
    assert checked.returncode == 0, checked.stderr + checked.stdout


def test_counters_add_up_commits_and_events(feed):
    monitor = feed.monitor
    assert monitor.savings().over_zstd is None
    for partition in (0, 1):
        sizes = {"input_bytes": 1000, "zstd_bytes": 400, "frame_bytes": 70, "state_bytes": 30}
        monitor.committed(Commit(partition, records=5, samples=9, live_series=3, latency=0.3, **sizes))
    monitor.happened(Event.GAP, 17)
    monitor.happened(Event.RECOVERY)
    monitor.released(1)
    monitor.status.lag[0] = 12

    expected = {"samples": 18, "written_bytes": 200, "commits": 2, "lost_records": 17, "recoveries": 1}
    assert {name: feed.metric(f"{name}_total") for name in expected} == expected
    assert feed.metric("live_series") == 3
    assert feed.metric("lag_records", partition="0") == 12
    assert feed.metric("commit_latency_seconds_bucket", le="0.5") == 2
    assert (monitor.savings().over_zstd, monitor.savings().over_raw) == (0.75, 0.9)


def test_code_lengths_are_the_codecs_own(feed, walk):
    feed.series(b"pump", walk)
    bits = feed.monitor.code_lengths.bits_per_value()
    assert bits["raw"] == 64 > bits["prior"] > bits["squared_error"] > bits["information"]
    assert bits["information"] == pytest.approx(8 * len(sc.compress(walk)) / len(walk), rel=0.02)
    assert feed.metric("code_length_samples_total") == len(walk)


def test_the_prior_alone_costs_the_entropy_of_the_values(feed):
    feed.series(b"steps", np.repeat([3.0, 1.0, 40.0, 15.0], 1000))
    bits = feed.monitor.code_lengths.bits_per_value()
    assert bits["prior"] == pytest.approx(2, abs=0.15)
    assert bits["information"] < 0.2


@pytest.mark.parametrize(("dtype", "bits"), [("int16", 16), ("int24", 24)])
def test_raw_sound_costs_its_sample_size(feed, dtype, bits):
    chunk = np.random.default_rng(0).bytes(1200)
    feed.commit([(b"microphone", chunk)], headers=[("streamcode-pcm", dtype.encode())])
    assert feed.monitor.code_lengths.bits_per_value()["raw"] == bits


def test_a_sample_is_scored_without_live_forecasting(feed, walk):
    walk[2500] += 500
    for part in np.split(walk, 10):
        feed.series(b"pump", part)
    scored = feed.metric("forecasts_scored_total", **OURS)
    assert 0.98 * len(walk) < scored <= len(walk)
    assert feed.metric("forecasts_covered_total", **OURS, interval="90") / scored == pytest.approx(
        0.9, abs=0.03
    )
    assert feed.metric("anomalies_total") == sc.anomalies(walk).alarm.sum() > 0
    assert feed.metric("alarms_total", reason="high") >= 1
    deciles = [feed.metric("forecast_outcomes_total", **OURS, decile=str(each)) for each in range(1, 11)]
    assert np.divide(deciles, scored) == pytest.approx(0.1, abs=0.03)
    assert views.summary(feed.monitor)["forecasters"][0]["name"] == "streamcode"
    assert_passes_promtool(feed.scrape())


def test_samples_that_were_left_out_raise_no_alarm(feed, monkeypatch):
    rising = np.arange(3000) + np.random.default_rng(0).normal(size=3000)
    feed.series(b"pump", rising[:2000])
    before = feed.metric("anomalies_total")
    with monkeypatch.context() as spent:
        spent.setattr(budget.Budget, "allows", lambda _: False)
        feed.series(b"pump", rising[2000:2600])
    feed.series(b"pump", rising[2600:])
    assert feed.metric("anomalies_total") == before


def test_live_forecasting_takes_the_samples_place(new_feed, walk):
    coded = new_feed().series(b"pump", walk)
    tally = Live(LiveOptions(forecast_output="forecasts")).step(Samples.of_report(coded)).tally
    feed = new_feed()
    feed.series(b"pump", walk, report=tally)
    scored = next(totals.count for totals in tally.added if totals.forecaster == "streamcode")
    assert (
        feed.metric("forecasts_scored_total", **OURS) == feed.metric("lifetime_forecasts", **OURS) == scored
    )
    assert_passes_promtool(feed.scrape())


def test_names_stay_label_values(feed):
    names = [b'a"} 1\nfake_metric{x="', b"back\\slash", b"\xff\xfe", b"other", b"x" * 200, None]
    feed.commit([(name, b'{"v":1}') for name in names])
    assert_passes_promtool(feed.scrape())
    counts = feed.by_series()
    assert counts[names[0].decode()] == counts["back\\slash"] == counts["(no key)"] == 1
    assert sum(counts.values()) == len(names)
    assert max(map(len, counts)) <= 80


def test_odd_values_do_not_stop_the_measuring(feed):
    spellings = [b"1e308", b"-1e308", b"NaN", b"1e-320", b"Infinity", b"9223372036854775807", b"0"]
    for key, values in {b"wild": spellings * 9, b"still": [b"7"] * 60, b"gaps": [b"NaN"] * 60}.items():
        feed.commit([(key, b'{"v":%s}' % value) for value in values] + [(key, None), (key, b"\x00text")])
    for trace in feed.monitor.traces.measured.values():
        assert len(charts.chart(trace, 100, [])["values"]) == len(trace.values)
    assert feed.metric("code_length_samples_total") >= 60
    assert_passes_promtool(feed.scrape())


def test_a_fault_in_measuring_is_logged_once_and_stops_nothing(feed, walk, monkeypatch, caplog):
    monkeypatch.setattr(code_lengths, "parse", None)
    feed.series(b"pump", walk)
    feed.series(b"pump", walk)
    assert feed.metric("samples_total") == 2 * len(walk)
    assert len(caplog.records) == 1
    caplog.clear()


def test_a_scrape_of_100000_series_is_no_larger_than_one_of_1000(new_feed, monkeypatch):
    monkeypatch.setattr(series, "NAMED_AT_ONCE", 100_000)
    scrapes = []
    for count in (1000, 100_000):
        feed = new_feed()
        feed.commit(one_each(range(count)))
        assert len(feed.monitor.series.entries) == count
        assert len(feed.by_series()) == MAX_LABELS + 1
        assert sum(feed.by_series().values()) == feed.metric("samples_total") == count
        scrapes.append([line.rpartition(b" ")[0] for line in feed.scrape().splitlines()])  # less the figures
    assert len(b"".join(scrapes[1])) <= len(b"".join(scrapes[0]))


def test_labels_go_to_the_largest_series_and_never_fall(feed, walk):
    feed.commit(one_each(range(100)))
    before = feed.by_series()
    feed.series(b"late and large", walk, keyframe=True)
    feed.commit(one_each(range(100)))
    after = feed.by_series()
    assert after["late and large"] == len(walk)
    assert len(after.keys() & before.keys()) == MAX_LABELS
    assert all(after[label] >= before[label] for label in after.keys() & before.keys())
    assert sum(after[label] - before.get(label, 0) for label in after) == len(walk) + 100


def test_series_that_come_and_go_leave_memory_bounded(feed, monkeypatch):
    monkeypatch.setattr(series, "MAX_SERIES", 200)
    monkeypatch.setattr(traces, "RECENT_COMMITS", 4)
    finder = Finder(feed.monitor)
    for turn in range(30):
        feed.commit([*one_each(range(50 * turn, 50 * turn + 50)), (b"steady", b'{"v":%d}' % turn)])
        assert len(feed.monitor.series.entries) <= 250
        (steady,) = finder.find("STEADY")["series"]
        trace = feed.monitor.traces.view(traces.Channel(steady["key"], "v"))
    assert steady["samples"] == 30
    assert trace.values.tolist() == list(range(30))
    assert len(feed.monitor.traces.measured) <= traces.MEASURED_CHANNELS


def test_commits_left_out_at_full_load_are_split_like_the_last(feed, monkeypatch):
    mix = [(b"busy", b'{"v":1}')] * 3 + [(b"calm", b'{"v":2}')]
    feed.commit(mix)
    monkeypatch.setattr(budget.Budget, "allows", lambda _: False)
    feed.commit(mix * 9)
    assert feed.by_series() == {"busy": 30, "calm": 10, "other": 0}


def test_a_trace_outlives_keyframes_but_never_joins_across_a_gap(feed, monkeypatch):
    feed.series(b"pump", [1, 2])
    feed.series(b"pump", [3], keyframe=True)
    assert feed.first_trace().values.tolist() == [1, 2, 3]
    with monkeypatch.context() as spent:
        spent.setattr(budget.Budget, "allows", lambda _: False)
        feed.series(b"pump", [4])
    feed.series(b"pump", [5, 6])
    assert feed.first_trace().values.tolist() == [5, 6]
    assert feed.by_series()["pump"] == 6


@pytest.mark.parametrize(
    ("rest", "hurried", "share"), [(0, False, 0.01), (1.4, False, 0.01), (1.4, True, 0.005)]
)
def test_a_budget_holds_work_to_its_share_of_the_clock_or_of_the_cpu(monkeypatch, rest, hurried, share):
    now = spent = 0.0
    clocks = SimpleNamespace(monotonic=lambda: now, process_time=lambda: now / 2, thread_time=lambda: spent)
    monkeypatch.setattr(budget, "time", clocks)
    allowance = budget.Budget(0.01, rest)
    allowance.hurried = hurried
    while now < 1000:
        now += 0.1
        if allowance.allows():
            with allowance.spending():
                spent += 0.02
    assert spent / now == pytest.approx(share, rel=0.02)


def test_the_rate_falls_when_the_input_stops():
    history = SavingsHistory()
    for second in range(0, 100, 5):
        history.note(second, Savings(samples=200 * second))
    assert history.samples_per_second(99) == 200
    assert history.samples_per_second(1000) == 0
