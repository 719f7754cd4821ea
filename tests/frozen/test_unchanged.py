"""What a release wrote is never rewritten. A new sample adds a line to SHA256SUMS, and no line changes."""

from hashlib import sha256
from pathlib import Path

FOLDER = Path(__file__).parent


def test_the_frozen_samples_are_as_they_were_released():
    listed = dict(line.split()[::-1] for line in (FOLDER / "SHA256SUMS").read_text().splitlines())
    files = (path for path in FOLDER.glob("v*/**/*") if path.is_file())
    assert {
        path.relative_to(FOLDER).as_posix(): sha256(path.read_bytes()).hexdigest() for path in files
    } == listed
