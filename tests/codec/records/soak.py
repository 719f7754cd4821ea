"""Round-trips streams of real-looking records, mutated, under random options and cuts.

python -m tests.codec.records.soak [STREAMS [FIRST_SEED]]
"""

import random
import struct
import sys
from datetime import UTC, datetime

import numpy as np

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.entries import entries_of
from streamcode.codec.records.options import PCM_HEADER, RecordOptions
from streamcode.inputs.pcm import CHUNK_TYPES, Pcm
from tests.codec.records.binary import BINARY_MESSAGES, SCHEMAS, mangled_binary
from tests.codec.records.kit import MESSAGES, START, mangled
from tests.support.soaking import soak

EDGES = [0, 1, -1, 2**31, 2**53 + 1, 10**18, -(10**18), 9 * 10**18, 2**63 - 1, -(2**63)]
FORMATS = ["%r", "%.2f", "%.8f", "%.0f", "%e", "%.17g", "%.18E", "%g", "%+08.3f", "%12.4f", "%.25f", "%.16g"]
ZONES = ["", "Z", "+01", "-0330", "+05:45", "-00:00"]
WORDS = ["null", "NaN", "", "-0", "007", "1e-400", ".5", "5.", "1e280", "1e-280", "0e0", "9" * 19, "1,50"]
FRAMES = [
    '{"id":%s,"t":%s,"v":"%s"}',
    '{"t":%s,"rows":[{"t":%s,"v":[%s,1]},{"t":5,"v":[2]}],"v[]":3}',
    r'{"payload":"{\"t\":\"%s\",\"v\":[%s,%s]}"}',
    "m,id=%s v=%si,w=%s 1767349200000000000",
    "m v=%s\nm,id=%s v=%s\n",
    "t=%s v=%s,id=%s",
    "%s,%s,%s\r\n",
    "%s;%s\n%s;1\n",
    "%s %s\t%s",
    '\ufeff{"v":"[%s]","w":"[%s] %s"}',
    "[%s, %s, %s]",
    "%s%.0s%.0s",
    "[]%.0s%.0s%.0s",
]


def any_int(rng):
    return rng.choice([rng.choice(EDGES), rng.getrandbits(64) - 2**63 >> rng.randrange(64)])


def spellings(rng):
    """Yield one field's texts, which keep a habit long enough to earn a channel."""
    while True:
        habit, spec, zone = rng.randrange(8), rng.choice(FORMATS), rng.choice(ZONES)
        scale = 10.0 ** rng.choice([0, 0, 2, -3, 15, 18, rng.randint(-300, 300)])
        value, clock, cut = rng.gauss(0, 9), rng.choice([START / 1000, -9, -6e10, 25e10]), rng.randint(10, 26)
        for _ in range(rng.choice([1, 3, 30, 300])):
            value, clock = value + rng.gauss(0, 1), clock + rng.choice([1, 60, rng.random()])
            if habit < 2:
                yield spec % (value * scale)
            elif habit == 2:
                yield repr(float(np.float32(value)))
            elif habit == 3:
                yield datetime.fromtimestamp(clock, UTC).isoformat()[:-6][:cut] + zone
            elif habit == 4:
                yield str(int(clock * 1000 ** (cut % 4)))
            elif habit == 5:
                yield str(any_int(rng))
            elif habit == 6:
                yield rng.choice(WORDS)
            else:
                yield spec % struct.unpack("d", rng.randbytes(8))


def any_pcm(rng):
    return Pcm(rng.choice(list(CHUNK_TYPES)), rng.choice([1, 2, 3, 40]), rng.choice([None, 1, 48000]))


def any_records(rng):
    fields, frames = [spellings(rng) for _ in range(3)], rng.sample(FRAMES, rng.choice([1, 1, 3]))
    keys, oddness, pcm = rng.choice([1, 1, 4, 300]), rng.choice([0, 0.01, 0.3]), any_pcm(rng)
    stamp, offset = START, 0
    for _ in range(rng.choice([1, 70, 400, 1500])):
        key, headers = b"%d" % rng.randrange(keys), ()
        value = (rng.choice(frames) % tuple(map(next, fields))).encode()
        stamp, offset = stamp + rng.choice([0, 1000, 1000, 1003]), offset + 1
        odd = rng.randrange(11) if rng.random() < oddness else None
        if odd in (0, 1, 2):
            value = mangled(rng, rng.choice(MESSAGES) if odd == 0 else value)
        elif odd == 3:
            value = rng.choice(
                [None, b"\xef\xbb\xbf", b"", b"\n", rng.randbytes(rng.choice([3, 4096, 4097])), value * 50]
            )
        elif odd == 4:
            key = rng.choice([None, b"", b"\n", b"a\nb", rng.randbytes(9), b"k" * 5000])
        elif odd == 5:
            headers = (("h", rng.choice([None, b"", rng.randbytes(8)])), ("\udcff", b"\n"))
        elif odd == 6:
            value = rng.choice([rng.randbytes, bytes])(pcm.row_bytes * rng.choice([0, 1, 7, 300]))
            headers = ((PCM_HEADER, rng.choice([str(pcm).encode()] * 5 + [b"int16", b"?", None])),)
        elif odd in (9, 10):
            value = mangled_binary(rng, rng.choice(BINARY_MESSAGES))
            headers = (("id", next(fields[0]).encode()),)
        times = (any_int(rng), any_int(rng)) if odd == 7 else (-1 if odd == 8 else stamp, offset)
        yield Record(key, value, *times, headers)


def any_options(rng):
    return RecordOptions(
        level=rng.choice(["fast", "default", "default", "max"]),
        criterion=rng.choice(["information", "squared-error"]),
        series_fields=rng.choice([(), (), ("id",), ("v", "0")]),
        time_field=rng.choice([None, "t", "time", "1"]),
        pcm=any_pcm(rng) if rng.random() < 0.1 else None,
        columns=rng.choice([(), ("t", "t", "[]")]),
        max_series=rng.choice([20, 200_000, 200_000]),
        max_frame_bytes=rng.choice([256, 3000, 900_000, 900_000]),
        keyframe_samples=rng.choice([0, 100, 16_384]),
        schemas=rng.choice([None, SCHEMAS]),
        max_channels=rng.choice([0, 2, 16_384, 16_384]),
    )


def check(seed):
    rng = random.Random(seed)
    records, options, lines = list(any_records(rng)), any_options(rng), rng.random() < 0.2
    encoder, decoder = RecordEncoder(options), RecordDecoder()
    while records:
        count = rng.choice([1, 10, 100, 2000])
        batch, records = Batch.of(records[:count]), records[count:]
        if lines:
            batch = Batch.of_lines(b"\n".join(filter(None, batch.values.strings())))
        report = encoder.encode(batch, keyframe=rng.random() < 0.03)
        decoded = [decoder.decode(frame) for frame in report.frames]
        assert [record for each in decoded for record in each.batch.records()] == batch.records()
        assert max(map(len, report.frames), default=0) <= options.max_frame_bytes
        for part in (part for each in decoded for part in each.parts):
            assert set(entries_of(part)[0].tolist()) == set(range(len(part.rows)))
        values = np.concatenate([[], *(each.samples.value for each in decoded)])
        assert np.array_equal(values, report.samples.value, equal_nan=True)
        assert report.by_series.samples.sum() == report.sample_count == len(values)
        for series, field in set(
            zip(*(ids[-50:].tolist() for ids in report.last_samples(9)[1:3]), strict=True)
        ):
            assert field < len(report.describe(series).fields)


if __name__ == "__main__":
    soak(check, *map(int, sys.argv[1:]))
