"""The codecs for Zarr and numcodecs, through the real libraries."""

import contextlib

import numpy as np
import pytest
import xarray as xr
import zarr

import streamcode as sc
import streamcode.numcodecs
from streamcode.zarr import Streamcode, encoding
from tests.codec.support import noise, walk

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.UnstableSpecificationWarning", "ignore:Consolidated"
)
FIELD = walk(40 * 6 * 7, 30).reshape(40, 6, 7) / 7
TYPES = ["?", "i1", ">i2", "u8", "f2", ">f4", "f8", "c8", ">c16", "M8[10s]", "m8[ns]", "U5", "S3", "i2,>f8"]


def stored(data, version, options, chunks=None, **settings):
    """Write an array, and open it afresh."""
    store, order = {}, settings.pop("order", "C")
    if version == 3:
        settings |= {"serializer": Streamcode(**options), "compressors": None, "config": {"order": order}}
    else:
        settings |= {"compressors": streamcode.numcodecs.Streamcode(**options), "order": order}
    chunks = chunks or tuple(max(length, 1) for length in data.shape)
    zarr.create_array(
        store, shape=data.shape, dtype=data.dtype, chunks=chunks, zarr_format=version, **settings
    )[...] = data
    return zarr.open_array(store)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("order", "axis"), [("C", 0), ("F", 1), ("F", -1)])
def test_any_type_and_order_comes_back(version, dtype, order, axis):
    data = np.abs(np.rint(FIELD[:20]) % 100).astype(int).astype(dtype)
    options = {"axis": axis, "max_error": None if data.dtype.kind == "f" else 3}
    back = stored(data, version, options, (16, 4, 7), order=order)[...]
    assert back.astype(data.dtype).tobytes() == data.tobytes()


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("shape", [(), (1,), (0, 3), (5, 1, 1), (2, 40_000), (2, 3, 2, 3, 2)])
@pytest.mark.parametrize("level", ["fast", "default"])
def test_any_shape_comes_back(version, shape, level):
    data = noise(int(np.prod(shape))).reshape(shape).astype(np.float32)
    assert np.array_equal(stored(data, version, {"level": level})[...], data)


def test_shards_come_back():
    assert np.array_equal(stored(FIELD, 3, {}, (10, 3, 7), shards=(20, 6, 7))[...], FIELD)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("fill", [-9999.0, 9.96921e36, 0.0, 3.0])
def test_rounding_neither_loses_nor_makes_a_marker(version, fill):
    data = (FIELD % 8 - 2).astype(np.float32)
    data[::3, 2], data[1, :3, 0] = fill, [np.nan, np.inf, -np.inf]
    options = {"max_error": 0.5, "keep": [fill] if version == 2 and abs(fill) < 9 else []}
    back = stored(data, version, options, (16, 6, 7), fill_value=fill)[...]
    assert np.array_equal(back == np.float32(fill), data == np.float32(fill))
    np.testing.assert_allclose(back, data, rtol=0, atol=0.5)
    assert len(np.unique(back)) < 30 < len(np.unique(data))


@pytest.mark.parametrize("bound", [0.3, 4e-5])
def test_appending_moves_no_value_past_the_bound(bound):
    data = (FIELD + 300).astype(np.float32)
    array = stored(data[:1], 3, {"max_error": bound}, (40, 6, 7), fill_value=np.nan)
    for start in range(1, 40, 3):
        array.append(data[start : start + 3])
    assert np.abs(array[...].astype(float) - data).max() <= bound


@pytest.mark.parametrize("version", [2, 3])
def test_a_dataset_keeps_its_times_gaps_and_packing(version):
    gappy = np.where(FIELD > 9, np.nan, FIELD).transpose(1, 0, 2)
    dataset = xr.Dataset(
        dict.fromkeys(("heat", "marked", "packed"), (("x", "time", "y"), gappy)),
        {"time": np.arange(40).astype("M8[h]").astype("M8[ns]"), "x": np.arange(6) / 7},
    )
    dataset["marked"].encoding = {"_FillValue": -7.0}
    dataset["marked"].values = np.where(gappy == -7, 1, gappy)
    dataset["packed"].encoding = {"dtype": "i2", "scale_factor": 0.02, "_FillValue": -32768}
    dataset.coords["y"], store = np.array([*"abcdefé"], object), {}
    dataset.to_zarr(
        store, encoding=encoding(dataset, max_error=0.5, zarr_format=version), zarr_format=version
    )
    back = xr.open_zarr(store, chunks=None)
    xr.testing.assert_equal(back.coords.to_dataset(), dataset.coords.to_dataset())
    for name, bound in {"heat": 0.5, "marked": 0.5, "packed": 0.0101}.items():
        np.testing.assert_allclose(back[name], dataset[name], rtol=0, atol=bound)
    codec = back["heat"].encoding["serializer"] if version == 3 else back["heat"].encoding["compressors"][0]
    assert (codec.max_error, codec.axis) == (0.5, 1)


def test_a_fine_bound_costs_no_more_than_none():
    exact, bounded = (streamcode.numcodecs.Streamcode(max_error=bound) for bound in (None, 1e-4))
    assert len(bounded.encode(FIELD)) <= len(exact.encode(FIELD))


def test_bytes_stay_exact_and_damage_is_refused():
    codec, raw = streamcode.numcodecs.Streamcode(max_error=9), FIELD[:2].tobytes()
    blob = codec.encode(raw)
    assert bytes(codec.decode(blob, bytearray(len(raw)))) == raw
    blob = codec.encode(np.arange(16).reshape(4, 4))
    for at in range(len(blob)):
        with pytest.raises(sc.StreamError):
            codec.decode(blob[:at])
        with contextlib.suppress(sc.StreamError):
            assert codec.decode(blob[:at] + bytes((blob[at] ^ 1,)) + blob[at + 1 :]).tolist() == [*range(16)]


@pytest.mark.parametrize(
    "options", [{"level": "best"}, {"max_error": -1}, {"max_error": {0: 1}}, {"axis": "time"}, {"axis": 3}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(sc.OptionError):
        stored(FIELD, 3, options)
