"""Streams of the fast level that between them take each way of format version 2.

`python -m tests.frozen.fast_streams FOLDER` writes them. Once released, those in `v2/fast/` never change.
"""

import sys
from pathlib import Path

import streamcode as sc
from tests.codec.fast.cases import blocks

SAMPLES = {name: block for name, block in blocks().items() if name not in ("noise", "singles")}

if __name__ == "__main__":
    for name, block in SAMPLES.items():
        Path(sys.argv[1], f"{name}.sc").write_bytes(sc.compress(block, level="fast"))
