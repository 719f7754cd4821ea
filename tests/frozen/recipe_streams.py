"""A block for each step of a recipe. `python -m tests.frozen.recipe_streams FOLDER` writes them again."""

import sys
from pathlib import Path

import numpy as np

import streamcode as sc
from tests.codec.support import noise, ringing, walk

FOLDER = Path(__file__).parent / "v2/recipes"
ROWS = 1500


def whole(rows, count, seed=0):
    """About evenly spread from 0 up to `count`."""
    return (noise(rows, seed) * 2**18).astype(np.int64) % count


def misread(values, digits=10):
    """Print to so many digits, and parse as pandas did: by dividing by 10, 100, 10**4 and so on in turn."""
    parsed = []
    for value in values.tolist():
        before, _, after = f"{value:.{digits}g}".partition(".")
        number = float(before + after)
        for power in range(5):
            number /= 10.0 ** (2**power) if len(after) >> power & 1 else 1
        parsed.append(number)
    return np.array(parsed)


def sensors(ticks, count=4):
    """A column for each sensor, each with a level, a grid and a spread of its own."""
    return np.stack([(walk(ticks, 3 + 9 * n, n) + 7000 * n) / 10 ** (n % 3) for n in range(count)], axis=1)


def long_table(ticks, count=4):
    """`sensors`, with a row for each reading."""
    times, names = np.repeat(np.arange(ticks) * 60, count), np.tile(np.arange(count, dtype="i4"), ticks)
    return {"time": times, "sensor": names, "value": sensors(ticks, count).ravel()}


def take(table, rows):
    return {name: column[rows] for name, column in table.items()}


def seasonal(rows):
    """A daily shape, and a weekly one, under noise."""
    return np.resize(whole(24, 900), rows) + np.resize(whole(168, 300, 1), rows) + walk(rows, 6)


def heartbeats(count):
    """One shape, at uneven intervals."""
    beat = np.cumsum(np.append(whole(20, 400) - 200, np.zeros(200, np.int64)))
    beats = np.concatenate(
        [beat[:length] - beat[-1] * (np.arange(length) > 9) for length in 130 + whole(count, 80)]
    )
    return (beats + np.rint(noise(len(beats)) * 2)).astype(np.int16)


def converted(volts, sizes):
    """The counts of a converter whose cells have these `sizes`, over and over."""
    edges = np.cumsum(np.resize(sizes, 1 << 14)) * len(sizes) / sum(sizes)
    return np.searchsorted(edges, volts + 2**13).astype(np.int16)


def hummed(rows, level):
    """A resonance, under a hum that repeats every 173 rows."""
    return ringing(rows, level) + np.resize(noise(173, 1) * level, rows) + noise(rows, 2) / 2


def flags(rows, count=16):
    toggles = whole(rows * count, 40).reshape(rows, count) == 0
    return (np.cumsum(toggles, axis=0) % 2 << np.arange(count)).sum(axis=1).astype(np.uint16)


def decades(rows, dtype=np.float64):
    return np.ldexp(noise(rows) / 3, whole(rows, 60, 1) - 30).astype(dtype)


def shuffled(table, count):
    """A long table with each tick's `count` rows in any order."""
    rows = len(table["time"])
    return take(table, np.lexsort([noise(rows, 7), np.arange(rows) // count]))


def by_arrival(table):
    """A long table whose readings each come a little late, in the order of those times."""
    times = table["time"] * 1000 + whole(len(table["time"]), 200, 3)
    return take(table | {"time": times}, np.lexsort([noise(len(times), 4), times]))


def alike(ticks, count=4):
    """A long table of series that move together."""
    values = walk(ticks, 40)[:, None] + np.rint(noise(ticks * count, 1)).reshape(ticks, count)
    return long_table(ticks, count) | {"value": values.ravel() / 10}


def phrases(count):
    """A few stretches of a walk, replayed in any order."""
    return np.concatenate([walk(40 + 7 * n, 300, n) for n in whole(count, 12).tolist()])


def sums_of_singles(rows):
    """Totals of three readings in hundredths, which were stored as float32."""
    return (whole(3 * rows, 500) / 100).astype(np.float32).astype(float).reshape(3, rows).sum(axis=0)


def gauge(rows):
    """Rain in hundredths, with two outages."""
    rain = (whole(rows, 4) == 0) * whole(rows, 9, 1) * whole(rows, 7, 2) / 100
    rain[100:130] = rain[700] = np.nan
    return rain


def _samples():
    level, spiky, long = walk(ROWS, 3), (1 << whole(ROWS, 12)) + whole(ROWS, 5, 1), long_table(500)
    volts, amps = (walk(ROWS, 40) + 23_000) / 100, (walk(ROWS, 90, 1) + 50_000) / 1000
    gusts = np.cumsum(45 * (1 + whole(ROWS, 4)))
    blunt = np.convolve(heartbeats(52).astype(np.int64), np.ones(16, np.int64)) / 16
    gappy = (level + 2670) / 5 - 500
    gappy[::97], gappy[5::211] = np.nan, np.nextafter(gappy[5::211], 99)
    return {
        "long": long,
        "long-absent": take(long | {"unit": np.array([*"VAWK"])[long["sensor"]]}, whole(2000, 10) > 0),
        "long-melted": take(long, np.argsort(long["sensor"], kind="stable")),
        "long-untimed": take(long, np.argsort(long["time"] + whole(2000, 59) * 20, kind="stable"))
        | {"time": np.cumsum(whole(2000, 900))},
        "long-shuffled": take(shuffled(long, 4), whole(2000, 30) > 0),
        "long-sorted": by_arrival(long),
        "long-filled": take(alike(500), whole(2000, 10) > 0),
        "long-many": take(long_table(20, 150), whole(3000, 10) > 0),
        "wide-by-row": np.cumsum(whole(2400, 7).reshape(12, 200) - 3, axis=0) + whole(200, 10**5),
        "wide-by-column": {"t": np.arange(40.0)} | {f"s{n}": walk(2400, 2)[40 * n :][:40] for n in range(60)},
        "seasons": seasonal(4000),
        "smooth": {"date": np.arange(5000).astype("M8[D]"), "a": walk(5000, 2), "copy": walk(5000, 2)},
        "heartbeats": heartbeats(60),
        "waveform": converted(hummed(17_000, 1).clip(-14, 15), [9, 1, 4, 0, 7, 3, 2, 6]),
        "waveform-tracked": converted(blunt + walk(len(blunt), 4), [5, 1, 2, 1]),
        "computed": {
            "offset": gappy,
            "mean": misread((np.abs(walk(ROWS, 300, 1)) + 500) / 6000),
            "axis": np.arange(ROWS) * 0.01,
            "single": (np.arange(ROWS) / 100).astype(np.float32),
            "scientific": np.array([float(f"{value:.3g}") for value in decades(ROWS)]),
        },
        "derived": {
            "volts": volts,
            "amps": amps,
            "watts": np.rint(volts * amps * 100) / 100,
            "ratio": amps / volts,
        },
        "counts": {
            "arrivals": np.cumsum(spiky * np.where(np.arange(ROWS) < 200, 1, 10)),
            "size": spiky,
            "rain": spiky * (whole(ROWS, 20, 2) == 0) / 100,
            "gusts": gusts - np.maximum.accumulate(gusts * (whole(ROWS, 6, 3) == 0)),
            "clock": np.cumsum(4000 + 977 * whole(ROWS, 3, 4)),
            "weekday": np.arange(ROWS) // 5 * 7
            + np.arange(ROWS) % 5
            + 7 * np.cumsum(whole(ROWS, 30, 5) == 0),
        },
        "prices": (100 * walk(ROWS, 150) + (whole(ROWS, 3) == 0) * (whole(ROWS, 3, 1) * 49 + 1) + 10**6)
        / 10**4,
        "matches": {"whole": (played := phrases(60)), "decimal": played[::-1] / 10},
        "singles": sums_of_singles(ROWS) * np.where(whole(ROWS, 9, 1), 1, -1),
        "missing": {"double": (rain := gauge(1024)), "single": rain[::-1].astype(np.float32)},
        "wrapped": {
            "unsigned": (900 + whole(ROWS, 50)).cumsum().astype("u2"),
            "signed": (np.arange(ROWS) * 333).astype("i2"),
        },
        "flags": flags(ROWS),
        "octaves": {"double": decades(600), "single": decades(600, np.float32)[::-1]},
        "dictionary": np.sqrt(level - level.min()),
        "period": np.resize(noise(300), ROWS),
        "runs": {
            "state": np.repeat(whole(10, 99), 150),
            "time": np.arange(ROWS) + 10**6 * (np.arange(ROWS) // 400),
            "speeding": np.cumsum(2 + np.arange(ROWS) // 400),
        },
    }


BLOCKS = _samples()


def write_all(folder):
    for name, data in BLOCKS.items():
        Path(folder, f"{name}.sc").write_bytes(sc.compress(data))


if __name__ == "__main__":
    write_all(sys.argv[1])
