"""The fast level beside pcodec, all levels beside FLAC and WavPack, and how time and memory grow with length.

python benchmarks/speed.py FOLDER    # recordings, in a folder for each kind; the last two need 16-bit stereo

For the figures with AVX2 and no AVX-512, set NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES=+avx2.
"""

import sys
import tracemalloc

import numpy as np
from pcodec import ChunkConfig, standalone
from peers import LEVELS, PEERS
from recordings import load, print_table, timed

import streamcode as sc

ROWS = 1 << 22


def fast_beside_pcodec(kind, tables):
    """Each time is the least of many, taken in turn with the peer's so that both meet the same load."""
    config, columns = ChunkConfig(compression_level=8), [list(table.values()) for table in tables]
    ours, theirs = (
        lambda: [sc.compress(table, level="fast") for table in tables],
        lambda: [[standalone.simple_compress(column, config) for column in table] for table in columns],
    )
    blobs, parts = ours(), theirs()
    works = [
        ours,
        theirs,
        lambda: [sc.decompress(blob) for blob in blobs],
        lambda: [[standalone.simple_decompress(part) for part in table] for table in parts],
    ]
    seconds = np.min([[timed(work, 3)[1] for work in works] for _ in range(10)], axis=0)
    sizes = [len(blob) / sum(map(len, table)) for blob, table in zip(blobs, parts, strict=True)]
    ratios = np.exp(np.log(sizes).mean()), seconds[1] / seconds[0], seconds[3] / seconds[2]
    return [kind, *(f"{ratio:.2f}" for ratio in ratios)]


def stereo(folder, kinds):
    """The 16-bit stereo WAV files end to end, repeated to ROWS rows."""
    files = [item for files in kinds.values() for item in files.items()]
    clips = [np.stack(list(columns.values()), axis=1) for name, columns in files if name.endswith(".wav")]
    clips = [clip for clip in clips if clip.dtype == np.int16 and clip.shape[1] == 2]
    if not clips:
        print(f"{folder} holds no 16-bit stereo WAV file, so there is no long recording to time.\n")
        sys.exit()
    return np.resize(np.concatenate(clips), (ROWS, 2))


def compare(audio):
    columns = {"left": audio[:, 0], "right": audio[:, 1]}
    results = {name: PEERS[name](columns, runs=3) for name in ("FLAC -8", "WavPack -hh -x3")}
    for name, level in LEVELS.items():
        level(audio[:4096])
        results[name] = level(audio, runs={"fast": 9, "default": 2, "max": 1}[name])
    flac = results["FLAC -8"]
    rows = [
        [
            name,
            f"{result.size / flac.size:.3f}",
            *(f"{audio.size / seconds / 1e6:.1f}" for seconds in result[1:]),
            f"{flac.encoding / result.encoding:.2f}",
            f"{flac.decoding / result.decoding:.2f}",
        ]
        for name, result in results.items()
    ]
    header = ["", "Size / FLAC", "Encoding, M/s", "Decoding, M/s", "Encoding / FLAC", "Decoding / FLAC"]
    print_table("One long stereo recording", header, rows)


def overhead(work):
    """Return the result, its CPU seconds, and the most megabytes held beside it."""
    seconds = timed(work, 2)[1]
    tracemalloc.start()
    result = work()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return result, seconds, (peak - kept) / 1e6


def scaling(level, audio):
    blob, encoding, encoding_room = overhead(lambda: sc.compress(audio, level=level))
    _, decoding, decoding_room = overhead(lambda: sc.decompress(blob))
    times = (f"{seconds / audio.size * 1e9:.1f}" for seconds in (encoding, decoding))
    return [level, f"{audio.size / 1e6:.1f}", *times, f"{encoding_room:.0f}", f"{decoding_room:.0f}"]


if __name__ == "__main__":
    kinds = load(sys.argv[1])
    print_table(
        "The fast level over pcodec 8",
        ["", "Size", "Encoding speed", "Decoding speed"],
        [fast_beside_pcodec(kind, list(files.values())) for kind, files in kinds.items()],
    )
    audio = stereo(sys.argv[1], kinds)
    compare(audio)
    lengths = [("fast", ROWS), ("fast", 10 * ROWS), ("default", ROWS // 8), ("default", 10 * ROWS // 8)]
    print_table(
        "Time and memory at ten times the length",
        [
            "",
            "Million values",
            "Encoding, ns a value",
            "Decoding, ns a value",
            "Encoding, MB",
            "Decoding, MB",
        ],
        [scaling(level, np.resize(audio, (rows, 2))) for level, rows in lengths],
    )
