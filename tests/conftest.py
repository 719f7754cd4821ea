import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from streamcode.cli.main import application

pytest_plugins = ["tests.support.kafka"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """The folder of real recordings that STREAMCODE_CORPUS names."""
    if "STREAMCODE_CORPUS" not in os.environ:
        pytest.skip("STREAMCODE_CORPUS does not name a folder of recordings")
    return Path(os.environ["STREAMCODE_CORPUS"])


@pytest.fixture(scope="session")
def streamcode():
    """Run the command line in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "streamcode", *map(str, arguments)]
        return subprocess.run(command, **{"capture_output": True, "text": True, **options})

    return run


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in an empty folder. Return what it printed, parsed if it is JSON."""
    monkeypatch.chdir(tmp_path)
    app = application()

    def call(line):
        capsys.readouterr()
        app(line.split(), standalone_mode=False)
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in line else printed

    return call


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "kafka" in item.fixturenames:
            item.add_marker("broker")
    # Files that wait for a broker start first, so that none is left to finish alone.
    waiting = {item.path for item in items if item.get_closest_marker("broker")}
    items.sort(key=lambda item: item.path not in waiting)
