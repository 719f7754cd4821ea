"""Writes the frozen sample of a long table in text, if it is missing: python -m tests.frozen.long_text"""

import datetime
import tempfile
from pathlib import Path
from unittest import mock

from streamcode.cli.main import application
from tests.files.samples import tone

SAMPLE = Path(__file__).parent / "v2" / "text" / "long.csv.sc"
SPELLINGS = {
    "flow": lambda n: f"{n / 100:.2f}",
    '"tank, east"': lambda n: repr(n / 7),
    "load": lambda n: f"{n / 1000:.17g}",
    "dose": lambda n: f"{n * 1e-9:.3E}",
    "gap": lambda n: "NA" if n % 5 == 0 else "off" if n % 31 == 0 else f' "{n:+05}"',
}


def text():
    """Every kind of column and style, with each moment's rows in an order of their own."""
    start, lines = datetime.datetime(2026, 3, 1), ["A title\r\n", "time,sensor,value,serial,state\r\n"]
    for tick, levels in enumerate(tone(160, len(SPELLINGS)).tolist()):
        time = (start + datetime.timedelta(milliseconds=250 * tick)).isoformat(timespec="milliseconds")
        rows = [
            f"{time}Z,{name},{spell(level)},{2**60 + index},ok\r\n"
            for index, ((name, spell), level) in enumerate(zip(SPELLINGS.items(), levels, strict=True))
        ]
        lines += rows[levels[0] % 5 :] + rows[: levels[0] % 5]
    return "".join(lines).encode()


if __name__ == "__main__" and not SAMPLE.exists():
    SAMPLE.parent.mkdir(exist_ok=True)
    forced = mock.patch("streamcode.files.archive.lines._WORTH_ONE_FRAME", 9)  # it is too short to pay
    with tempfile.TemporaryDirectory() as folder, forced:
        Path(folder, "long.csv").write_bytes(text())
        application()(["compress", str(Path(folder, "long.csv")), "-o", str(SAMPLE)], standalone_mode=False)
