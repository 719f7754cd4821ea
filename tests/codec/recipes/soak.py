"""Round trips of random tables, made of the columns and shapes that recipes look for.

`python -m tests.codec.recipes.soak ROUNDS [SEED]` runs more of them than the suite does.
"""

import sys
import warnings

import numpy as np

import streamcode as sc
from tests.codec.support import exactly

TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i4", "f2", "f4", "f8", "f8", "f8", "?"]


def column(random, rows, earlier):
    walk = np.cumsum(random.integers(-9, 10, rows)) * random.choice([1, 1, 10, 977])
    spiky = (random.pareto(0.8, rows) * 3).clip(0, 1e17).astype(np.int64)
    kinds = [
        lambda: walk,
        lambda: walk / 5 - 500,
        lambda: np.array([float(f"{value:.10g}") for value in walk / 60]),
        lambda: spiky * random.choice([1, 10, -1]),
        lambda: np.cumsum(spiky * random.choice([1, 1000])) - random.choice([0, 2**63 - 1]),
        lambda: spiky * (random.random(rows) < 0.05) / 100,
        lambda: np.cumsum(spiky) % 1000 - random.choice([0, 500]),
        lambda: np.arange(rows) * random.choice([0, 1, 0.01, -0.01, 2**62]),
        lambda: np.resize(walk[: random.integers(1, rows + 1)], rows) + random.choice([0, 1]) * (walk % 3),
        lambda: np.bitwise_xor.accumulate(1 << random.integers(0, 64, rows)),
        lambda: random.lognormal(0, random.choice([3, 200]), rows) * random.choice([-1, 1], rows),
        lambda: np.array([float(f"{value:.2g}") for value in random.lognormal(0, 25, rows)]),
        lambda: random.choice(random.integers(-(2**63), 2**63, 40), rows),
        lambda: np.interp(np.arange(rows) / 7, np.arange(rows), walk * np.pi) ** random.choice([1, 3]),
        lambda: np.repeat(walk, 200)[:rows],
        lambda: walk[(random.integers(0, 5, rows).repeat(37)[:rows] * 50 + np.arange(rows) % 37) % rows] / 8,
        lambda: (walk / 100).astype("f4").astype(float) + (spiky % 99 / 100).astype("f4"),
        lambda: np.arange(rows) * random.choice([1000, 10**15]) + spiky % 9,
        lambda: np.nan_to_num(earlier[-1].astype(float) * earlier[0] + 3) if earlier else walk,
    ]
    values = kinds[random.integers(len(kinds))]()
    values = values.astype(random.choice(TYPES)) if random.random() < 0.4 else values.copy()
    spots = random.random(rows) < random.choice([0, 0, 0.002, 0.1, 0.9])
    if values.dtype.kind == "f":
        values[spots] = random.choice([np.nan, np.inf, -0.0, 5e-324, -1e300], spots.sum())
    elif values.dtype.kind != "b":
        values[spots] = np.iinfo(values.dtype).min if random.random() < 0.5 else np.iinfo(values.dtype).max
    return values


def table(random):
    shape, rows, columns = random.integers(4), int(random.choice([3, 30, 260, 700, 2100, 9000])), []
    if shape == 0:
        width = int(random.choice([16, 70, 300]))
        return column(random, min(rows, 40) * width, []).reshape(-1, width, order=random.choice(["C", "F"]))
    for _ in range(random.integers(1, 5)):
        columns.append(column(random, rows, columns))
    if shape == 1:
        ticks, count = min(rows, 700), len(columns) * random.choice([1, 1, 20])
        wide = np.stack([np.roll(columns[n % len(columns)], n)[:ticks] + 1e4 * n for n in range(count)], 1)
        times = np.repeat(np.arange(ticks) // random.choice([1, 1, 2]), count)
        if random.random() < 0.3:
            wide = wide[:, :1] + random.integers(0, 2, wide.shape)
        if late := random.random() < 0.3:
            times = times * 1000 + random.integers(0, random.choice([3, 200, 5000]), len(times))
        names, order = np.tile(np.arange(count), ticks), np.arange(wide.size)
        orders = order, np.argsort(names, kind="stable"), random.permutation(order), order[::-1]
        order = [*orders, np.lexsort([random.random(len(order)), order // count])][random.integers(5)]
        order = order[np.argsort(times[order], kind="stable")] if late else order
        order = order[random.random(len(order)) < random.choice([1, 0.9, 0.2])]
        columns = [times[order], names[order], wide.ravel()[order].astype(random.choice(TYPES))]
        columns += [[], [order], [np.sort(order) * random.choice([1, 0.37])]][random.integers(3)]
    return {f"c{index}": values for index, values in enumerate(columns)}


def soak(rounds, first=0):
    for seed in range(first, first + rounds):
        random = np.random.default_rng(seed)
        with np.errstate(all="ignore"):
            data = table(random)
        try:
            blob = sc.compress(data, level="max" if seed % 8 == 0 else "default")
            assert exactly(sc.decompress(blob)) == exactly(data)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


if __name__ == "__main__":
    warnings.filterwarnings("error", "A recipe did not read back")
    soak(*map(int, sys.argv[1:]))
