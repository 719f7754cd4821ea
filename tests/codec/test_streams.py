"""Live frames, and what happens when they are cut, damaged, lost, repeated or swapped."""

import numpy as np
import pytest

import streamcode as sc
from streamcode.codec.frames import MAX_ROWS, FrameWriter, Payload, parse
from tests.codec.support import exactly, ringing, walk

SIGNAL = ringing(200)


@pytest.fixture(scope="module")
def frames():
    """Ten frames of 20 rows, of which 0, 4 and 8 are keyframes, and the end marker."""
    encoder = sc.Encoder(keyframe_every=80, metadata={"rate": 8000})
    return [*(encoder.encode(rows) for rows in SIGNAL.reshape(10, 20)), encoder.finish()]


def salvage(stream, piece=7):
    errors, rows = [], []
    decoder = sc.Decoder(on_error=errors.append)
    for start in range(0, len(stream), piece):
        rows += decoder.feed(stream[start : start + piece])
    rows += decoder.close()
    return [int(value) for batch in rows for value in batch], errors, decoder


@pytest.mark.parametrize("piece", [1, 7, 10_000])
def test_a_byte_stream_may_be_cut_anywhere(frames, piece):
    rows, errors, decoder = salvage(b"".join(frames), piece)
    assert (rows, errors, decoder.metadata, decoder.ended) == (SIGNAL.tolist(), [], {"rate": 8000}, True)
    assert exactly(sc.decompress(b"".join(frames))) == exactly(SIGNAL)


def test_a_decoder_joins_at_any_keyframe(frames):
    decoder = sc.Decoder()
    with pytest.raises(sc.SequenceError, match="before any keyframe"):
        decoder.decode(frames[3])
    assert exactly(decoder.decode(frames[4] + frames[5])) == exactly(SIGNAL[80:120])
    assert (decoder.row, decoder.metadata) == (120, {"rate": 8000})
    stream = b"".join(frames)
    for start in range(1, len(b"".join(frames[:4]))):
        assert salvage(stream[start:])[0] == SIGNAL[80:].tolist()


def test_every_prefix_is_called_cut_short(frames):
    stream = b"".join(frames)
    for length in range(len(stream)):
        with pytest.raises(sc.TruncatedError):
            sc.decompress(stream[:length])
        rows, errors, _ = salvage(stream[:length], 64)
        assert rows == SIGNAL[: len(rows)].tolist()
        assert [type(error) for error in errors] == [sc.TruncatedError]


def test_every_flipped_bit_is_caught_and_costs_only_rows_up_to_the_next_keyframe(frames):
    stream, ends = b"".join(frames), np.cumsum([len(frame) for frame in frames])
    for bit in range(8 * len(stream)):
        spoiled = bytearray(stream)
        spoiled[bit // 8] ^= 1 << bit % 8
        with pytest.raises(sc.StreamError):
            sc.decompress(spoiled)
        rows, errors, _ = salvage(spoiled, 64)
        hit = np.searchsorted(ends, bit // 8, "right")
        assert rows == [*SIGNAL[: 20 * hit], *SIGNAL[80 * (hit // 4 + 1) :]]
        assert errors or bit < 24  # without its first sync bytes, a stream looks like one joined late


def test_a_lost_frame_is_named_with_its_rows(frames):
    decoder = sc.Decoder()
    decoder.decode(frames[0])
    with pytest.raises(sc.SequenceError, match=r"1 frame\(s\) lost or out of order; rows from 20 on"):
        decoder.decode(frames[2])
    assert exactly(decoder.decode(frames[4])) == exactly(SIGNAL[80:100])
    assert decoder.gaps == [range(20, 80)]


def test_a_loss_just_before_a_keyframe_is_named_and_costs_nothing_more(frames):
    decoder = sc.Decoder()
    decoder.decode(b"".join(frames[:3]))
    with pytest.raises(sc.SequenceError, match="rows 60 to 79 are missing") as raised:
        decoder.decode(frames[4])
    assert exactly(raised.value.rows) == exactly(SIGNAL[80:100])
    assert exactly(decoder.decode(frames[5])) == exactly(SIGNAL[100:120])


def test_repeated_and_swapped_frames_are_named_and_do_no_harm(frames):
    decoder = sc.Decoder()
    decoder.decode(frames[0] + frames[1])
    for index, cause in ((1, "repeated"), (0, "repeated"), (3, "out of order")):
        with pytest.raises(sc.SequenceError, match=cause):
            decoder.decode(frames[index])
    assert exactly(decoder.decode(frames[2] + frames[3])) == exactly(SIGNAL[40:80])


@pytest.mark.parametrize("index", range(10))
def test_a_whole_file_must_have_each_frame_once_and_in_order(frames, index):
    before, frame, following, after = frames[:index], frames[index], frames[index + 1], frames[index + 2 :]
    for middle in ([following], [frame, frame, following], [following, frame]):
        with pytest.raises(sc.StreamError):
            sc.decompress(b"".join(before + middle + after))


def test_an_error_in_feed_loses_no_intact_frame(frames):
    decoder = sc.Decoder()
    with pytest.raises(sc.SequenceError):
        decoder.feed(b"".join(frames[:2] + frames[3:]))
    assert np.concatenate(decoder.feed(b"")).tolist() == [*SIGNAL[:40], *SIGNAL[80:]]


def test_a_diverged_model_is_told_from_damage(frames):
    parsed = parse(frames[0])
    other = FrameWriter(Payload.SAMPLES).keyframe(parsed.key.layout, parsed.payload, 20, parsed.residue ^ 1)
    with pytest.raises(sc.DamagedError, match="diverged"):
        sc.Decoder().decode(other)


def test_a_forged_length_is_refused_before_any_allocation(frames):
    writer = FrameWriter(Payload.SAMPLES)
    forged = writer.keyframe(parse(frames[0]).key.layout, b"", MAX_ROWS, 0) + writer.end()
    for decode in (sc.decompress, sc.Decoder().decode):
        with pytest.raises(sc.DamagedError, match="more values than a frame can hold"):
            decode(forged)


@pytest.mark.parametrize("level", ["fast", "default"])
@pytest.mark.parametrize("limit", [100, 1400, 30_000])
def test_no_frame_is_longer_than_asked(level, limit):
    rows = min(20 * limit, 50_000)
    static = np.random.default_rng(0).integers(0, 2**63, rows)
    for data in (ringing(rows), static, {"x": walk(rows) / 8, "id": np.arange(rows).astype("U6")}):
        frames = sc.Encoder(level, max_frame_bytes=limit).frames(data)
        assert limit / 2 < max(map(len, frames)) <= limit
        assert exactly(sc.Decoder().decode(b"".join(frames))) == exactly(data)


@pytest.mark.parametrize("level", ["fast", "default", "max"])
@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
def test_frames_of_noise_stay_within_the_worst_case(level, dtype):
    random, encoder = np.random.default_rng(0), sc.Encoder(level)
    for rows in (1, 1, 5, 64, 3000, 1, 700):
        static = random.integers(0, 256, (rows, 3 * np.dtype(dtype).itemsize), np.uint8).view(dtype)
        frame = encoder.encode(static)
        key = parse(frame).key
        assert len(frame) <= static.nbytes + 24 * 3 + (38 + len(key.layout) if key else 13)


def test_a_refused_batch_leaves_the_stream_whole():
    encoder, decoder = sc.Encoder(max_frame_bytes=100), sc.Decoder()
    good = np.array(["a", "b"], object)
    decoder.decode(encoder.encode(good))
    long = np.random.default_rng(0).bytes(200).hex()
    for bad, cause in ((np.array(["c", long], object), "too small"), (np.arange(2), "this stream has")):
        for _ in range(2):
            with pytest.raises(sc.StreamcodeError, match=cause):
                encoder.encode(bad)
        assert exactly(decoder.decode(encoder.encode(good))) == exactly(good)


def test_streams_end_to_end_decompress_as_one():
    assert exactly(sc.decompress(sc.compress(SIGNAL) * 2)) == exactly(np.tile(SIGNAL, 2))
    with pytest.raises(sc.StreamError, match="changes from"):
        sc.decompress(sc.compress(SIGNAL) + sc.compress(SIGNAL / 2))


def test_an_encoder_that_restarts_on_the_same_rows_is_followed():
    silence, decoder = np.zeros(4, np.int16), sc.Decoder()
    first, second = sc.Encoder(), sc.Encoder()
    for _ in range(100):
        decoder.decode(first.encode(silence))
    decoder.decode(second.encode(silence))
    assert exactly(decoder.decode(second.encode(SIGNAL))) == exactly(SIGNAL)


@pytest.mark.parametrize("claimed", [50_000, 1 << 26], ids=["within the bytes", "past their end"])
def test_false_sync_marks_are_read_a_bounded_number_of_times(claimed, monkeypatch):
    from streamcode.codec import splitter, wire

    heads = (
        b"\x9aSC\x08" + number.to_bytes(4, "little") + b"\0" + wire.varint(claimed) for number in range(9000)
    )
    junk, rows, read = b"".join(heads), np.arange(100), []
    measure = splitter.measure

    def counted(buffer):
        size = measure(buffer)
        read.append(size or len(buffer))
        return size

    monkeypatch.setattr(splitter, "measure", counted)
    decoder = sc.Decoder(on_error=lambda error: None)
    batches = decoder.feed(junk + sc.compress(rows)) + decoder.close()
    assert [batch.tolist() for batch in batches] == [rows.tolist()]
    assert sum(read) < 20 * len(junk)
