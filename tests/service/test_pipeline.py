"""When the pipeline flushes, and where it puts keyframes."""

import asyncio
import os
import signal

import numpy as np
import pytest

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.span import span_of
from streamcode.service import running
from streamcode.service.pipeline import FULL_TOKENS, KeyframeSpacing, Pipeline, PipelineOptions

DAY = 86_400_000


def readings(count, step, series=5):
    keys = [b"%d" % number for number in range(series)]
    return Batch.of([Record(keys[n % series], b"%d" % (n % 89), 10**12 + n * step, n) for n in range(count)])


def flushes(pipeline, batch):
    done = []
    for piece in pipeline.pieces(batch):
        pipeline.add(piece)
        if pipeline.full:
            done.append(pipeline.flush())
    done.append(pipeline.flush())
    assert sum(commit.records for _, commit in done) == len(batch)
    return done


def keyframes(done):
    return [span_of(frame.value) for frames, _ in done for frame in frames if frame.key]


def test_a_backfill_gets_keyframes_by_event_time():
    month = readings(150_000, 30 * DAY // 150_000)
    starts = [span.earliest for span in keyframes(flushes(Pipeline(PipelineOptions()), month))]
    assert np.diff([*starts, month.timestamps[-1]]).max() < DAY


def test_records_whose_time_stands_still_get_keyframes_by_their_number(monkeypatch):
    monkeypatch.setattr(KeyframeSpacing, "MOST_RECORDS", 4096)
    pipeline = Pipeline(PipelineOptions())
    done = [flush for _ in range(12) for flush in flushes(pipeline, readings(2000, 0))]
    assert len(keyframes(done)) == 4


def test_series_that_have_hardly_been_learnt_get_no_keyframe():
    assert len(keyframes(flushes(Pipeline(PipelineOptions()), readings(20_000, 100_000, series=1000)))) == 1


def test_a_flush_holds_a_bounded_number_of_tokens():
    histogram = b"[%s]" % b",".join([b"0"] * 1000)
    batch = Batch.of([Record(None, histogram, 0, number) for number in range(1200)])
    samples = [commit.samples for _, commit in flushes(Pipeline(PipelineOptions()), batch)]
    assert sum(samples) == 1_200_000
    assert max(samples) <= FULL_TOKENS + 1000


@pytest.mark.parametrize(("interval", "quiet", "busy"), [(None, 60, 5), (5, 5, 5), (2, 2, 2)])
def test_only_by_default_do_records_wait_until_a_commit_pays(interval, quiet, busy):
    pipeline = Pipeline(PipelineOptions().flushing(interval))
    pipeline.add(readings(1, 0))
    assert pipeline.patience(5) == busy  # the first flush
    pipeline.flush()
    pipeline.add(readings(3, 1000))
    assert pipeline.patience(5) == quiet
    pipeline.add(readings(2000, 7))
    assert pipeline.patience(5) == busy


def test_unreadable_times_are_counted_and_logged_once(caplog):
    pipeline = Pipeline(PipelineOptions(RecordOptions(time_field="ts")))
    times = [b"2026-09-21T14:13:20Z", b"teatime", b"2026-09-21T14:13:21Z", b"later"]
    for _ in range(2):
        pipeline.add(Batch.of([Record(None, b'{"ts":"%s","v":1}' % time) for time in times]))
        assert pipeline.flush()[1].unreadable_times == 2
    assert caplog.text.count("2 event time(s) in partition 0 cannot be read") == 1


async def test_a_signal_stops_work_where_the_event_loop_takes_no_handlers(monkeypatch):
    def as_on_windows(*_):
        raise NotImplementedError

    monkeypatch.setattr(asyncio.get_running_loop(), "add_signal_handler", as_on_windows)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        stopping = running.stop_on_signals()
        os.kill(os.getpid(), signal.SIGTERM)
        await asyncio.wait_for(stopping.wait(), 5)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
