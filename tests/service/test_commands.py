"""The commands as a user runs them."""

import base64
import csv
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from tests.support.kafka import administering, consume, eventually


@pytest.fixture
def run(streamcode, rig):
    def run(command, *arguments, **options):
        done = streamcode(command, "--kafka", rig.address, *arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def unspell(line, name):
    if f"{name}_base64" in line:
        return base64.b64decode(line[f"{name}_base64"])
    return None if line[name] is None else line[name].encode()


async def test_speech_and_a_pump_come_back_exactly_and_the_metrics_agree(rig, run, corpus, tmp_path):
    speech, pump = corpus / "audio/speech_16k.wav", corpus / "telemetry/skab_pump.csv"
    for file in (speech, pump):
        run("publish", file, "--topic", rig.input)
    sent = await rig.sent()
    with rig.process() as served:
        metrics = await served.reaches("records_total", len(sent))
    await rig.comes_back()
    assert metrics["written_bytes_total"] == await rig.stored_bytes(rig.output)
    assert metrics["input_bytes_total"] == pytest.approx(await rig.stored_bytes(rig.input), rel=0.02)
    assert metrics["written_bytes_total"] < 0.75 * metrics["zstd_bytes_total"]

    restore = ("restore", "--input", rig.output, "--until-end")
    lines = list(map(json.loads, run(*restore).splitlines()))
    assert sent == [
        (
            *(
                line["partition"],
                line["offset"],
                unspell(line, "key"),
                unspell(line, "value"),
                line["timestamp"],
            ),
            tuple((header["key"], unspell(header, "value")) for header in line["headers"]),
        )
        for line in lines
    ]
    text = pump.read_text().splitlines()
    rows = list(csv.reader(text, csv.Sniffer().sniff(text[0], ",;")))[1:]
    messages = [list(json.loads(line["value"]).values()) for line in lines if line["key"] == "skab_pump"]
    assert [message[1:] for message in messages] == [list(map(float, row[1:])) for row in rows]
    run(*restore, "--series", "speech*", "-o", tmp_path / "speech.wav")
    (again, rate), (original, original_rate) = soundfile.read(tmp_path / "speech.wav"), soundfile.read(speech)
    assert rate == original_rate
    assert np.array_equal(again, original)


async def test_a_24_bit_sound_coded_at_the_sender(rig, run, tmp_path):
    samples = (np.sin(np.arange(20_001)[:, None] / [9, 31]) * 2**22).astype(np.int32) << 8
    soundfile.write(tmp_path / "in.wav", samples, 96_000, "PCM_24")
    sent = json.loads(run("publish", tmp_path / "in.wav", "--topic", rig.input, "--encode", "--json"))
    assert sent["sent_bytes"] < sent["raw_bytes"] / 2
    run("restore", "--input", rig.input, "--until-end", "-o", tmp_path / "out.wav")
    assert np.array_equal(soundfile.read(tmp_path / "out.wav", dtype="int32")[0], samples)


async def test_a_pipe_is_sent_as_it_comes_and_restored_as_csv(rig, run):
    command = [sys.executable, "-m", "streamcode", "publish", "-", "--key", "=pump"]
    variables = {**os.environ, "STREAMCODE_KAFKA": rig.address, "STREAMCODE_TOPIC": rig.input}
    await rig.create()
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=variables, bufsize=0) as publisher:
        publisher.stdin.write(b'{"flow":1.50}\r\n{"flow":-2}\n')
        await eventually(lambda: consume(rig.address, rig.input))
        publisher.terminate()
        assert publisher.wait(30) == 1  # more may have been due
    assert [record[3] for record in await rig.sent()] == [b'{"flow":1.50}', b'{"flow":-2}']
    async with rig.worker():
        await rig.comes_back()
    text = run("restore", "--input", rig.output, "--until-end", "--format", "csv", "--since", "2020-01-01")
    assert [row[1:] for row in csv.reader(text.splitlines())] == [
        ["series", "field", "value"],
        ["'=pump", "flow", "1.5"],
        ["'=pump", "flow", "-2"],
    ]


async def test_estimate_is_close_and_leaves_no_trace(rig, run):
    await rig.create(2)
    await rig.send(6000, compression_type="lz4")
    async with administering(rig.address) as admin:
        before = sorted(await admin.list_topics()), sorted(await admin.list_consumer_groups())
        found = json.loads(run("estimate", "--input", rig.input, "--json"))
        assert (sorted(await admin.list_topics()), sorted(await admin.list_consumer_groups())) == before
    assert (found["records"], found["stored_bytes"]) == (6000, await rig.stored_bytes(rig.input))
    async with rig.worker(flush_interval=1):
        await rig.comes_back()
    assert found["frame_bytes"] == pytest.approx(await rig.stored_bytes(rig.output), rel=0.1)
