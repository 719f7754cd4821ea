"""Streams of the fast level that between them take each way of format version 2.

`python -m tests.frozen.fast_streams FOLDER` writes them. Those in `v2/fast/` never change.
"""

import sys
from pathlib import Path

import numpy as np

import streamcode as sc
from tests.codec.fast.cases import blocks
from tests.codec.support import noise, ringing, walk

SAMPLES = {name: block for name, block in blocks().items() if name not in ("noise", "singles")}
SAMPLES |= {
    "by-channel": ringing(2100).reshape(30, 70).T,
    "by-row": walk(2100).reshape(7, 300) / 10,
    "narrow": {
        "int8": walk(2100, 3).astype(np.int8),
        "big-endian": ringing(2100).astype(">u2"),
        "float16": (walk(2100, 3) / 8).astype(np.float16),
        "float32": np.where(noise(2100) > 2, np.nan, walk(2100) / 100).astype(np.float32),
        "flag": noise(2100, 1) > 1.5,
    },
}

if __name__ == "__main__":
    for name, block in SAMPLES.items():
        Path(sys.argv[1], f"{name}.sc").write_bytes(sc.compress(block, level="fast"))
