"""Frozen samples of FLAC, AIFF and W64. Running this module made them."""

import tempfile
from pathlib import Path

from streamcode.cli.main import application
from tests.files.samples import sound_file, tone

FOLDER = Path(__file__).parent / "v2/sound"
SAMPLES = tone(300)
SUBTYPES = {"flac": "PCM_24", "aiff": "PCM_16", "w64": "PCM_16"}


def freeze():
    FOLDER.mkdir(parents=True, exist_ok=True)
    for kind, subtype in SUBTYPES.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in").write_bytes(sound_file(kind, subtype, SAMPLES))
            arguments = [
                "compress",
                str(Path(folder, "in")),
                "-o",
                str(FOLDER / f"tone.{kind}.sc"),
                "--force",
            ]
            application()(arguments, standalone_mode=False)


if __name__ == "__main__":
    freeze()
