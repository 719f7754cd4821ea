"""Reads forged payloads of columns. tests/codec/fuzz.py runs it with bounds checked."""

import contextlib
import random

import msgspec
import numpy as np

import streamcode as sc
from streamcode.codec.frames import parse
from streamcode.codec.wire import Cursor, sized
from streamcode.errors import DamagedError
from streamcode.files.archive import text_fallback
from streamcode.files.archive.long_tables.printer import read_columns
from tests.frozen.long_text import SAMPLE


def forge(chooser):
    cursor = Cursor(parse(SAMPLE.read_bytes()).payload, 1)
    size, head, columns = msgspec.msgpack.decode(text_fallback.expand(cursor.sized()))
    channels, column = sc.Decoder().decode(cursor.rest()), chooser.choice(columns)
    column[3] = [chooser.choice([form, -1, chooser.randrange(20 << 31)]) for form in column[3]]
    column[:2] = chooser.choice([column[0], chooser.randrange(3)]), chooser.randrange(20)
    channel = chooser.choice(list(channels.values()))
    channel[:50] = np.frombuffer(chooser.randbytes(50 * channel.itemsize), channel.dtype)
    channel.view(np.int64)[:2] = -(2**63), 2**63 - 1
    packed = text_fallback.as_zstd(msgspec.msgpack.encode([chooser.choice([size, 0, 900]), head, columns]))
    return text_fallback.COLUMNS + sized(packed) + sc.Encoder().encode(channels)


def main(rounds=200):
    chooser = random.Random(1)
    for _ in range(rounds):
        with contextlib.suppress(DamagedError):
            read_columns(memoryview(forge(chooser)))
