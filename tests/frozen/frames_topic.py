"""What workers store beside the frames. Running this module made the sample."""

import json
from pathlib import Path

from streamcode.service.frame_keys import NOTE_KEY, Gap, NewGeneration, Watermark, pack_note
from streamcode.service.frame_tail import ORIGIN_HEADER, Origin
from streamcode.service.worker.checkpoint import Checkpoint

SAMPLE = Path(__file__).parent / "v2" / "frames-topic.json"
NOTES = [Gap("plant", 0, 150, 2**40, "retention"), NewGeneration("plant", 1, 50, "it lost its tail")]
WATERMARK = Watermark(1_792_915_200_000, 60_000, True, 1, 2**40 - 149)
ORIGIN = Origin(bytes(range(16)), ((0, 0), (3, 40), (200, 2**33)))
CHECKPOINT = Checkpoint(2**33 + 2, 2**33 + 1, 20, ORIGIN, WATERMARK)

if __name__ == "__main__":
    stored = {
        "notes": [[NOTE_KEY.hex(), pack_note(note).decode()] for note in NOTES],
        "keyframe_key": WATERMARK.pack().hex(),
        "headers": {ORIGIN_HEADER: ORIGIN.pack().hex()},
        "offset_metadata": CHECKPOINT.metadata(),
    }
    SAMPLE.write_text(json.dumps(stored, indent=1) + "\n")
