"""Writes the frozen samples that are missing: python -m tests.frozen.files"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import streamcode as sc
from streamcode.cli.main import application
from tests.files.samples import TAGS, csv, npy, parquet, table, tone, wav
from tests.files.test_dataframes import ARROW, PANDAS

FOLDERS = [Path(__file__).parent / version / "files" for version in ("v1", "v2")]
WORDS = ["rain", "wind", "falls", "on", "the", "hill", "and", "mast", "all", "day"]
FILES = {
    "tagged.wav": (wav(tone(300).tobytes(), before=TAGS, after=TAGS), ""),
    "odd-end.pcm": (tone(200).tobytes(), "--pcm s24be --channels 3 --rate 100"),
    "records.npy": (npy(np.array([(1, "é", [1.5, 2])] * 5, [("a", "u2"), ("b", "U2"), ("c", "f4", 2)])), ""),
    "fortran.npy": (npy(np.asfortranarray(tone(20, 6).reshape(-1, 2, 3))), ""),
    "readings.csv": (csv(200), ""),
    "prose.txt": (" ".join(WORDS[abs(each) % 10] for each in tone(300).ravel()).encode() * 9, ""),
    "nulls.parquet": (parquet(table(40)), ""),
}
FRAMES = {"pandas": PANDAS["multi index"], "polars": pl.from_arrow(ARROW), "arrow": ARROW}


def freeze(frozen):
    frozen.mkdir(exist_ok=True)
    for name, (content, options) in FILES.items():
        if not (path := frozen / f"{name}.sc").exists():
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, name).write_bytes(content)
                arguments = ["compress", str(Path(folder, name)), "-o", str(path), *options.split()]
                application()(arguments, standalone_mode=False)
    for name, frame in FRAMES.items():
        if not (path := frozen / f"{name}.sc").exists():
            path.write_bytes(sc.compress(frame))


if __name__ == "__main__":
    freeze(FOLDERS[-1])
