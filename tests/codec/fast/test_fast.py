import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streamcode as sc
from streamcode.codec.fast.columns import decode_block
from streamcode.codec.fast.scratch import Scratch
from streamcode.codec.fast.ways import CONVERTED, DICTIONARY
from streamcode.codec.search.fast_columns import encode_block
from streamcode.codec.versions import WRITTEN, FormatVersion
from streamcode.errors import DamagedError
from tests.codec.fast import cases, soak
from tests.codec.fast.cases import walk
from tests.support import soaking
from tests.support.processors import AVX2, run_on

DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def bits(block):
    """Check the round trip and the worst case, and return the bits for each value."""
    block = block[:, None] if block.ndim == 1 else block
    payload, out = encode_block(block.T), np.empty_like(block)
    decode_block(payload, out.T, WRITTEN)
    assert out.tobytes() == block.tobytes()
    assert len(payload) <= block.nbytes + block.shape[1] + 1
    return 8 * len(payload) / max(block.size, 1)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_comes_back(dtype):
    random, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    signal = (walk(5003, 3) + 100).astype(dtype)
    assert bits(signal) < 5
    noise = random.integers(0, 256, 5003 * size, np.uint8).view(dtype)
    bits(noise)
    assert bits(np.where(random.random(5003) < 0.01, noise, signal)) < 9
    ends = np.array([0, -1, -(1 << 8 * size - 1), (1 << 8 * size - 1) - 1], f"i{size}").view(dtype)
    for picks in ([0, 1], [2, 3], [0, 2], [0, 1, 2, 3], [1]):
        assert bits(random.choice(ends[picks], 3000)) < 4


@pytest.mark.parametrize("rows", [0, 1, 2, 3, 7, 8, 127, 128, 255, 256, 257, 2047, 2048, 2049])
@pytest.mark.parametrize("channels", [1, 2, 20, 70])
def test_every_shape_comes_back(rows, channels):
    block = (walk(rows + 1)[:rows, None] + walk(rows * channels + 1, 2, 1)[1:].reshape(channels, rows).T) * 3
    for shaped in (block, np.ascontiguousarray(block, np.int16), block / 10):
        bits(shaped)


@pytest.mark.parametrize(
    ("name", "most"),
    [
        *{"leads": 6, "times": 21, "states": 1.3, "decimals": 7, "singles": 27, "printed": 21}.items(),
        *{"tones": 9, "spells": 2.5, "rain": 1.5, "counts": 7, "cycles": 1.5}.items(),
    ],
)
def test_structure_is_found(name, most):
    assert bits(cases.blocks()[name]) < most


def test_wasted_bits_and_hidden_integers_cost_nothing():
    signal = walk(300_000, 2**17).astype(np.int32)
    plain = bits(signal)
    for disguised in (signal << 8, (signal / 2**23).astype(np.float32), signal * np.int64(1000) + 2**60):
        assert bits(disguised) < plain + 0.01


@pytest.mark.parametrize(
    "axis",
    [
        np.linspace(0, 1, 50_000),
        np.linspace(3.7, -112.9, 5000),
        np.linspace(-5, 7, 5000, dtype=np.float32),
        np.arange(1990, 2400, 1 / 12),
        np.arange(5000) * -np.pi,
        np.arange(10**6, 10**6 + 5000) * np.e,
        np.arange(50_000, dtype=np.float32) * np.float32(0.01),
    ],
)
def test_an_axis_costs_a_few_bytes(axis):
    assert bits(axis) * len(axis) / 8 < 80


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("offset", "most"), [(0, 0.1), (56.155957, 2.5)])
def test_counts_times_a_gain_cost_about_what_the_counts_do(dtype, offset, most):
    counts = walk(5000, 400)
    assert bits((counts * 0.19076415321 + offset).astype(dtype)) < bits(counts) + most


def test_a_short_axis_gets_the_fast_ways_too():
    axis = np.linspace(-np.pi, np.pi, 1000)
    assert len(stream := sc.compress(axis, level="fast")) < 80
    assert sc.decompress(stream).tobytes() == axis.tobytes()


def test_stereo_gains_from_the_other_channel():
    left = walk(50_000, 500)
    right = left + walk(50_000, 2, seed=1)
    assert bits(np.array([left, right], np.int16).T) < 0.7 * bits(right.astype(np.int16))


def test_odd_floats_leave_the_others_cheap():
    values = walk(20_000) / 100
    plain = bits(values)
    odd = [0x7FF0000000000001, 0xFFF8000000000123, 0x7FF << 52, 0xFFF << 52, 1 << 63, 1]
    values.view(np.uint64)[::1000] = np.resize(np.array(odd, np.uint64), 20)
    assert bits(values) < plain + 0.2


def test_a_signal_after_long_silence_costs_what_it_did():
    signal = walk(16 * 8000).reshape(16, -1)
    mixed = np.hstack([np.zeros((16, 30_000), np.int64), signal]).ravel()
    assert bits(mixed) * len(mixed) < 1.1 * bits(signal.ravel()) * signal.size


def test_the_public_functions_use_it():
    columns = {"t": np.arange(9000).astype("M8[s]"), "x": walk(9000) / 10, "on": walk(9000) > 0}
    restored = sc.decompress(sc.compress(columns, level="fast"))
    assert all(np.array_equal(restored[name], column) for name, column in columns.items())


@pytest.mark.parametrize("name", ["tones", "spells", "counts", "products"])
def test_version_1_has_none_of_the_later_ways(name):
    block = cases.blocks()[name]
    with pytest.raises(DamagedError):
        decode_block(encode_block(block.T), np.empty_like(block).T, FormatVersion.V1)


def test_read_only_and_unaligned_columns_come_back():
    rows = np.zeros(5000, [("on", "?"), ("level", "f8"), ("count", ">i4")])
    rows["level"], rows["count"], rows.flags.writeable = walk(5000) / 10, walk(5000), False
    assert sc.decompress(sc.compress(rows, level="fast")).tobytes() == rows.tobytes()


def test_a_cut_or_lengthened_payload_is_refused():
    block = cases.blocks()["decimals"]
    payload = encode_block(block.T)
    for forged in (*(payload[:end] for end in range(0, len(payload), 37)), payload + b"\0"):
        with pytest.raises(DamagedError):
            decode_block(forged, np.empty_like(block).T, WRITTEN)


@pytest.mark.parametrize(("cpu", "forgeries"), [("generic", 0), (AVX2, 4000)])
def test_other_processors_write_the_same_bytes_and_stay_in_bounds(cpu, forgeries, tmp_path_factory):
    printed = run_on(tmp_path_factory, cpu, cases.__name__, forgeries, checked=forgeries > 0)
    payloads = b"".join(encode_block(block.T) for block in cases.blocks().values())
    assert printed.strip() == hashlib.sha256(payloads).hexdigest()


def test_columns_of_mixed_habits_come_back():
    soaking.soak(soak.check, 150)


def test_a_long_rough_column_takes_bins_of_its_own_type():
    steps = np.random.default_rng(0).choice([-40, -1, 0, 1, 40], 200_000)
    assert bits(steps.cumsum().astype(np.int16)) < 2.4


@pytest.mark.parametrize("hertz", [97, 997, 4997])
def test_a_loud_pure_tone_costs_little_more_than_its_noise(hertz):
    tone = 8e6 * np.sin(np.arange(200_000) * np.pi * hertz / 24_000)
    assert bits(np.rint(tone + np.random.default_rng(0).normal(size=len(tone))).astype(np.int32)) < 5


def test_threads_do_not_share_work_arrays():
    blocks = list(cases.blocks().values()) * 3
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(bits, blocks)) == list(map(bits, blocks))


def test_work_arrays_are_reused_unless_they_are_huge():
    scratch = Scratch()
    kept = scratch.array("name", 1000, np.int64)
    assert kept.ctypes.data % 64 == 0
    assert not np.shares_memory(*(scratch.array("name", 1 << 23, np.int64) for _ in range(2)))
    assert np.shares_memory(kept, scratch.array("name", 10, np.int64))


def test_a_long_column_makes_room_for_its_parts():
    random = np.random.default_rng(0)
    values = np.where(random.random(150_000) < 0.1, np.nan, random.integers(0, 5000, 150_000) * 0.1)
    assert bits(np.array([values, values[::-1]]).T) < 15


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_only_the_distinct_values_of_sparse_decimals_are_converted(dtype):
    random = np.random.default_rng(0)
    column = random.choice(random.integers(0, 10**5, 50) / 100, 5000).astype(dtype)
    assert encode_block([column])[1:4] == bytes([DICTIONARY, 50, CONVERTED])
    assert bits(column) < 6.2
