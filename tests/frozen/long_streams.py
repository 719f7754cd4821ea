"""Long frozen streams: how each was made, and how it is opened and digested.

Short streams never reach the model's backoffs, caps, rescalings and evictions, so a change to one of those
would pass them and still break what users have stored. These are long, and predictable enough to be small.
Shorter ones aim at single constants and comparisons, whose mutants no long stream caught.

Every stream in `v1/long/` was written by the first release (commit a0db872), and `digests.json` holds the
digest of the values that went in. Add to them, and never replace one: with that release installed,
`python tests/frozen/long_streams.py` writes those that are missing. Opening them runs none of the recipes.

| Suffix | Holds | Opened by |
|---|---|---|
| `.sc` | Whole blocks | `sc.decompress` |
| `.live` | Live frames, end to end | `sc.Decoder` |
| `.records` | Frames of records, each after its length in 4 bytes | `RecordDecoder` |
| `.file` | A compressed file | `streamcode decompress` |
"""

import hashlib
import io
import itertools
import json
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np

import streamcode as sc
from streamcode.codec.records import encoder as record_encoder
from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder

FOLDER = Path(__file__).parent / "v1" / "long"
DIGESTS = FOLDER / "digests.json"


# Opening and digesting


def opened(name):
    """Decode a frozen stream."""
    path = FOLDER / name
    data = path.read_bytes()
    if path.suffix == ".sc":
        return sc.decompress(data)
    if path.suffix == ".live":
        return sc.Decoder().decode(data)
    if path.suffix == ".file":
        return command("decompress", data, f"{path.stem}.sc", path.stem)
    decoder, source, records = RecordDecoder(), io.BytesIO(data), []
    while size := int.from_bytes(source.read(4), "little"):
        records += decoder.decode(source.read(size)).batch.records()
    return records


def command(verb, data, source, target, *options):
    """Pass bytes through the command line, as a file named `source`."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, source), Path(folder, target)
        source.write_bytes(data)
        subprocess.run([sys.executable, "-m", "streamcode", verb, source, "-o", target, *options], check=True)
        return target.read_bytes()


def digest(values):
    """Digest the names, types, shapes and bits of whatever a stream holds."""
    hashed = hashlib.sha256()
    for part in parts(values):
        hashed.update(len(part).to_bytes(8, "little") + part)
    return hashed.hexdigest()


def parts(values):
    if isinstance(values, bytes):
        yield values
    elif isinstance(values, list):
        plain = [(r.key, r.value, r.timestamp, r.offset, [tuple(h) for h in r.headers]) for r in values]
        yield ascii(plain).encode()
    elif isinstance(values, dict):
        for name, column in values.items():
            yield name.encode()
            yield from parts(column)
    elif not isinstance(values, np.ndarray):
        yield type(values).__module__.partition(".")[0].encode()
        yield from parts(columns_of(values))
    elif values.dtype.names:
        yield b"structured"
        yield from parts({name: values[name] for name in values.dtype.names})
    elif values.dtype.kind in "OT":
        yield ascii((values.dtype.kind, values.tolist())).encode()
    else:
        yield f"{values.dtype.str} {values.shape}".encode()
        yield values.tobytes()


def columns_of(frame):
    """A data frame as arrays, which do not depend on how its library prints or stores it."""
    if hasattr(frame, "reset_index"):
        return {name: column.to_numpy() for name, column in frame.reset_index().items()}
    lists = frame.to_pydict() if hasattr(frame, "to_pydict") else frame.to_dict(as_series=False)
    return {name: np.array(column, object) for name, column in lists.items()}


# Writing. A recipe returns a stream's bytes and the values that went into it.

RECIPES = {}


def recipe(name):
    return lambda make: RECIPES.setdefault(name, make)


def whole(values, **options):
    return sc.compress(values, **options), values


def live(values, sizes, **options):
    encoder, table = sc.Encoder(stream=1, **options), isinstance(values, dict)
    frames = [
        encoder.encode({name: column[rows] for name, column in values.items()} if table else values[rows])
        for rows in slices(len(next(iter(values.values())) if table else values), sizes)
    ]
    return b"".join(frames) + encoder.finish(), values


def framed(records, sizes=(5000,), **options):
    encoder = record_encoder.RecordEncoder(record_encoder.RecordOptions(**options), "topic", 3, stream=1)
    batches = (Batch.of(records[rows]) for rows in slices(len(records), sizes))
    frames = [*(frame for batch in batches for frame in encoder.encode(batch).frames), encoder.finish()]
    return b"".join(len(frame).to_bytes(4, "little") + frame for frame in frames), records


def filed(data, name, *options):
    return command("compress", data, name, f"{name}.sc", *options), data


def slices(count, sizes):
    start = 0
    for size in itertools.cycle(sizes):
        if start >= count:
            return
        yield slice(start, start + size)
        start += size


def write_missing():
    digests = json.loads(DIGESTS.read_text()) if DIGESTS.exists() else {}
    for name, make in RECIPES.items():
        if name not in digests:
            data, values = make()
            (FOLDER / name).write_bytes(data)
            digests[name] = digest(values)
            DIGESTS.write_text(json.dumps(digests, indent=2, sort_keys=True) + "\n")
            print(f"{name}: {len(data):,} bytes")


# Ingredients


def uniform(count, seed):
    """Numbers from 0 to 1, by SplitMix64."""
    x = (np.arange(1, count + 1, dtype=np.uint64) + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        x = (x ^ x >> np.uint64(shift)) * np.uint64(factor)
    return ((x ^ x >> np.uint64(31)) >> np.uint64(11)) / 2**53


def picks(count, choices, seed):
    return (uniform(count, seed) * choices).astype(np.int64)


def noise(count, seed):
    return (uniform(3 * count, seed).reshape(3, count).sum(0) - 1.5) * 2


def walk(count, seed, moving=1.0, step=2.0):
    """A walk over whole numbers, which moves in the given share of its samples."""
    return np.cumsum(np.rint(step * noise(count, seed)) * (uniform(count, seed + 1000) < moving)).astype(int)


def tone(count, period, height):
    return height * np.sin(np.arange(count) * (2 * np.pi / period))


def sound(count, seed):
    """A slow tone, with a loud burst, silence, clipping and a change of pitch."""
    x = tone(count, 900.7, 60)
    x[count // 2 :] = tone(count - count // 2, 2311.3, 200)
    x[3000:6000] += tone(3000, 17.3, 9000) + tone(3000, 5.1, 900) + 9 * noise(3000, seed)
    x[count // 4 : count // 3] = 0
    x[-4000:-2000] = tone(2000, 140.2, 50_000)
    return np.rint(x).clip(-32768, 32767).astype(np.int16)


def regimes(seed, each=1500):
    """Floats that change their grid, their spelling and their habits."""
    w = [walk(each, seed + index) + 5000 for index in range(14)]
    gaps = w[9] / 10
    gaps[uniform(each, seed) < 0.05], gaps[::97], gaps[5::301] = np.nan, -9999, np.inf
    growing = np.exp(np.linspace(-9, 12, each)) * (1 + noise(each, seed) / 3000)
    return np.concatenate(
        [
            w[0] / 100,
            np.full(20 * each, 21.5),
            w[1] / 64,
            (w[2] / 1000).astype(np.float32),
            w[3] * 0.25 + 0.05,
            w[4] * 0.0123456789,
            np.tile(w[5][:333] / 10, each // 20),
            w[6] / 30,
            [float(f"{x:.4g}") for x in growing],
            w[7] * 0.1,
            np.arange(10 * each) / 8,
            [float(str(x)) for x in (w[8] * 0.00731).astype(np.float32)],
            gaps,
            np.cumsum(np.rint(2 * noise(each, seed)) / 100),
            w[10] / 409.6,
            (w[11] / 7).astype(np.float32).astype(float).round(5),
            [float(f"{x:.12g}") for x in w[12] / 7.3],
            np.array([0.0, -0.0, 1.7, 250.01, 1e-3, 99.9])[picks(each, 6, seed)],
            noise(each // 15, seed) * 1e200,
            noise(each // 15, seed) * 1e-310,
            walk(30 * each, seed, 0.01) / 1000,
        ]
    )


def integer_regimes(seed, each=1500):
    scattered = picks(300, 1 << 30, seed)
    return np.concatenate(
        [
            walk(each, seed),
            walk(each, seed + 1) * 250 + 7,
            np.arange(20 * each) * 1000 + 1_700_000_000_000,
            np.cumsum(np.array([60, 60, 60, 61, 3600, 60])[picks(each, 6, seed)]),
            (np.arange(2 * each) * 37 + walk(2 * each, seed, 0.3)) % 4096,
            scattered[picks(each, 300, seed + 1) * picks(each, 300, seed + 2) // 300],
            np.where(uniform(each, seed) < 0.03, -(1 << 63), walk(each, seed + 2)),
            np.tile(scattered[:123], each // 10),
            walk(each // 5, seed, step=1e15),
            np.rint(walk(each, seed + 3) * 3.7).astype(int),
            walk(30 * each, seed, 0.01),
        ]
    )


def plant(count, seed):
    """A table of the columns that telemetry has."""
    level = walk(count, seed, 0.02)
    return {
        "time": (np.cumsum(1 + 59 * (uniform(count, seed) < 0.001)) + 1_767_225_600).astype("M8[s]"),
        "celsius": (2000 + level) / 100,
        "copy": (2000 + level) / 100,
        "kelvin": ((29_315 + level) / 100).astype(np.float32),
        "count": np.cumsum(uniform(count, seed + 1) < 0.01).astype(np.uint32),
        "open": walk(count, seed + 2, 0.003) % 2 == 0,
        "state": np.array(["idle", "heating", "kühlen", ""])[walk(count, seed + 3, 0.003) % 4],
    }


def channels(count, width, seed, busy=1500):
    """Channels that share a source: noisy at first, and then nearly still."""
    source = np.concatenate([tone(busy, 23.7, 500) + 9 * noise(busy, seed), tone(count - busy, 9000.5, 20)])
    hiss = np.zeros((count, width))
    hiss[:busy] = noise(busy * width, seed + 1).reshape(busy, width)
    return np.rint(source[:, None] * (1 + np.arange(width) % 5 / 3) + hiss).astype(np.int32)


def records_of(values, keys=(b"key",)):
    return [
        Record(keys[n % len(keys)], value, 1_767_225_600_000 + 250 * n, n) for n, value in enumerate(values)
    ]


def readings(count, seed):
    a, b = walk(count, seed, 0.03).tolist(), walk(count, seed + 1, 0.01).tolist()
    return zip(range(count), a, b, strict=True)


def json_lines(count, seed):
    return [
        b'{"ts":%d,"temp":%.2f,"rpm":%d,"state":"%s"%s}'
        % (1_767_225_600 + n, 20 + a / 100, 900 + 5 * b, (b"on", b"off")[b % 2], b',"x":null' * (b % 7 == 0))
        for n, a, b in readings(count, seed)
    ]


def csv_lines(count, seed):
    times = (np.arange(count) * 60 + 1_700_000_000).astype("M8[s]").astype(str)
    return [
        f"{times[n]}Z,{a / 10:.1f},{'NA' if b % 9 == 0 else b},{1.5 + b / 1000:.3e}\n".encode()
        for n, a, b in readings(count, seed)
    ]


# Arrays and tables

MODELS = {
    "default": {},
    "max": {"level": "max"},
    "fast": {"level": "fast"},
    "squared-error": {"criterion": "squared-error"},
}
for label, model in MODELS.items():
    RECIPES[f"sound-{label}.sc"] = lambda model=model: whole(sound(100_000, 1), **model)
    # As live frames, since a whole block at the max level takes the default model where that is smaller.
    RECIPES[f"plant-{label}.live"] = lambda model=model: live(plant(40_000, 2), (20_000,), **model)
    RECIPES[f"channels-{label}.live"] = lambda model=model: live(channels(20_000, 6, 3), (9000,), **model)
RECIPES["table-default.sc"] = lambda: whole(plant(100_000, 2))
RECIPES["floats-default.sc"] = lambda: whole(regimes(4))
RECIPES["floats-default.live"] = lambda: live(regimes(5), (700, 1, 64, 2500))
RECIPES["floats-max.live"] = lambda: live(regimes(6, 600), (3000,), level="max")
RECIPES["integers-default.sc"] = lambda: whole(integer_regimes(7))
RECIPES["integers-default.live"] = lambda: live(integer_regimes(8), (500,), keyframe_every=100_000)
RECIPES["table-default.live"] = lambda: live(plant(40_000, 9), (100, 900), max_frame_bytes=200)
RECIPES["table-fast.live"] = lambda: live(plant(30_000, 10), (200,) * 40 + (5000,), level="fast")
RECIPES["stereo-default.sc"] = lambda: whole(channels(50_000, 2, 11))
RECIPES["stereo-max.sc"] = lambda: whole(channels(30_000, 2, 12), level="max")
RECIPES["theory.sc"] = lambda: whole(sound(30_000, 13), hill="gaussian", width="values", dictionaries=4)


@recipe("naps.sc")
def naps():
    """The prior is of no use for so long that its naps reach their longest. It would be of use at row
    100,000, when a shorter nap ends, and is at row 133,000, when it wakes."""
    values = np.arange(160_000) ** 2
    for start in 98_000, 131_000:
        values[start : start + 7000] = np.array([0, 7, 19])[picks(7000, 3, start)]
    return whole(values)


@recipe("types.sc")
def types():
    x = walk(20_000, 15, 0.02, 9)
    kinds = ["?", "i1", "u1", "<i2", ">u2", ">i4", "u4", "i8", "u8", "f2", ">f4", "f8", "M8[ns]", "m8[D]"]
    table = {kind: np.roll(x, 99 * n).astype(kind) for n, kind in enumerate(kinds)}
    return whole(table | {kind: x.astype(kind) for kind in ("U5", "S5", "T")})


@recipe("bounded.sc")
def bounded():
    """The values are multiples of twice their bound, so rounding leaves them as they are."""
    table = {"level": walk(100_000, 16, 0.05) / 4, "load": walk(100_000, 17, 0.05) * 5}
    return whole(table, max_error={"level": 0.125, "load": 2})


@recipe("pandas.sc")
def pandas_frame():
    import pandas as pd

    return whole(pd.DataFrame(plant(20_000, 18)).astype({"state": "category"}).set_index("time"))


def with_nulls(seed):
    rows = [(n, None if b % 5 == 0 else a / 10, f"unit {b % 7}") for n, a, b in readings(30_000, seed)]
    return dict(zip(("row", "value", "unit"), map(list, zip(*rows, strict=True)), strict=True))


@recipe("arrow.sc")
def arrow_table():
    import pyarrow as pa

    return whole(pa.table(with_nulls(19)))


@recipe("polars.sc")
def polars_frame():
    import polars as pl

    return whole(pl.DataFrame(with_nulls(20)), level="fast")


# The corners of the model


def printed(values, spelling):
    return np.array([float(spelling % value) for value in values])


def stacked(columns):
    """A table of these columns, each drawn out to the longest by its last value."""
    count = max(map(len, columns))
    return {str(n): np.pad(column, (0, count - len(column)), "edge") for n, column in enumerate(columns)}


def late_start(seed):
    return np.concatenate([np.zeros(150, int), walk(600, seed), np.full(3000, 5), walk(600, seed + 1)])


def magnitudes(seed):
    """Channels that lie 1e40 apart, and that leap across all the sizes that the model learns from."""
    x, y = walk(900, seed, step=20) + 0.0, walk(900, seed + 1, step=20) + 0.0
    leaps = [
        2.0 ** np.repeat(powers, 150) for powers in ([-99, -99, 280, 0, 280, -280], [20, 20, 20, 280, 9, 9])
    ]
    return np.stack([x, x * 0.97e-40, x * 0.97e40, y * leaps[0], y * leaps[1], -y * leaps[0], x], axis=1)


def spelled_floats(seed):
    """Floats with a fixed count of digits, which cross every decade and pass close to zero."""
    sweep = 10 ** np.linspace(-27, 30, 2500)
    crossing = tone(900, 60, 1) + noise(900, seed) * 1e-9 ** uniform(900, seed)
    near = tone(900, 20, 1) + noise(900, seed) * 1e-11
    gaps = (walk(2000, seed) / 8).astype(np.float32)
    gaps[::50], gaps[7::90], gaps[9::70] = np.nan, np.inf, -np.inf
    return stacked(
        [
            printed(sweep, "%.5g"),
            printed(-sweep[::-1], "%.7g"),
            printed(10 ** np.linspace(0, 3, 9000), "%.4g"),
            printed(np.linspace(900, 1100, 2000) * 10, "%.4g"),
            np.array([float(str(x)) for x in sweep[::3].astype(np.float32)]),
            printed(crossing, "%.12g"),
            printed(near, "%.14g"),
            crossing.astype(np.float32),
            near,
            gaps,
            gaps.astype(np.float16),
        ]
    )


def odd_integers(seed):
    """Counters that wrap at odd widths, steps near 2**62, bursts, and a jump at each early row."""
    wrapping = [(np.arange(1500) * (3 << bits - 7) + walk(1500, seed)) % (1 << bits) for bits in (9, 13, 31)]
    huge = (tone(600, 4.3, 4.5e18) + noise(600, seed) * 1e15).astype(int)
    bursts = np.rint(noise(3000, seed) * 1.6 ** (np.arange(3000) % 25)).astype(int)
    jumps = [walk(200, seed + row, step=9) + 1200 * (np.arange(200) >= row) for row in range(15, 21)]
    off_grid = walk(4000, seed, 0.5, 1) % 12 * 2 + 3 * (np.arange(4000) % 200 == 199)
    return stacked([*wrapping, huge, bursts, *jumps, off_grid])


for label, model in {
    "default": {},
    "max": {"level": "max"},
    "squared-error": {"criterion": "squared-error"},
    "gaussian": {"hill": "gaussian"},
    "values": {"hill": "gaussian", "width": "values"},
}.items():
    RECIPES[f"late-start-{label}.live"] = lambda model=model: live(late_start(30), (2000,), **model)
for label in "default", "max", "squared-error":
    RECIPES[f"magnitudes-{label}.live"] = lambda label=label: live(magnitudes(31), (900,), **MODELS[label])
RECIPES["spelled-default.sc"] = lambda: whole(spelled_floats(32))
RECIPES["decades-squared-error.sc"] = lambda: whole(
    printed(10 ** (1 + tone(9000, 4000, 1.2)), "%.4g"), criterion="squared-error"
)
RECIPES["odd-integers.sc"] = lambda: whole(odd_integers(34))
RECIPES["odd-integers-values.sc"] = lambda: whole(odd_integers(35), width="values")


@recipe("echoes.sc")
def echoes():
    """Copies of a neighbour with lapses, among values at the edge of those learnt from; and a long period."""
    source = walk(6000, 36, step=5) / 4
    edges = np.array([0.0, -0.0, 2.0**299, 2.0**300, 2.0**-299, 2.0**-300, np.nan])
    source[1000::25] = edges[picks(200, 7, 36)]
    copy = source.copy()
    copy[1001::50] += 0.25
    return whole(stacked([source, copy, np.tile(walk(1900, 37) / 10, 30)]))


def skewed(count, choices, seed):
    """Picks of which a few are common and most are rare."""
    return (choices ** uniform(count, seed)).astype(int)


@recipe("small-prior.live")
def small_prior():
    """Small frames at the fast level have a prior of 32 values, which this fills and halves many times."""
    return live(picks(200, 4000, 38)[skewed(20_000, 200, 39)], (1000,), level="fast")


@recipe("scattered.sc")
def scattered_values():
    """Values that recur and have no neighbours: ids, full-width floats, and levels that are seldom left."""
    floats = noise(600, 40) * 10 ** (20 * uniform(600, 41))
    levels = np.repeat(picks(150, 150, 42) ** 3, 40) + picks(6000, 3, 43)
    lowest = np.where(np.arange(6000) % 37 == 0, 0, 500 + np.abs(walk(6000, 44, step=4)) % 400) ** 2
    return whole(stacked([floats[skewed(6000, 600, 45)], levels, lowest]))


RECIPES["large-prior.sc"] = lambda: whole(picks(3000, 1 << 24, 46)[picks(12_000, 3000, 47)])


@recipe("many-strings.live")
def many_strings():
    """A column has just as many strings as it keeps, and then one more."""
    names = [f"{chr(65 + n // 256) * 4}/{chr(65 + n % 256) * 5}" for n in range(65_536)]
    return live(np.array([*names, *names[:9], "new", *names[5:20]], "T"), (65_536, 5, 5, 9, 6))


@recipe("long-strings.live")
def long_strings():
    """The same for its characters."""
    names = [letter * (1 << 20) for letter in "abcdefgh"]
    return live(np.array([*names, names[1], "i", "j", "i"], "T"), (8, 1, 1, 2))


@recipe("early-jumps.live")
def early_jumps():
    """A jump at each of the rows after a keyframe at which the width starts to distrust large errors."""
    rows = np.arange(40)
    runs = [walk(40, row, step=30) + size * (rows >= row) for row in range(14, 22) for size in (3000, 5000)]
    return live(np.concatenate(runs), (40,), keyframe_every=40)


@recipe("singles.sc")
def singles():
    """float32 values that fall to the last place of the one before, and NaNs that signal."""
    values = (noise(1500, 48) * 2.0 ** -np.where(np.arange(1500) % 9, 0, 19 + picks(1500, 7, 49))).astype(
        "f4"
    )
    values.view(np.uint32)[100::300] = 0x7F800001, 0xFF812345, 0x7FC00001, 0x7FBFFFFF, 0xFFFFFFFF
    return whole(values)


@recipe("three-quarters.live")
def three_quarters():
    """Just as many values recur as a full prior keeps."""
    values = np.where(np.arange(3000) % 40, picks(3000, 24, 50) ** 2 * 7, 5 + 7 * np.arange(3000) // 40)
    return live(values, (1000,), level="fast")


@recipe("large-singles.live")
def large_singles():
    """Printed float32 values that climb past the powers of ten that a float64 holds exactly."""
    values = (10 ** (np.linspace(18, 30.9, 300) + noise(300, 210))).astype(np.float32)
    values[40::7] = 7e30 * (1 + 0.2 * uniform(300, 210)[40::7])
    return live(np.array([float(str(x)) for x in values]), (300,))


RECIPES["magnitudes-negated.live"] = lambda: live(-magnitudes(31), (900,), level="max")


def seldom_again(count, share, seed):
    """Floats of which so few recur that the prior is on the edge of paying."""
    values = noise(count, seed) * 10 ** (25 * noise(count, seed + 1))
    for row in np.flatnonzero(uniform(count, seed + 2) < share):
        values[row] = values[:row].min() if row % 3 == 1 else values[row * 7 // 11]
    return values


# These seeds were searched for: with each, one of the model's bounds decides a later value.
for seed in 135, 156, 186, 278, 5215:
    RECIPES[f"seldom-again-{seed}.live"] = lambda seed=seed: live(
        seldom_again(1300, 0.004 * (1 + seed % 8), seed), (1300,)
    )
RECIPES["leverage.live"] = lambda: live(magnitudes(133)[:, 3:], (900,), level="max")


# The corners of the fast level


@recipe("fast-forms.sc")
def fast_forms():
    count = 700
    slow = tone(count, 311.3, 40) + noise(count, 50) / 50
    single = (slow * 1e-3).astype(np.float32)
    sweep = (10 ** np.linspace(-21, 8, count)).astype(np.float32)
    steps = np.arange(count) * 7 + walk(count, 51) - 2000
    columns = [
        (steps / 100).astype(np.float32).astype(float),
        (steps / 100).astype(np.float32),
        printed(10 ** np.linspace(-19, 5, count) * np.sign(slow), "%.5g"),
        single.astype(float),
        printed(single, "%.12f"),
        np.array([float(str(x)) for x in single]),
        np.array([float(str(x)) for x in sweep]),
        np.array([float(str(x)) for x in np.linspace(0.97, 1e6, count, dtype=np.float32) / 7]),
        slow,
        slow.astype(np.float32),
        slow.astype(np.float16),
        noise(9, 52)[picks(count, 9, 53)],
        picks(12, 1 << 40, 54)[picks(count, 12, 55)],
        steps / 1e22,
        steps * 1.0,
        np.where(uniform(count, 56) < 0.1, np.nan, steps / 10),
    ]
    return whole(stacked(columns), level="fast")


@recipe("fast-wide.sc")
def fast_wide():
    """Tokens of every length, and signals whose steps and errors fill 32 bits."""
    count = 4096
    rare = uniform(count, 57) < 0.1
    bits = (uniform(count, 58) * 2**53).astype(int) << 11 | picks(count, 2048, 59)
    spikes = np.where(rare, bits >> picks(count, 64, 60), 0)
    loud = tone(count, 5.3, 2e9) * (np.arange(count) % 1024 < 300) + 3 * noise(count, 61)
    hiss = np.where(np.arange(count) < 700, bits >> 32, np.rint(tone(count, 40.1, 999)).astype(int))
    fading = tone(count, 33.3, 900) * (np.arange(count) % 2048 < 1024)
    columns = [spikes, np.cumsum(spikes), np.where(rare, picks(count, 260, 62), 0)]
    signals = [column.astype(np.int32) for column in (loud, hiss, fading, fading + (spikes >> 32))]
    return whole(stacked(columns + signals), level="fast")


@recipe("fast-mixes.sc")
def fast_mixes():
    """More channels than a mix draws on. The last follow the first, one of them at 20 times its size."""
    sources = [np.rint(tone(2048, 50 + n, 300) + noise(2048, 63 + n)) for n in range(16)]
    mixes = [20 * sources[0] + sources[15], sources[1] * 9 - sources[2], sources[3] * -18 + sources[4]]
    return whole(np.stack(sources + mixes, axis=1).astype(np.int32), level="fast")


@recipe("fast-long.sc")
def fast_long():
    """Long enough for the lattice to rest between lessons."""
    return whole(np.rint(tone(270_000, 41.37, 300) * tone(270_000, 70_001, 1)).astype(np.int16), level="fast")


@recipe("fast-refills.live")
def fast_refills():
    """The seed was searched for: the state of the raw bits comes to lie just under its bound."""
    values = tone(4096, 201.713, 1e9) + noise(4096, 228) * 2**17
    return live(values.astype(np.int32), (4096,), level="fast")


@recipe("fast-loud.sc")
def fast_loud():
    """A signal whose steps pass 2**30, and others whose errors take all 32 bits."""
    full = picks(4096, 1 << 32, 66) - (1 << 31)
    shrill = tone(4096, 4.11713, 1e9) + (np.arange(4096) > 2000) * 1e9
    rows, quiet = np.arange(4096), tone(4096, 201.713, 3e6).astype(int)
    hissing = np.where(rows % 1024 // 100 == 1, full, quiet)
    flipping = np.where(rows // 200 == 3, (rows << 31) + (full >> 20), quiet)
    return whole(np.stack([shrill.astype(int), hissing, flipping], axis=1).astype(np.int32), level="fast")


# Records

for label, model in MODELS.items():
    RECIPES[f"json-{label}.records"] = lambda model=model: framed(records_of(json_lines(25_000, 21)), **model)
RECIPES["csv.records"] = lambda: framed(records_of(csv_lines(30_000, 22), (None,)), (1, 700))


@recipe("line-protocol.records")
def line_protocol():
    lines = [
        b"disk,host=gw%d free=%di,load=%.1f %d" % (n % 40, 800 * (n % 40) + a, b / 10, (10**9 + n) * 10**9)
        for n, a, b in readings(40_000, 23)
    ]
    return framed(records_of(lines, (None,)))


@recipe("opaque.records")
def opaque():
    """Binary values and tombstones, with headers, and gaps in the offsets."""
    records = [
        Record(
            b"k%d" % (b % 5) if a % 11 else None,
            b"\0\1" + b"%d" % (a % 50) * 3 if b % 13 else None,
            1000 * n + a,
            n + n // 1000 * 77,
            [("trace", b"%d" % (b % 3)), ("empty", None)][: a % 3],
        )
        for n, a, b in readings(30_000, 24)
    ]
    return framed(records, max_frame_bytes=600)


@recipe("pcm.records")
def pcm_chunks():
    stereo, mono = channels(40_000, 2, 25).astype("<i2"), (sound(40_000, 26) / 32768).astype("<f4")
    layouts = (stereo, b"int16,2,48000"), (mono, b"float32,1")
    chunks = [(layout, rows[part].tobytes()) for part in slices(40_000, (400,)) for rows, layout in layouts]
    records = [Record(k, chunk, 8 * n, n, [("streamcode-pcm", k)]) for n, (k, chunk) in enumerate(chunks)]
    return framed(records, (7,))


def spellings(count, seed, forms):
    """Lines of numbers that keep a spelling for a while, and are of any size that a token holds."""
    sizes = noise(count, seed) * 10.0 ** np.repeat(picks(count, 9, seed) ** 3 // 2 - 3, 20)[:count]
    sizes[::13], sizes[5::41] = 0.0, -0.0
    chosen = np.repeat(picks(count, len(forms), seed + 1), 7)
    return [
        b"a;%s;%s" % (forms[form] % (x % 1e6 if b"f" in forms[form] else x), forms[form] % (x % 9 - 4))
        for x, form in zip(sizes.tolist(), chosen, strict=False)
    ]


@recipe("spellings.records")
def spelled_records():
    forms = b"%.2f", b"%+.1f", b"%9.3f", b"%12.0f", b"%08.2f", b"%.3e", b"%+.2E", b"%.4g", b"%.0e", b"%r"
    lines = spellings(2500, 70, forms)
    odd = b"-0 -0.0 1e5 1e+5 1E-007 2e005 3.5e+012 1,50 .5 12.5e3 0e0 1e0 1e279 1e-280 1e-279 7e18 8e-19 4"
    odd = odd.split()
    lines += [b"a;%s;%s" % (odd[a], odd[b]) for a, b in picks(1600, len(odd), 71).reshape(-1, 2)]
    return framed(records_of(lines), (500,))


RECIPES["spellings-fast.records"] = lambda: framed(spelled_records()[1][2000:], level="fast")


@recipe("digits.records")
def many_digits():
    """Fields that earn a channel, with from 14 to 20 digits, and at the edges of exact powers of ten."""
    x, steps = 1 + np.cumsum(noise(300, 72)) / 1000, walk(300, 73, step=30).tolist()
    lines = [
        b"%r,%.17g,%.18e,%.16g,%.15g,%d,%d,%d,%d,%r,%r,%r,%r,%r,%s"
        % (
            *(a, -a * 1e-25, a * 9, a * 1e40, a * 1e-8),
            *(10**14 + b, 10**15 + b, 10**13 + b, b if n < 99 else 2**53 + b // 40),
            *(float(f"{b}e22"), float(f"{b}e-23"), float(f"1e{b % 560 - 280}"), a * 10.0 ** (n - 150)),
            float(f"{b % 9 + 1}e{(279, -280)[n // 150]}"),
            b"%d" % b if n < 50 else (b"9000000000000000000", b"8999999999999999999", b"0.1")[b % 3],
        )
        for n, (a, b) in enumerate(zip(x.tolist(), steps, strict=True))
    ]
    return framed(records_of(lines))


@recipe("calendar.records")
def calendar():
    """The days around the ends of February and of the year in every kind of year, and times in every form."""
    years = [*range(1596, 1606), *range(1696, 2105), 2399, 2400, 1, 9999]
    firsts = np.array([f"{year:04}-{month}-01" for year in years for month in ("03", "12")], "M8[D]")
    days = np.concatenate(
        [(firsts[:, None] + [-1, 0, 30]).ravel(), np.arange(19_700, 20_500).astype("M8[D]")]
    )
    lines = [f"{day},1" for day in days.astype(str)]
    zones = "", "Z", "+01", "-08", "+0530", "-0330", "+05:45", "-11:59", "+00:59"
    for n, time in enumerate((np.arange(3600) * 3599 + 1_767_225_600).astype("M8[s]").astype(str)):
        spelled = (
            time,
            time[:16],
            time.replace("T", " ").replace("-", "/"),
            f"{time}.{n % 8 * 125:03}",
            time + ",5",
        )
        lines.append(f"{spelled[n // 20 % 5]}{zones[n // 100 % 9]};{n}")
    return framed(records_of([line.encode() for line in lines]))


@recipe("fleet.records")
def fleet():
    """Sources that come in any order, more of them than get roomy channels, with arrays, clocks that
    follow the timestamp, fields that all sources share, and misses of every size."""
    count = 14_000
    units = np.where(np.arange(count) < 2500, skewed(count, 160, 74), np.arange(count) % 160).tolist()
    stamps = (
        1_767_225_600_000 + np.cumsum(np.where(np.arange(count) < 3000, picks(count, 4, 75), 1))
    ).tolist()
    shared, jitter = walk(count, 76, 0.2).tolist(), picks(count, 1 << 26, 77).tolist()
    records = []
    for n, (unit, stamp, a, b) in enumerate(zip(units, stamps, shared, jitter, strict=True)):
        array = b",".join(b"%d" % (a + k) for k in range(1 + (n < 2000) * (b % 3)))
        note = (b'"ok"', b"null", b"%d" % a, b"%.1f" % a)[b % 4 if 1000 < n < 1600 else 2]
        own = unit * 1000 + b % 3 + (b if unit > 140 and n < 5000 else 0)
        value = b'{"at":%d,"own":%d,"all":%s,"v":[%s]}' % (stamp, own, note, array)
        records.append(Record(b"unit %d" % unit, value, stamp, n))
    return framed(records, (1000,))


@recipe("clocks.records")
def clocks():
    """Counters that follow an uneven timestamp, around the least number that may be a clock."""
    stamps = (99_000 + np.cumsum(picks(1500, 4, 78))).tolist()
    return framed(
        [
            Record(b"%d" % (n % 2), b"%d,%d,%d,%d" % (t, 99_999 + n % 2, 100_000 + t % 2, t + n // 90), t, n)
            for n, t in enumerate(stamps)
        ]
    )


@recipe("falling-clocks.records")
def falling_clocks():
    """Clocks that fall through that number, and others that follow the timestamp only loosely."""
    stamps = [*(100_003 + np.cumsum(picks(4000, 9, 81))[::-1]).tolist(), 100_000, 99_999, 99_990, 99_984]
    slips = (picks(3 * len(stamps), 5, 82).reshape(-1, 3) * [1, 2, 3] // 2).tolist()
    values = [b"%d,%d,%d,%d" % (t, t + a, t + b, t + c) for t, (a, b, c) in zip(stamps, slips, strict=True)]
    pairs = enumerate(zip(values, stamps, strict=True))
    return framed([Record(None, value, stamp, n) for n, (value, stamp) in pairs], level="fast")


@recipe("forgiven.records")
def forgiven():
    """Fields that miss as often as is counted, and then hit about as often as wipes that out."""
    rows = np.arange(17_700)[:, None]
    moves = (1 + picks(len(rows), 2, 83)[:, None]) * (-1) ** rows
    values = np.cumsum(moves * ((rows < 1200) + 999 * (rows >= 1200 + np.arange(16_382, 16_386))), axis=0)
    return framed(records_of([b"%d,%d,%d,%d" % tuple(row) for row in values.tolist()]), level="fast")


def edges(sign):
    """Fields that earn a channel of floats, and then hold the decimals that are hardest to get back."""
    hard = [f"{n}e{power}" for n in (1, 3, 7, 123_456_789, 2**53 - 1, 2**53) for power in (-23, -22, 22, 23)]
    hard += ["9.99999999999999999e279", "5e279", "9e18", "8999999999999999999", "9000000000000000001"]
    hard += [f"{lead}e{power}" for power in range(-280, 280) for lead in ("1", "9.5")]
    hard += [f"{x:.18e}" for x in (8.99999999999999, 9.0, 9.000000001, 9.5, 0.9, 90.0, 1e5)]
    hard += [f"{x:.{15 + n // 40}g}" for n, x in enumerate(10 ** (30 * noise(200, 84)))]
    hard += [f"{float(f'1e{power}'):.16e}" for power in range(-60, 60)]
    hard += [f"{float(f'9e{power}'):.18e}" for power in range(-60, 60)]
    values = [f"{abs(x):.2f}" for x in noise(40, 85)] + hard
    return framed(records_of([f"1,{sign}{value},2".encode() for value in values]))


RECIPES["edges.records"] = lambda: edges("")
RECIPES["edges-negated.records"] = lambda: edges("-")


@recipe("short-history.records")
def short_history():
    """Literals that draw on the shortest dictionary."""
    return framed(records_of([b"\1bc", b"\1\7\0\1bc\n\0" * 9], (None,)), (1,), level="max")


@recipe("history.records")
def history():
    """Literals that come again from as far back as the dictionary reaches."""
    values = []
    for length in range(32_765, 32_771):
        mark = b"\1" + bytes(picks(200, 200, length).astype(np.uint8) + 32)
        values += [mark.ljust(length, b"\2"), mark + b"\3"]
    return framed(records_of(values, (None,)), (1,), level="max")


@recipe("kept-channels.records")
def kept_channels():
    """PCM series that have just as many channels as are kept, and one more."""
    rows = np.tile(np.arange(40, dtype="<i2")[:, None], 256)
    layouts = [(b"%d" % n, b"int16,256", rows) for n in range(4)] + [(b"4", b"int16,1", rows[:, 0])]
    records = [
        Record(key, chunk.tobytes(), n, n, [("streamcode-pcm", layout)])
        for n, (key, layout, chunk) in enumerate(layouts * 2)
    ]
    return framed(records, (5,))


@recipe("long-chunk.records")
def long_chunk():
    """A chunk of more samples than one payload holds, and one of 24 bits."""
    narrow = sound(9000, 79).astype("<i4").view(np.uint8).reshape(-1, 4)[:, :3].tobytes()
    chunks = (b"uint8,1", b"\x80" * (1 << 22) + b"\x81" * 3000), (b"int24,1", narrow)
    return framed(
        [Record(k, v, 0, n, [("streamcode-pcm", k)]) for n, (k, v) in enumerate(chunks)], level="fast"
    )


@recipe("eviction.records")
def eviction():
    """Sources whose cells reach the very limit at which the models are evicted, and pass it."""
    values = [b",".join([b"0"] * cells) for cells in [50] + [997] * 2100]
    return framed([Record(b"%d" % n, value, 0, n) for n, value in enumerate(values)], level="fast")


@recipe("many-fields.records")
def many_fields():
    """As many fields as there may be. The last is that of opaque values, which come from many sources."""
    names = [b'"f%d":0' % n for n in range(16_380)]
    values = [b"{%s}" % b",".join(names[part]) for part in slices(len(names), (4000,))] + [b"\1"]
    keys = [b"a"] * 6 + [b"b"] * 6 + [b"%d" % key for key in picks(300, 40, 86)]
    return framed(records_of(values * 2 + [b"\1"] * 300, keys), (5,), level="fast")


RECIPES["evicted-series.records"] = lambda: framed(
    records_of(json_lines(20_000, 80), [b"%d" % (n // 40) for n in range(20_000)]), max_series=100
)


# Files

RECIPES["log.csv.file"] = lambda: filed(b"time,a,b,c\n" + b"".join(csv_lines(100_000, 27)), "log.csv")


@recipe("sound.wav.file")
def wav_file():
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((2, 2, 48_000, 0, "NONE", ""))
        file.writeframes(channels(100_000, 2, 28).astype("<i2").tobytes())
    return filed(data.getvalue(), "sound.wav")


if __name__ == "__main__":
    write_missing()
