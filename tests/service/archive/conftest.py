import asyncio
import json
import logging
from typing import NamedTuple

import pytest

from streamcode.cli.main import application
from streamcode.errors import StreamcodeError
from streamcode.service import running
from tests.support.archive import s3, s3_server  # noqa: F401


class Done(NamedTuple):
    status: int
    out: str
    said: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def offsets(self):
        return [line["offset"] for line in self.lines]


@pytest.fixture
def command(rig, capsysbinary, caplog, monkeypatch, tmp_path):
    """Run a command against the broker, on a thread of this process, which spares loading the kernels."""
    monkeypatch.setattr(running, "stop_on_signals", asyncio.Event)
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "streamcode")

    async def run(name, *arguments, kafka=True):
        capsysbinary.readouterr()
        caplog.clear()
        line = [name, *(["--kafka", rig.address] if kafka else []), *map(str, arguments)]
        try:
            status, error = await asyncio.to_thread(application(), line, standalone_mode=False) or 0, ""
        except StreamcodeError as raised:
            status, error = 1, str(raised)
        out, err = capsysbinary.readouterr()
        return Done(status, out.decode(), caplog.text + err.decode() + error)

    return run


@pytest.fixture
def restore(rig, command):
    return lambda *options: command("restore", "--input", rig.output, "--until-end", *options)
