import json

import pytest

from streamcode.cli.main import application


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


@pytest.fixture
def small_blocks(monkeypatch):
    """Make small files span several blocks and frames."""
    monkeypatch.setattr("streamcode.files.contents.BLOCK_BYTES", 8000)
    monkeypatch.setattr("streamcode.files.contents.TEXT_BLOCK_BYTES", 8000)
    monkeypatch.setattr("streamcode.files.lines._FRAME_TEXT_BYTES", 3000)
    monkeypatch.setattr("streamcode.files.packing._FAST_FRAME_VALUES", 2000)
    monkeypatch.setattr("streamcode.files.packing._FRAME_VALUES", 1000)
    monkeypatch.setattr("streamcode.files.table_blocks._BLOCK_BYTES", 2000)
    monkeypatch.setattr("streamcode.files.table_blocks._OPENING_CHARACTERS", 500)
    monkeypatch.setattr("streamcode.files.table_blocks._TEXT_CHARACTERS", 4000)
