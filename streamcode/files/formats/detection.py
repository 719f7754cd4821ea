"""Tells file formats apart: an input by its first bytes, an output by its suffix."""

import re
from pathlib import Path

from streamcode.errors import OptionError

HEAD_BYTES = 12
TEXT_FORMATS = ("text", "csv", "tsv", "jsonl")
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
# People name these expecting a conversion, and a WAV or CSV file under such a name would mislead.
_NOT_WRITTEN = re.compile(
    r"\.(aac|aiff?|arrow|bz2|feather|flac|gz|h5|m4a|mp3|npz|ods|ogg|opus|xlsx?|xz|zip|zst)"
)
_SIGNATURES = {
    "wav": rb"(RIFF|RIFX|RF64|BW64)....WAVE",
    "npy": rb"\x93NUMPY",
    "parquet": rb"PAR1[\x00-\x1f]",
    "gzip": rb"\x1f\x8b\x08",
    "zip": rb"PK\x03\x04",
    "streamcode": rb"\x9aSC",
    "jsonl": rb'(\xef\xbb\xbf)?\s*\{\s*"',
}
# The first bytes of the binary formats. A live input that starts with another need not be waited for.
SIGNATURE_STARTS = b"RB\x93P\x1f\x9a"


def format_of_head(head: bytes) -> str:
    """Name the format that starts with these bytes. Whatever has no signature counts as CSV."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), "csv")


def format_of_name(path: str | Path) -> str | None:
    return SUFFIXES.get(Path(path).suffix.lower())


def format_to_write(path: str | Path) -> str | None:
    """The format that an output's suffix asks for, if any."""
    if _NOT_WRITTEN.fullmatch(suffix := Path(path).suffix.lower()):
        raise OptionError(
            f"cannot write {suffix} files; use .csv, .tsv, .jsonl, .parquet, .npy, .wav or .pcm"
        )
    return format_of_name(path)
