"""Size with `max_error` beside SZ3, at equal bounds.

python benchmarks/max_error.py FOLDER    # each subfolder is a kind of recording
"""

import sys
from statistics import geometric_mean

import numpy as np
from pysz import sz, szAlgorithm, szConfig, szErrorBoundMode
from recordings import load, print_table

import streamcode as sc

SHARES = (1e-2, 1e-3, 1e-4)  # of each column's range
MOST_ROWS = 100_000


def measurements(columns):
    """The finite, varying columns that are not times or counters, as float64."""
    floats = {name: column[:MOST_ROWS].astype(np.float64) for name, column in columns.items()}
    finite = {name: column for name, column in floats.items() if np.isfinite(column).all()}
    return {name: column for name, column in finite.items() if np.mean(np.diff(column) < 0) > 0.001}


def sz3(column, bound):
    """The smaller of SZ3's default, which tunes an interpolator, and its Lorenzo predictor."""
    sizes = []
    for algorithm in (szAlgorithm.INTERP_LORENZO, szAlgorithm.LORENZO_REG):
        config = szConfig()
        config.errorBoundMode, config.absErrorBound, config.cmprAlgo = szErrorBoundMode.ABS, bound, algorithm
        sizes.append(len(sz.compress(column.copy(), config)[0]))
    return min(sizes)


def ratio(columns, share):
    bounds = {name: float(np.ptp(column)) * share for name, column in columns.items()}
    blob = sc.compress(columns, max_error=bounds)
    if any(np.abs(back - columns[name]).max() > bounds[name] for name, back in sc.decompress(blob).items()):
        sys.exit("a value came back outside its bound")
    return len(blob) / sum(sz3(columns[name], bound) for name, bound in bounds.items())


if __name__ == "__main__":
    rows = []
    for kind, files in load(sys.argv[1]).items():
        if tables := [table for table in map(measurements, files.values()) if table]:
            found = ([ratio(table, share) for table in tables] for share in SHARES)
            rows.append([kind, *(f"{geometric_mean(each):.2f} ({max(each):.2f})" for each in found)])
    header = ["Bound, of the range", *(f"{share:.2%}" for share in SHARES)]
    print_table("Size over SZ3's (and the worst file)", header, rows)
