"""Decodes spoiled frames whose checks have been made to pass. Run it with NUMBA_BOUNDSCHECK=1."""

import contextlib
import random
import sys
from pathlib import Path

import streamcode as sc
from streamcode.codec.frames import FrameWriter, Payload, parse
from tests.files import fuzz as text_columns
from tests.frozen.recipe_streams import FOLDER
from tests.frozen.sample_streams import SAMPLES, write


def spoil(content, chooser):
    content = bytearray(content)
    for _ in range(chooser.choice([1, 1, 3, 30]) if content else 0):
        content[min(int(chooser.expovariate(1 / 40)), len(content) - 1)] = chooser.randrange(256)
    return bytes(content[: chooser.choice([None, None, None, chooser.randrange(len(content) + 1)])])


def main(rounds=150):
    chooser, tried = random.Random(1), 0
    for frame in map(parse, [*map(write, SAMPLES), *map(Path.read_bytes, sorted(FOLDER.iterdir()))]):
        for _ in range(rounds):
            layout = spoil(frame.key.layout, chooser) if chooser.random() < 0.3 else frame.key.layout
            payload = spoil(frame.payload, chooser) if chooser.random() < 0.9 else chooser.randbytes(3000)
            rows = chooser.choice([frame.rows, frame.rows, 1, 700])
            forged = FrameWriter(Payload.SAMPLES).keyframe(layout, payload, rows, 0)
            with contextlib.suppress(sc.StreamcodeError):
                sc.Decoder().decode(forged)
            tried += 1
    text_columns.main(rounds)
    print(tried, "frames")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
