"""Long frozen streams: how each was made, and how it is opened and digested.

Short streams never reach the model's backoffs, caps, rescalings and evictions, so a change to one of those
would pass them and still break what users have stored. These are long, and predictable enough to be small.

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
    """The prior is of no use for so long that its naps reach their longest, and then it is needed."""
    count = 290_000
    curve = np.rint(np.arange(count) ** 2 / 2 + 0.2 * noise(count, 14)).astype(int)
    return whole(np.concatenate([curve, picks(5, 1 << 20, 14)[np.arange(80_000) ** 2 % 11 % 5]]))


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
