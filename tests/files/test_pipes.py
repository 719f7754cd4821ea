import io
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest

import streamcode as sc
from tests.files.samples import csv, parquet, table, tone, wav


@pytest.fixture
def start():
    """Start the command line with pipes at both ends."""
    with ExitStack() as stack:

        def popen(line, stdin=subprocess.PIPE):
            command = [sys.executable, "-m", "streamcode", *line.split()]
            process = stack.enter_context(subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE))
            stack.callback(process.kill)
            return process

        yield popen


SOUND = tone(900).tobytes()
LIVE = {
    "wav": [wav(SOUND[:1200], size=0x7FFFFFFF), SOUND[1200:1204], SOUND[1204:]],
    "wav that understates its length": [wav(SOUND[:1200]), bytes(100), SOUND],
    "csv": [b"x\n", b"1.5\n", csv(50)],
}


@pytest.mark.parametrize("name", LIVE)
def test_rows_pass_through_while_the_input_is_open_and_ctrl_c_ends_it_well(start, name):
    sender = start("compress - --latency 0.02")
    receiver = start("decompress -", stdin=sender.stdout)
    for piece in LIVE[name]:
        os.write(sender.stdin.fileno(), piece)
        assert receiver.stdout.read(len(piece)) == piece
    for process in (sender, receiver):
        process.send_signal(signal.SIGINT)
    assert (receiver.stdout.read(), sender.wait(), receiver.wait()) == (b"", 130, 130)


def test_a_signal_leaves_a_valid_file_and_says_so(tmp_path, streamcode):
    command = [sys.executable, "-m", "streamcode", "compress", "-", "-o", tmp_path / "x.sc"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), csv(50))
        while not (tmp_path / "x.sc").exists() and process.poll() is None:
            time.sleep(0.05)
        process.terminate()
        assert (process.wait(), b"SIGTERM ended the input" in process.stderr.read()) == (143, True)
    assert streamcode("decompress", str(tmp_path / "x.sc"), "-o", "-", text=False).stdout == csv(50)


def test_rounded_text_passes_through_while_the_input_is_open(start):
    sender = start("compress - --latency 0.02 --max-error 2")
    receiver = start("decompress -", stdin=sender.stdout)
    for piece, rounded in (b"id,x\n", b"id,x\n"), (b"7,21\n", b"7,21\n"), (b"8,21.5\n", b"8,20.0\n"):
        os.write(sender.stdin.fileno(), piece)
        assert receiver.stdout.readline() == rounded


def test_ctrl_c_leaves_a_whole_stream(start):
    recorder = start("compress - --pcm s16le --channels 2 --latency 0")
    os.write(recorder.stdin.fileno(), SOUND + b"\1")
    first = recorder.stdout.read(1)
    recorder.send_signal(signal.SIGINT)
    np.testing.assert_array_equal(sc.decompress(first + recorder.stdout.read()), tone(900))


def test_formats_that_need_seeking_pass_through_pipes(streamcode):
    packed = streamcode("compress", "-", input=parquet(table(50)), text=False).stdout
    assert sc.decompress(packed).equals(table(50))
    restored = streamcode("decompress", "-", input=sc.compress(tone(9)), text=False).stdout
    np.testing.assert_array_equal(np.load(io.BytesIO(restored)), tone(9), strict=True)


def test_an_error_is_one_line_and_a_failing_exit(streamcode, tmp_path):
    result = streamcode("decompress", "-", input="hello")
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)


def test_help_imports_nothing_heavy():
    code = "import sys, streamcode.cli.main as m; m.application(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "numba", "pyarrow", "duckdb", "aiokafka", "aiohttp"} & set(loaded)
