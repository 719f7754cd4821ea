import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import streamcode as sc
from tests.codec.support import bits, exactly, noise, ringing, size, walk

LEVELS = ["fast", "default", "max"]
NUMBERS = st.one_of(
    hnp.integer_dtypes(),
    hnp.unsigned_integer_dtypes(),
    hnp.floating_dtypes(),
    hnp.boolean_dtypes(),
    hnp.datetime64_dtypes(),
    hnp.timedelta64_dtypes(),
)
DTYPES = NUMBERS | hnp.unicode_string_dtypes(max_len=4) | hnp.byte_string_dtypes(max_len=4)
SHAPES = hnp.array_shapes(max_dims=2, min_side=0, max_side=40)
OPTIONS = st.fixed_dictionaries(
    {"level": st.sampled_from(LEVELS), "criterion": st.sampled_from(["information", "squared-error"])}
)


@st.composite
def tables(draw):
    rows = draw(st.integers(0, 120))
    names = draw(st.lists(st.text(max_size=3), min_size=1, max_size=4, unique=True))
    return {name: draw(hnp.arrays(DTYPES, rows)) for name in names}


@settings(max_examples=300)
@given(
    hnp.arrays(NUMBERS, SHAPES) | hnp.arrays(DTYPES, SHAPES.filter(lambda s: s[1:] != (0,))) | tables(),
    OPTIONS,
)
def test_any_data_comes_back(data, options):
    size(data, **options)


@settings(max_examples=150)
@given(tables(), st.lists(st.integers(0, 120), max_size=8), OPTIONS)
def test_any_cut_into_frames_comes_back(table, cuts, options):
    encoder, decoder = sc.Encoder(**options), sc.Decoder()
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        rows = {name: column[start:stop] for name, column in table.items()}
        assert exactly(decoder.decode(encoder.encode(rows))) == exactly(rows)


def restless(seed):
    """A column that keeps changing its ways."""
    random, pieces = np.random.default_rng(seed), []
    for _ in range(12):
        rows, scale = random.integers(1, 700), 10.0 ** random.integers(-25, 25) ** random.integers(2)
        base = [walk(rows, 5, seed), np.arange(rows) * 7, random.integers(0, 4, rows), noise(rows, seed)]
        values = base[random.integers(4)] * scale + scale * 1000 * random.integers(2)
        forms = [
            values,
            values.round(random.integers(0, 8)),
            values.astype(np.float32),
            values.astype(np.float32).astype(float).round(6),
            np.where(random.random(rows) < 0.2, random.choice([np.nan, -9999, np.inf, -0.0, 1e308]), values),
            random.integers(0, 2**64, rows, np.uint64).view(np.float64),
        ]
        pieces.append(forms[random.integers(6)])
    return np.concatenate(pieces, dtype=float)


@pytest.mark.parametrize("seed", range(40))
def test_columns_that_keep_changing_come_back(seed):
    with np.errstate(all="ignore"):
        column = restless(seed)
        table = {
            "f8": column,
            "f4": column.astype("f4"),
            "f2": column.astype("f2"),
            "i8": column.astype("i8"),
        }
    size(table, level=LEVELS[1 + seed % 2])
    encoder, decoder = sc.Encoder(), sc.Decoder()
    for start in range(0, len(column), 1 + seed * 3):
        rows = {name: values[start : start + 1 + seed * 3] for name, values in table.items()}
        assert exactly(decoder.decode(encoder.encode(rows))) == exactly(rows)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("dtype", ["i4", "i8", "u8"])
def test_extremes_and_noise_stay_within_the_worst_case(dtype, level):
    limits = np.iinfo(dtype)
    extremes = np.array([limits.min, limits.max] * 20_000, dtype)
    static = np.random.default_rng(0).integers(limits.min, limits.max, 40_000, dtype)
    for data in (extremes, static):
        assert size(data, level=level) <= data.nbytes + 64


@pytest.mark.parametrize("level", LEVELS)
def test_views_and_byte_orders_come_back(level):
    data = np.column_stack([ringing(20_000), ringing(20_000, seed=1)])
    for view in (data[::2], data[::-1, 0], np.asfortranarray(data), data.astype(">i4"), data.astype(">f4")):
        size(view, level=level)


def test_close_floats_keep_their_bits():
    size(np.array([7000310.0, 7000316, 7000317, 7000319]))


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
def test_special_floats_keep_their_bits_and_cost_the_others_nothing(dtype):
    plain = (100 + walk(6000, 2) / 16).astype(dtype)
    whole, digits = f"u{plain.itemsize}", np.finfo(dtype).nmant
    infinity = int(np.array(np.inf, dtype).view(whole))
    sign = 1 << 8 * plain.itemsize - 1
    specials = [infinity, infinity | sign, infinity + 1, infinity + (1 << digits - 1) + 5 | sign, sign, 1, 7]
    spoiled = plain.copy()
    spoiled.view(whole)[1000:1700:100] = specials
    assert size(spoiled) <= size(plain) + 16 * len(specials)


def test_the_cost_returns_to_normal_after_a_long_silence():
    signal, silence = ringing(20_000), np.zeros(400_000, np.int16)
    for options in ({}, {"criterion": "squared-error"}):
        apart = size(np.append(signal, silence), **options) + size(signal, **options)
        assert size(np.concatenate([signal, silence, signal]), **options) < 1.03 * apart


def test_hundreds_of_channels_come_back_and_help_each_other():
    data = walk(600, 200)[:, None] + np.rint(noise(600 * 300) * 2).astype(int).reshape(600, 300)
    assert bits(data) / 300 < 5


def test_text_of_every_kind_comes_back():
    words = ["north", "", "süd", "東", "north"] * 400
    table = {
        "fixed": np.array(words),
        "flexible": np.array(words, "T"),
        "objects": np.array([None, b"\0", "\ud800", *words[3:]], object),
        "unique": np.array([f"id-{index}" for index in range(2000)]),
    }
    assert size(table) < 3000
    encoder, decoder = sc.Encoder(), sc.Decoder()
    for batch in (["a"], ["longer", "a"], ["b"]):
        assert exactly(decoder.decode(encoder.encode(np.array(batch)))) == exactly(np.array(batch))


def test_a_structured_array_comes_back():
    size(np.array([(1, 2.5, "a"), (2, np.nan, "bc")], [("n", "i2"), ("x", ">f8"), ("s", "U2")]))


def test_later_batches_fit_the_stream_where_nothing_is_lost():
    encoder, decoder = sc.Encoder(), sc.Decoder()
    decoder.decode(encoder.encode({"x": [21.5], "n": [1]}))
    assert decoder.decode(encoder.encode({"n": [2], "x": [21]})) == {"x": [21.0], "n": [2]}
    assert len(decoder.decode(encoder.encode({"x": [], "n": []}))["n"]) == 0
    with pytest.raises(sc.DataError, match="this stream has"):
        encoder.encode({"x": [1.0], "n": [2.5]})


def test_lists_come_back_as_arrays():
    assert sc.decompress(sc.compress({"x": [1.5, 2], "n": [1, 2]}))["x"].tolist() == [1.5, 2]


@pytest.mark.parametrize("rows", [999, 1000, 1001, 3001])
def test_blocks_do_not_depend_on_threads_and_give_ranges(rows, monkeypatch):
    monkeypatch.setattr("streamcode.codec.encoder.BLOCK_VALUES", 2000)
    for data in (walk(2 * rows).reshape(rows, 2), {"x": walk(rows) / 10, "s": np.arange(rows).astype(">U4")}):
        blob = sc.compress(data, threads=1)
        assert blob == sc.compress(data, threads=3)
        for part in (
            slice(None),
            slice(5, 10),
            slice(990, 2500),
            slice(-3, None),
            slice(7, 2),
            slice(9000, None),
        ):
            wanted = {n: c[part] for n, c in data.items()} if isinstance(data, dict) else data[part]
            assert exactly(sc.decompress(blob, part, threads=2)) == exactly(wanted)


def test_max_is_never_larger_than_the_default():
    for data in (ringing(50), ringing(20_000), {"t": np.arange(500), "x": walk(500) / 100}):
        assert size(data, level="max") <= size(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.zeros(3, complex), "complex128"),
        (np.zeros(3, "i4,c8"), "'f1' has the unsupported type"),
        ([np.int64(2**53 + 1), 0.5], "no one type"),
        ([np.ma.masked_equal([1, 2], 2)], "mask would be lost"),
        (np.array([object()]), "not object"),
        (["a", 1], "not int"),
        ([2**63 + 1, 0.5], "no one type"),
        ({"a": np.zeros(2), "b": np.zeros(3)}, "ragged: 'b'"),
        ([[1, 2], [3]], "ragged"),
        (np.ma.masked_equal([1, 2], 2), "mask would be lost"),
        ({"a": np.ma.masked_equal([1, 2], 2)}, "'a' is a masked array"),
        (np.zeros((2, 2, 2)), "3 dimensions"),
        ({"a": np.zeros((2, 2))}, "2 dimensions"),
        ({1: np.zeros(2)}, "must be strings"),
        (np.zeros((1, 40_000)), "over the limit"),
    ],
)
def test_unsupported_data_is_refused_by_name(data, cause):
    with pytest.raises(sc.DataError, match=cause):
        sc.compress(data)


@pytest.mark.parametrize(
    "options",
    [
        {"level": "best"},
        {"criterion": "x"},
        {"max_error": -1},
        {"max_error": np.nan},
        {"threads": 0},
        {"metadata": {"a": 1j}},
    ],
)
def test_senseless_options_are_refused_by_name(options):
    with pytest.raises(sc.OptionError, match=next(iter(options))):
        sc.compress(np.arange(3), **options)
