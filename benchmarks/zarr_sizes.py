"""Bytes in a Zarr store under our codec, over those under Zarr's default, zstd.

python benchmarks/zarr_sizes.py FOLDER    # each subfolder is a kind of recording
"""

import sys
from statistics import geometric_mean

import zarr
from recordings import load, print_table

from streamcode.zarr import Streamcode

CHUNK_ROWS = 32768


def stored_bytes(columns, **codec):
    """The bytes of the chunks, with an array for each column, as xarray would write them."""
    total = 0
    for column in columns.values():
        store, part = {}, column[:CHUNK_ROWS]
        zarr.create_array(store, data=part, chunks=part.shape, **codec)
        total += sum(len(chunk) for key, chunk in store.items() if key != "zarr.json")
    return total


if __name__ == "__main__":
    recordings, rows = load(sys.argv[1]), []
    for level in ("fast", "default"):
        codec = {"serializer": Streamcode(level), "compressors": None}
        ratios = (
            [stored_bytes(c, **codec) / stored_bytes(c) for c in files.values()]
            for files in recordings.values()
        )
        rows.append([level, *(f"{geometric_mean(kind):.2f}" for kind in ratios)])
    print_table("Size in Zarr, over its default", ["", *recordings], rows)
