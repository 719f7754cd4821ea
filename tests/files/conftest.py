import pytest


@pytest.fixture
def small_blocks(monkeypatch):
    """Make small files span several blocks and frames."""
    monkeypatch.setattr("streamcode.files.archive.contents.BLOCK_BYTES", 8000)
    monkeypatch.setattr("streamcode.files.archive.contents.TEXT_BLOCK_BYTES", 8000)
    monkeypatch.setattr("streamcode.files.archive.lines._FRAME_TEXT_BYTES", 3000)
    monkeypatch.setattr("streamcode.files.archive.pack._FAST_FRAME_VALUES", 2000)
    monkeypatch.setattr("streamcode.files.archive.pack._FRAME_VALUES", 1000)
    monkeypatch.setattr("streamcode.files.formats.parquet._BLOCK_BYTES", 2000)
    monkeypatch.setattr("streamcode.files.tables.text_reader._OPENING_CHARACTERS", 500)
    monkeypatch.setattr("streamcode.files.tables.text_reader._TEXT_CHARACTERS", 4000)
