"""Small inputs in every format. They use only integer arithmetic, so they are the same everywhere."""

import datetime
import decimal
import io
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

TAGS = b"LIST\x12\0\0\0INFOINAM\x05\0\0\0take\0\0"


def tone(rows, channels=2):
    """A triangle wave with a little noise, within 16 bits."""
    steps = np.arange(rows)[:, None] + 5 * np.arange(channels)
    return (abs(steps * 37 % 4000 - 2000) - 1000 + steps**2 * 2654435761 // 65536 % 7).astype("<i2")


def wav(data, bits=16, channels=2, tag=1, size=None, before=b"", after=b""):
    row = channels * bits // 8
    body = b"WAVEfmt " + struct.pack("<IHHIIHH", 16, tag, channels, 8000, 8000 * row, row, bits) + before
    body += b"data" + struct.pack("<I", len(data) if size is None else size) + data
    body += b"\0" * (len(data) % 2) + after if after else b""
    return b"RIFF" + struct.pack("<I", len(body) if size is None else size) + body


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def csv(rows):
    start = datetime.datetime(2026, 3, 1)
    lines = (
        f"{start + datetime.timedelta(seconds=10 * row)},{level / 100:.2f},{count},{'ab'[row % 7 == 0]}\n"
        for row, (level, count) in enumerate(tone(rows).tolist())
    )
    return ("time,level,count,site\n" + "".join(lines)).encode()


def table(rows):
    level, count = tone(rows).T
    columns = {
        "time": pa.array(np.arange(rows) * 1000, pa.timestamp("ms", "Europe/Paris")),
        "level": pa.array(level / 100, mask=count % 11 == 0),
        "count": pa.array(count, mask=count % 13 == 0),
        "price": [decimal.Decimal(int(each)).scaleb(-2) for each in level],
        "site": pa.array([["a", "b", None][each % 3] for each in count]),
        "tags": [[int(each)] * (each % 3) for each in count],
    }
    return pa.table(columns, metadata={"station": "7"})


def parquet(content, **options):
    pq.write_table(content, file := io.BytesIO(), **options)
    return file.getvalue()


def sound_file(kind, subtype, samples):
    with soundfile.SoundFile(file := io.BytesIO(), "w", 8000, 2, subtype, format=kind) as sound:
        if kind != "w64":
            sound.title = "Rain"
        sound.write(samples)
    return file.getvalue()
