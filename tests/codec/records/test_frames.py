"""Keyframes, spans, limits, and streams that lose frames."""

import random

import numpy as np
import pytest
import zstandard

import streamcode as sc
from streamcode.codec.frames import parse
from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.limits import MAX_FIELDS, MAX_TEXT
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.span import Span, span_of
from streamcode.errors import SequenceError, StreamError
from streamcode.inputs.pcm import Pcm
from tests.codec.records.kit import START, decode_all, named_samples, records_of, round_trip


def readings(count, keys=10):
    rng = random.Random(count)
    return records_of([f'{{"v":{rng.random():.4f}}}' for _ in range(count)], [b"%d" % n for n in range(keys)])


def frames_of(records, size, **options):
    encoder = RecordEncoder(RecordOptions(**options), "sensors", 3)
    batches = (Batch.of(records[start : start + size]) for start in range(0, len(records), size))
    return [frame for batch in batches for frame in encoder.encode(batch).frames]


def test_spans_are_read_without_decoding():
    first, second = frames_of(readings(20), 10)
    assert span_of(first) == Span(3, 10, 0, 9, START, START + 9000, keyframe=True, topic="sensors")
    assert span_of(second) == Span(3, 10, 10, 19, START + 10_000, START + 19_000)
    others = [b"", b"21.5", b'{"v":1}', second + b"x", sc.Encoder().encode(np.arange(5))]
    assert [span_of(other) for other in others] == [None] * 5


def test_keyframes_are_spaced_by_records_a_series_and_any_can_start_a_decoder():
    records = readings(1000)
    frames = frames_of(records, 50, keyframe_samples=20)
    keyframes = [index for index, frame in enumerate(frames) if span_of(frame).keyframe]
    assert keyframes == [0, 4, 8, 12, 16]
    for index in keyframes:
        assert decode_all(frames[index:]) == records[50 * index :]


def test_a_keyframe_asked_for_with_no_records_comes_with_the_next():
    encoder, batch = RecordEncoder(metadata={"rate": 8000}), Batch.of(readings(5))
    encoder.encode(batch)
    assert encoder.encode(Batch.of([]), keyframe=True).frames == []
    decoder = RecordDecoder()
    assert decoder.decode(*encoder.encode(batch).frames).records == 5
    assert decoder.metadata == {"rate": 8000}


def test_a_new_encoder_carries_on_after_an_old_one():
    records = readings(200)
    assert decode_all(frames_of(records[:100], 30) + frames_of(records[100:], 30)) == records


def test_lost_and_repeated_frames_are_named_and_the_next_keyframe_mends_the_stream():
    records = readings(400)
    frames, decoder = frames_of(records, 50, keyframe_samples=20), RecordDecoder()
    with pytest.raises(SequenceError, match="before any keyframe"):
        decoder.decode(frames[1])
    decoder.decode(frames[0])
    decoder.decode(frames[1])
    with pytest.raises(SequenceError, match="repeated"):
        decoder.decode(frames[1])
    with pytest.raises(SequenceError, match="lost"):
        decoder.decode(frames[3])
    assert decoder.decode(frames[4]).batch.records() == records[200:250]


def test_every_cut_and_flipped_bit_is_an_error():
    for index, frame in enumerate(frames := frames_of(readings(20), 10)):
        flips = [
            frame[: n // 8] + bytes([frame[n // 8] ^ 1 << n % 8]) + frame[n // 8 + 1 :]
            for n in range(8 * len(frame))
        ]
        decoder = RecordDecoder()
        if index:
            decoder.decode(frames[0])
        for damaged in flips + [frame[:n] for n in range(len(frame))]:
            with pytest.raises(StreamError):
                decoder.decode(damaged)


@pytest.mark.parametrize("limit", [256, 5000])
def test_no_frame_passes_the_limit(limit):
    rng = random.Random(1)
    large = [rng.randbytes(20_000), str([rng.random() for _ in range(3000)]), b"x" * 100_000]
    frames = round_trip(readings(3000) + records_of(large), max_frame_bytes=limit).frames
    assert max(map(len, frames)) <= limit
    spans = [span_of(frame) for frame in frames]
    assert sum(span.records for span in spans) == 3003
    assert all(span.complete == (span.records > 0) for span in spans)
    chunks = round_trip(records_of([rng.randbytes(3000)] * 9), pcm=Pcm("int24", 2), max_frame_bytes=limit)
    assert max(map(len, chunks.frames)) <= limit


def test_records_past_what_one_frame_may_decode_to():
    report = round_trip(
        records_of([b"1", bytes(MAX_TEXT + 1), str([0] * 200_000), b"," * 5000, b"[" * 99 + b"]" * 99])
    )
    assert (report.opaque, report.unplaced.tolist()) == (3, [False, False, True, False, True])


def test_a_batch_of_more_tokens_than_a_frame_holds():
    text = b"".join(b"%d,1,2,3,4,5,6,7\n" % n for n in range(70_000))
    report, decoder = RecordEncoder().encode(Batch.of_lines(text)), RecordDecoder()
    assert len(report.frames) > 1
    assert b"".join(decoder.decode(frame).batch.text() for frame in report.frames) == text
    assert report.samples.record[-1] == 69_999


def test_many_lines_without_a_token():
    text = b"".join(random.Random(1).choices([b"[]\n", b"{}\n", b"[ ]\n"], k=100_000))
    frames = RecordEncoder().encode(Batch.of_lines(text)).frames
    assert b"".join(record.value for record in decode_all(frames)) == text


def test_the_limit_on_frames_hides_no_repeats_from_zstd():
    rng = random.Random(1)
    values = rng.choices([rng.randbytes(6000) for _ in range(30)], k=256)
    report = round_trip(records_of(values), max_frame_bytes=150_000)
    assert report.coded_bytes <= 1.05 * len(zstandard.compress(b"".join(values)))
    assert max(map(len, report.frames)) <= 150_000


def test_past_the_limit_on_fields_a_keyframe_makes_room_and_no_record_is_opaque():
    count = MAX_FIELDS + 200
    report = round_trip(records_of([f'{{"f{n}":{n}}}' for n in range(count)]), keyframe_samples=0)
    assert (report.keyframes, report.opaque) == (2, 0)
    assert report.samples.value.tolist() == list(range(count))
    assert report.describe(report.series[-1]).fields[-1] == f"f{count - 1}"


def test_past_the_limit_on_series_the_idlest_are_evicted():
    report, decoder = round_trip(readings(1000, keys=250), max_series=100), RecordDecoder()
    assert report.keyframes == 1
    assert 900 <= report.evictions <= 925
    decoded = [decoder.decode(frame) for frame in report.frames]
    assert sum(each.evictions for each in decoded) == report.evictions
    for reports in ([report], decoded):
        names = [each.describe(series).name for each in reports for series in each.series]
        assert names == [str(n % 250) for n in range(1000)]


def test_eviction_spares_the_models_of_busy_series():
    rng, records = np.random.default_rng(1), []
    waves = 500 * np.sin(np.arange(400)[:, None] * rng.uniform(0.2, 1, 10)) + rng.normal(0, 0.02, (400, 10))
    for n, value in enumerate(waves.ravel()):
        records.append((b"pump-%d" % (n % 10), b'[{"n":"flow","v":%.2f}]' % value))
        records.append((b"visitor-%d" % n, b'{"hello":1}'))
    records = [Record(key, value, START, n) for n, (key, value) in enumerate(records)]
    roomy, tight = (round_trip(records, max_series=limit) for limit in (10_000, 1000))
    assert tight.evictions > 3000
    assert named_samples(tight) == named_samples(roomy)
    assert tight.coded_bytes < roomy.coded_bytes + 60 * len(tight.frames)  # each eviction ends a frame


def test_a_slow_series_takes_a_few_hundred_bytes():
    encoder = RecordEncoder()
    encoder.encode(Batch.of(readings(100_000, keys=20_000)))
    assert encoder.live_series == 20_000
    assert encoder.memory < (9 << 20) + 20_000 * 500


def test_past_the_limit_on_channels_fields_keep_their_delta_models():
    records, sizes = readings(30_000, keys=300), []
    for channels in (0, 200):
        encoder = RecordEncoder(RecordOptions(max_channels=channels))
        assert decode_all(encoder.encode(Batch.of(records)).frames) == records
        sizes.append(encoder.memory)
    assert 1 << 20 < sizes[1] - sizes[0] < 8 << 20


def test_an_empty_file_has_a_keyframe_and_an_end():
    encoder, decoder = RecordEncoder(), RecordDecoder()
    encoder.encode(Batch.of_lines(b""))
    stream = encoder.finish()
    assert decoder.decode(parse(stream)).batch.text() == b""
    decoder.decode(parse(stream, parse(stream).size))
    assert decoder.sequence.ended


def test_batches_are_cut_joined_and_picked():
    records = [Record(None, b"a"), Record(b"k", None, 1, 1, (("h", b"v"),)), Record(b"", b"bc", 2, 2)]
    batch = Batch.of(records)
    assert Batch.join([batch.cut(0, 1), batch.cut(1, 3)]).records() == records
    assert batch.take([False, True, True]).records() == batch.take([1, 2]).records() == records[1:]
    assert batch.take([]).records() == Batch.join([]).records() == []
