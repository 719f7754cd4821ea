"""The frozen streams and the records that they hold. As a module, it writes those that are missing."""

import json
import struct
from pathlib import Path

from streamcode.codec.frames import parse
from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import PCM_HEADER, RecordOptions
from tests.codec.records import binary
from tests.codec.records.kit import START, records_of

FOLDER = Path(__file__).parent


def noise(seed):
    """Whole numbers from -8 to 7, the same under every version of Python and numpy."""
    while True:
        seed = (seed * 1103515245 + 12345) % 2**31
        yield (seed >> 16) % 16 - 8


def messages():
    steps, level, time = noise(1), 2000, START
    for n in range(240):
        level, time = level + next(steps), time + 1000 + next(steps)
        single = struct.unpack("f", struct.pack("f", level / 100))[0]
        iso, gap = f"2026-01-02T10:{n // 60:02}:{n % 60:02}.{n % 7}+01:00", "null" if n % 9 == 0 else n
        values = [
            f"disk,host=gw{n % 2} free={level * 4096}i,used={level / 10} {time}000000",
            f'{{"t":"{iso}","v":{single!r},"w":{level / 100:.18e}}}',
            f'{{"s":"{"ABC"[level % 3]}","p":"{level / 100:.8f}","q":{gap},"T":{time + level % 3}}}',
            f"{{'EHZ', {time / 1000:.3f}, {', '.join(str(level + next(steps)) for _ in range(4 + n % 2))}}}",
            f"02.01.2026 9:{n % 60:02};{level // 100},{level % 100:02};{next(steps):+4}",
        ]
        for index, value in enumerate(values):
            yield Record(b"k%d" % index, value.encode(), time, 7 * n + index)
        odd = [None, b"", b"Offline", b"\0\n%d\n" % level, b"line %x\n" % (level * 977)][n % 5]
        yield Record(None, odd, time - 5, 7 * n + 5, (("id", b"%d" % (n // 8)), ("none", None)))


def fleet():
    steps = noise(2)
    levels = [500 + 40 * n for n in range(200)]
    for n in range(16_000):
        sensor = n % 200 if n % 50 else (n * 7) % 200
        levels[sensor] += next(steps)
        yield Record(
            b"%x" % n if n < 20 else None, b'{"id":%d,"at":%d,"v":%d}' % (sensor, n, levels[sensor]), START, n
        )


def chunks():
    steps, level = noise(3), 0
    for n, layout in enumerate([b"int16,2,8000", b"int24,1"] * 4):
        size = 2 + n % 2
        samples = [(level := level + next(steps)).to_bytes(size, "little", signed=True) for _ in range(400)]
        yield Record(b"mic", b"".join(samples), START + n, n, ((PCM_HEADER, layout),))


def lines():
    return Batch.of_lines(b"".join(record.value + b"\r\n" for record in messages() if record.key == b"k4"))


def binaries():
    steps, level = noise(4), 2000
    for n in range(40):
        level += next(steps)
        values = [*binary.BINARY_MESSAGES, binary.remote_write([(f"p{n % 3}", START + n, level / 100)])]
        for index, value in enumerate(values):
            yield Record(b"k%d" % index, value, START + n, 20 * n + index)


def changes():
    """References, ladders, patterns, optional fields and labels. Most keys come once."""
    steps, rows, sizes, best = noise(5), {}, {}, 500
    for n in range(700):
        before, rows[n % 3] = (
            rows.get(n % 3),
            {"v": 100 * (n % 3) + next(steps), "ts": START + 9 * n + next(steps)},
        )
        best += next(steps) // 6
        sizes[best + n % 5] = 900 + 50 * next(steps)
        book = [[price / 4, sizes.get(price, price * 7 % 31)] for price in range(best, best + 8) if price % 7]
        named = [{"n": name, "v": next(steps)} for name in "abcd" if next(steps) > -6]
        value = {
            "before": before,
            "after": rows[n % 3],
            "at": rows[n % 3]["ts"] + 2,
            "book": book,
            "m": named,
        }
        trace = bytes(next(steps) + 8 + 16 * (next(steps) + 8) for _ in range(8)).hex("-", 4).encode()
        yield Record(b"%d" % (n % 3), json.dumps(value).encode(), START + 9 * n, 2 * n, (("trace", trace),))
        value = {"device": f"d{n % 5}", "w": 1000 * (n % 5) + next(steps), "id": f"order-{n:04}"}
        yield Record(b"order-%04d" % n, json.dumps(value).encode(), START + 9 * n, 2 * n + 1)


def misses():
    """Long runs of small misses, misses of every length, and more fields than have tables of their own."""
    steps, level, wide = noise(6), 0, 0
    for n in range(1500):
        level += next(steps)
        wide += (next(steps) * 0x1234_5678_9ABC_DEF >> n % 64) * (-1) ** (wide > 0) * (n % 3 == 0)
        yield Record(
            b"%d" % (n % 2),
            b'{"v":%d,"w":%d,"x":%d}' % (level + 99 * (n % 2), wide, 9 * n + level % 16),
            START,
            n,
        )
    for n in range(1500, 1503):
        yield Record(None, json.dumps({f"f{k}": k % 9 * next(steps) for k in range(1100)}).encode(), START, n)


def later_samples():
    """The same for the streams that only version 2 has."""
    changed = Batch.of(list(changes()))
    return {
        "binary": (RecordOptions(schemas=binary.SCHEMAS), Batch.of(list(binaries()))),
        "rare-types": (RecordOptions(schemas=binary.SCHEMAS), Batch.of(records_of(binary.RARE_MESSAGES * 3))),
        "changes": (RecordOptions(), changed.take(range(0, len(changed), 2))),
        "unique-keys": (RecordOptions(), changed.take(range(1, len(changed), 2))),
        "misses": (RecordOptions(level="fast"), Batch.of(list(misses()))),
        "evictions": (RecordOptions(max_series=150), changed),
    }


def samples():
    """Return each stream's options and batch by name."""
    mixed = Batch.of(list(messages()))
    return {
        "messages": (RecordOptions(), mixed),
        "fast": (RecordOptions(level="fast"), mixed.cut(0, 300)),
        "max": (RecordOptions(level="max", time_field="t"), mixed.cut(0, 300)),
        "squared-error": (RecordOptions(criterion="squared-error"), mixed.cut(0, 300)),
        "pieces": (RecordOptions(max_frame_bytes=256, max_series=3), mixed.cut(0, 12)),
        "fleet": (RecordOptions(series_fields=("id",), time_field="at"), Batch.of(list(fleet()))),
        "chunks": (RecordOptions(), Batch.of(list(chunks()))),
        "lines": (RecordOptions(columns=("at", "level", "step")), lines()),
    }


def encode(options, batch):
    encoder, half = RecordEncoder(options, "topic", 1), len(batch) // 2
    reports = [encoder.encode(part) for part in (batch.cut(0, half), batch.cut(half, len(batch)))]
    return b"".join(frame for report in reports for frame in report.frames) + encoder.finish()


def frozen_frames(name, version=1):
    stream, at = (FOLDER / f"v{version}/records/{name}.sc").read_bytes(), 0
    while at < len(stream):
        yield stream[at : (at := at + parse(stream, at).size)]


def thaw(name, version=1):
    """Decode a frozen stream to its end marker."""
    decoder = RecordDecoder()
    records = [
        record for frame in frozen_frames(name, version) for record in decoder.decode(frame).batch.records()
    ]
    assert decoder.sequence.ended
    return records


if __name__ == "__main__":
    (FOLDER / "v2/records").mkdir(exist_ok=True)
    for name, sample in (samples() | later_samples()).items():
        if not (path := FOLDER / f"v2/records/{name}.sc").exists():
            path.write_bytes(encode(*sample))
