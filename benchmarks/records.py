"""Size, rate and memory of the codec for records, beside zstd, xz and msgspec. No broker takes part.

python benchmarks/records.py [FOLDER of CSV files, searched at any depth]
"""

import csv
import lzma
import resource
import sys
import time
from pathlib import Path

import msgspec
import numpy as np
import zstandard
from aiokafka.record.default_records import DefaultRecordBatchBuilder

import streamcode as sc
from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder, warm_up
from streamcode.codec.records.options import RecordOptions
from streamcode.inputs.pcm import Pcm

BATCH = 1024
BATCH_HEAD = 61  # Kafka's header, which is never compressed
START = 1_767_349_200_000


def zstd_bytes(records):
    """The records as Kafka batches from a producer that uses zstd."""
    total = 0
    for start in range(0, len(records), BATCH):
        builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, -1, 1 << 30)
        for offset, record in enumerate(records[start : start + BATCH]):
            builder.append(offset, record.timestamp, record.key, record.value, [])
        total += BATCH_HEAD + len(zstandard.compress(bytes(builder.build())[BATCH_HEAD:]))
    return total


def our_bytes(records):
    encoder, decoder, total = RecordEncoder(), RecordDecoder(), 0
    for start in range(0, len(records), BATCH):
        part = records[start : start + BATCH]
        frames = encoder.encode(Batch.of(part)).frames
        assert [record for frame in frames for record in decoder.decode(frame).batch.records()] == part
        total += sum(BATCH_HEAD + len(frame) for frame in frames)
    return total


def as_json(path):
    """A JSON record for each row, stamped with the row's own time if it has one."""
    names, *rows = csv.reader(path.read_text().splitlines())

    def spelled(field):
        return field if field.lstrip("-").replace(".", "", 1).replace("e-", "").isdigit() else f'"{field}"'

    try:
        times = np.array([row[0].rstrip("Z") for row in rows if row[0][4:5] == "-"], "datetime64[ms]").astype(
            int
        )
    except ValueError:
        times = []
    times = times if len(times) == len(rows) and times.min() > 0 else START + 10 * np.arange(len(rows))
    values = (
        "{" + ",".join(f'"{n}":{spelled(c)}' for n, c in zip(names, row, strict=True)) + "}" for row in rows
    )
    return [Record(path.stem.encode(), v.encode(), int(times[n]), n) for n, v in enumerate(values)]


def fleet(series, rounds):
    """Synthetic: each sensor in turn sends its next step of a random walk, with its own time."""
    rng = np.random.default_rng(1)
    level, keys = rng.uniform(0, 100, series), [b"sensor-%d" % n for n in range(series)]
    for turn in range(rounds):
        level += rng.normal(0, 0.05, series)
        times = (START + turn * 1000 + np.arange(series) * 1000 // series).tolist()
        yield [
            Record(key, b'{"ts":%d,"value":%.2f}' % (at, value), at, turn * series + n)
            for n, (key, at, value) in enumerate(zip(keys, times, level.tolist(), strict=True))
        ]


def timed(function, items):
    start = time.process_time()
    results = [function(item) for item in items]
    return time.process_time() - start, results


def sizes(folder):
    print(f"{'file':<32}{'JSON / zstd':>12}{'CSV / xz -9':>12}")
    for path in sorted(folder.rglob("*.csv")):
        records, text = as_json(path), path.read_bytes()
        lines = RecordEncoder(RecordOptions(keyframe_samples=0)).encode(Batch.of_lines(text)).coded_bytes
        over_zstd, over_xz = (
            our_bytes(records) / zstd_bytes(records),
            lines / len(lzma.compress(text, preset=9)),
        )
        print(f"{path.parent.name + '/' + path.stem:<32.32}{over_zstd:12.3f}{over_xz:12.3f}")


def rates():
    records = [record for turn in fleet(1000, 400) for record in turn]
    lists = [records[start : start + 20_000] for start in range(0, len(records), 20_000)]
    decode, encoder, decoder = msgspec.json.Decoder().decode, RecordEncoder(), RecordDecoder()
    peer, _ = timed(lambda part: sum(1 for record in part if decode(record.value)), lists)
    gather, batches = timed(Batch.of, lists)
    encode, frames = timed(lambda batch: encoder.encode(batch).frames, batches)
    back, _ = timed(lambda parts: [decoder.decode(frame).records for frame in parts], frames)
    each = [f"{seconds / len(records) * 1e9:.0f}" for seconds in (gather, encode, back, peer)]
    print("1,000 series, ns a record: gather {}, encode {}, decode {}; msgspec parses in {}".format(*each))
    for series, rounds in ((1000, 200), (10_000, 20)):
        records = [record for turn in fleet(series, rounds) for record in turn]
        print(
            f"{series:,} series of {rounds} samples: {our_bytes(records) / zstd_bytes(records):.3f} of zstd"
        )


def pcm():
    noise = np.random.default_rng(2).normal(0, 30, 1 << 21)
    sound = (np.convolve(noise, np.hanning(24), "same") + noise / 4).astype("<i2")
    chunks = [
        Record(b"mic", chunk.tobytes(), START + n, n) for n, chunk in enumerate(sound.reshape(-1, 1024))
    ]
    library, encoder = sc.Encoder(), RecordEncoder(RecordOptions(pcm=Pcm()))
    theirs, _ = timed(library.encode, sound.reshape(-1, 64 * 1024))
    ours, _ = timed(lambda n: encoder.encode(Batch.of(chunks[n : n + 64])), range(0, len(chunks), 64))
    print(f"PCM chunks of 1,024 samples: {theirs / ours:.0%} of the library's rate")


def memory():
    encoder = RecordEncoder()
    for turn in fleet(100_000, 40):
        encoder.encode(Batch.of(turn))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"100,000 series of 40 samples: models {encoder.memory >> 20} MB, the process {peak} MB")


if __name__ == "__main__":
    warm_up()
    memory()
    rates()
    pcm()
    if len(sys.argv) > 1:
        sizes(Path(sys.argv[1]))
