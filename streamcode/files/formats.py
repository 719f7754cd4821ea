"""Tells file formats apart: an input by its first bytes, an output by its suffix."""

import re
from pathlib import Path

HEAD_BYTES = 12
SUFFIXES = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".npy": "npy",
    ".parquet": "parquet",
    ".pcm": "pcm",
    ".pq": "parquet",
    ".raw": "pcm",
    ".tsv": "tsv",
    ".wav": "wav",
}
_SIGNATURES = {
    "wav": rb"(RIFF|RIFX|RF64|BW64)....WAVE",
    "npy": rb"\x93NUMPY",
    "parquet": rb"PAR1[\x00-\x1f]",
    "gzip": rb"\x1f\x8b\x08",
    "zip": rb"PK\x03\x04",
    "streamcode": rb"\x9aSC",
    "jsonl": rb'(\xef\xbb\xbf)?\s*\{\s*"',
}
SIGNATURE_STARTS = (
    b"RB\x93P\x1f\x9a"  # of the binary formats; a live input with another need not be waited for
)


def format_of_head(head: bytes) -> str:
    """Name the format that starts with these bytes. Whatever has no signature counts as CSV."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), "csv")


def format_of(path: str | Path) -> str:
    with open(path, "rb") as file:
        return format_of_head(file.read(HEAD_BYTES))


def format_of_name(path: str | Path) -> str | None:
    return SUFFIXES.get(Path(path).suffix.lower())
