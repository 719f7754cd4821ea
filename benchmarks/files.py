"""The file commands as a user runs them: size beside xz -9, start-up, and memory and time at two lengths.

python benchmarks/files.py FOLDER    # any folder with CSV and WAV files
"""

import lzma
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import wave
from pathlib import Path


def run(*arguments):
    """Return a command's CPU seconds and peak megabytes."""
    command = [sys.executable, "-m", "streamcode", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def start_up(table, sound, packed):
    cases = {
        "--help": ["--help"],
        "compress a small WAV": ["compress", sound, "-o", packed, "--force"],
        "compress a small CSV": ["compress", table, "-o", packed, "--force"],
    }
    for label, arguments in cases.items():
        print(f"{label}: {min(run(*arguments)[0] for _ in range(3)):.2f} CPU-s")


def lengthen(source, target, megabytes):
    repeats = -(-megabytes * 10**6 // source.stat().st_size)
    if source.suffix == ".csv":
        header, _, rows = source.read_bytes().partition(b"\n")
        with open(target, "wb") as file:
            file.writelines([header + b"\n", *[rows] * repeats])
        return
    with wave.open(str(source)) as short, wave.open(str(target), "wb") as long:
        long.setparams(short.getparams())
        samples = short.readframes(short.getnframes())
        for _ in range(repeats):
            long.writeframesraw(samples)


def scaling(source, scratch):
    run("compress", source, "-o", scratch / "warm.sc", "--force")
    run("decompress", scratch / "warm.sc", "-o", "-")
    for megabytes in (20, 100):
        long, packed = scratch / f"long{source.suffix}", scratch / "long.sc"
        lengthen(source, long, megabytes)
        there = run("compress", long, "-o", packed, "--force")
        back = run("decompress", packed, "-o", long, "--force")
        figures = "compress {:.1f} CPU-s, {:.0f} MB; decompress {:.1f} CPU-s, {:.0f} MB".format(*there, *back)
        print(f"{megabytes} MB of {source.suffix[1:]}: {figures}")


def sizes(tables, packed):
    from streamcode.cli.main import application  # late, since children inherit this process's peak memory

    shares = {}
    for table in tables:
        application()(["compress", str(table), "-o", str(packed), "--force"], standalone_mode=False)
        shares[table.name] = packed.stat().st_size / len(lzma.compress(table.read_bytes(), preset=9))
    worst = max(shares, key=shares.get)
    mean = statistics.geometric_mean(shares.values())
    print(f"size / xz -9 over {len(shares)} CSV files: {mean:.2f}; the worst is {worst}, {shares[worst]:.2f}")


def reading(source, long):
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # as the commands do
    import pandas as pd

    from streamcode.files.readers import read_table

    lengthen(source, long, 50)
    times = [name for name, column in read_table(source).items() if column.dtype.kind == "M"]
    ours, theirs = (
        min(timeit.repeat(read, timer=time.process_time, repeat=2, number=1))
        for read in (lambda: read_table(long), lambda: pd.read_csv(long, parse_dates=times))
    )
    print(f"reading 50 MB of CSV as a table: {ours:.2f} CPU-s, {ours / theirs:.1f} times pandas.read_csv's")


def widening(scratch):
    from streamcode.cli.main import application

    for width in (2000, 8000):
        rows = [[f"c{at}" for at in range(width)]]
        rows += [[f"{(at * 37 + row * 11) % 1000 / 8}" for at in range(width)] for row in range(50)]
        (scratch / "wide.csv").write_text("".join(",".join(row) + "\n" for row in rows))
        application()(["compress", str(scratch / "wide.csv"), "--force"], standalone_mode=False)
        seconds, _ = run("decompress", scratch / "wide.csv.sc", "-o", scratch / "wide.parquet", "--force")
        print(f"converting {width} columns of 50 rows to Parquet: {seconds:.1f} CPU-s")


if __name__ == "__main__":
    tables, sounds = (
        sorted(Path(sys.argv[1]).rglob(pattern), key=lambda path: path.stat().st_size)
        for pattern in ("*.csv", "*.wav")
    )
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        start_up(tables[len(tables) // 4], sounds[0], scratch / "small.sc")
        scaling(sounds[len(sounds) // 2], scratch)
        scaling(tables[-1], scratch)
        sizes(tables, scratch / "small.sc")
        reading(tables[-1], scratch / "long.csv")
        widening(scratch)
