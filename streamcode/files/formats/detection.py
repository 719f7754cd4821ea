"""Tells file formats apart: an input by its first bytes, an output by its suffix."""

import re
from pathlib import Path

from streamcode.errors import DataError, OptionError

HEAD_BYTES = 12
SOUND_FORMATS = ("flac", "aiff", "w64")  # those that libsndfile reads and writes
TEXT_FORMATS = ("text", "csv", "tsv", "jsonl")
SUFFIXES = {
    ".aif": "aiff",
    ".aiff": "aiff",
    ".csv": "csv",
    ".flac": "flac",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".npy": "npy",
    ".parquet": "parquet",
    ".pcm": "pcm",
    ".pq": "parquet",
    ".raw": "pcm",
    ".tsv": "tsv",
    ".w64": "w64",
    ".wav": "wav",
}
# People name these expecting a conversion, and a WAV or CSV file under such a name would mislead.
_NOT_WRITTEN = re.compile(
    r"\.(aac|arrow|bz2|edf|feather|gz|h5|m4a|mp3|mseed|nc|npz|ods|ogg|opus|tdms|xlsx?|xz|zip|zst)"
)
_SIGNATURES = {
    "wav": rb"(RIFF|RIFX|RF64|BW64)....WAVE",
    "npy": rb"\x93NUMPY",
    "parquet": rb"PAR1[\x00-\x1f]",
    "gzip": rb"\x1f\x8b\x08",
    "flac": rb"fLaC[\x00\x80]",
    "aiff": rb"FORM....AIF[FC]",
    "w64": rb"riff\x2e\x91\xcf\x11",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",  # or any other zip archive
    "streamcode": rb"\x9aSC",
    "jsonl": rb'(\xef\xbb\xbf)?\s*\{\s*"',
}
# Formats that are not read: how each starts, and the Python package that reads it.
_FOREIGN = {
    "miniSEED": (rb"[0-9 \x00]{6}[DRQM][ \x00].{12}(\x07.|.\x07)|MS\x03", "obspy"),
    "EDF": (rb"0 {7}[ -~]{160}(\d\d\.){2}\d\d(\d\d\.){2}\d\d|\xffBIOSEMI", "pyedflib"),
    "NetCDF": (rb"CDF[\x01\x02\x05]|\x89HDF\r\n\x1a\n.*_NCProperties", "xarray"),
    "HDF5": (rb"\x89HDF\r\n\x1a\n", "h5py (or xarray, if it is NetCDF-4)"),
    "TDMS": (rb"TDS[mh].\x00", "nptdms"),
    "MATLAB": (rb"MATLAB \d\.\d MAT-file", "scipy.io or h5py"),
    "FITS": (rb"SIMPLE  = {20}T", "astropy"),
    "Arrow IPC": (rb"ARROW1\x00", "pyarrow"),
    "SQLite": (rb"SQLite format 3\x00", "sqlite3"),
    "Ogg": (rb"OggS\x00", "soundfile"),
    "MP3, or other sound behind an ID3 tag": (rb"ID3[\x02-\x04]\x00", "soundfile"),
}
FOREIGN_HEAD_BYTES = 4096
# The first bytes of the binary formats. A live input that starts with another need not be waited for.
SIGNATURE_STARTS = b"RB\x93P\x1f\x9afFr\xd0"


def refuse_foreign(head: bytes) -> None:
    """Refuse a known format that streamcode does not read, and say how to get at its values."""
    for name, (start, package) in _FOREIGN.items():
        if re.match(start, head, re.DOTALL):
            raise DataError(
                f"this is {name}, which streamcode does not read; in Python, load it with {package} and pass "
                "the array to streamcode.compress, or save it as npy or Parquet"
            )


def format_of_head(head: bytes) -> str:
    """Name the format that starts with these bytes. Whatever has no signature counts as CSV."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), "csv")


def format_of_name(path: str | Path) -> str | None:
    return SUFFIXES.get(Path(path).suffix.lower())


def format_to_write(path: str | Path) -> str | None:
    """The format that an output's suffix asks for, if any."""
    if _NOT_WRITTEN.fullmatch(suffix := Path(path).suffix.lower()):
        raise OptionError(
            f"cannot write {suffix} files; use .csv, .tsv, .jsonl, .parquet, .npy, .wav, .flac or .pcm"
        )
    return format_of_name(path)
