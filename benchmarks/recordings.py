"""What the codec benchmarks share: recordings by kind, CPU time and Markdown tables."""

import resource
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from streamcode.files.readers import read_table

SUFFIXES = {".wav", ".npy", ".csv", ".tsv", ".parquet", ".jsonl"}
LEAST_ROWS = 1024


def load(folder):
    """Map each kind (the name of a file's folder) to its files' numeric columns. Times become int64."""
    kinds = defaultdict(dict)
    for path in sorted(path for path in Path(folder).rglob("*") if path.suffix in SUFFIXES):
        columns = {
            name: np.array(column.view(np.int64) if column.dtype.kind == "M" else column)
            for name, column in read_table(path).items()
            if column.dtype.kind in "iufM" and column.itemsize > 1 and len(column) >= LEAST_ROWS
        }
        if columns:
            kinds[path.parent.name][path.name] = columns
    return dict(kinds) or sys.exit(f"{folder} holds no recording of {LEAST_ROWS} rows or more")


def rows_of(columns):
    return len(next(iter(columns.values())))


def values_of(columns):
    return rows_of(columns) * len(columns)


def cut(columns, length):
    starts = range(0, rows_of(columns), length)
    return [{name: column[start : start + length] for name, column in columns.items()} for start in starts]


def is_pcm(columns):
    return all(column.dtype in (np.int16, np.int32) for column in columns.values())


def timed(work, runs=1):
    """Return the result, and the least CPU seconds that it took, counting threads and child processes."""

    def now():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    least = float("inf")
    for _ in range(runs):
        started, result = now(), work()
        least = min(least, now() - started)
    return result, least


def print_table(title, header, rows):
    print(f"### {title}\n")
    for row in (header, ["---"] + ["--:"] * (len(header) - 1), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
