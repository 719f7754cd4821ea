from pathlib import Path

import pytest

from streamcode.files.readers import TableOptions, read_table


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a table."""

    def run(content, **options):
        path = tmp_path / "my [1] table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, TableOptions(**options))

    return run


@pytest.fixture
def packed(run):
    """Compress text or bytes from `in` to `in.sc`."""

    def compress(content, options=""):
        Path("in").write_bytes(content.encode() if isinstance(content, str) else content)
        run(f"compress in --force {options}")
        return Path("in.sc").read_bytes()

    return compress


@pytest.fixture
def small_blocks(monkeypatch):
    """Make small files span several blocks and frames."""
    monkeypatch.setattr("streamcode.files.archive.contents.BLOCK_BYTES", 8000)
    monkeypatch.setattr("streamcode.files.archive.contents.TEXT_BLOCK_BYTES", 8000)
    monkeypatch.setattr("streamcode.files.archive.lines._FRAME_TEXT_BYTES", 3000)
    monkeypatch.setattr("streamcode.files.archive.pack._FAST_FRAME_VALUES", 2000)
    monkeypatch.setattr("streamcode.files.archive.pack._FRAME_VALUES", 1000)
    monkeypatch.setattr("streamcode.files.formats.parquet._BLOCK_BYTES", 2000)
    monkeypatch.setattr("streamcode.files.tables.text_reader._TEXT_CHARACTERS", 4000)
