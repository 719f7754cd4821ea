"""An offloaded archive with a gap, an erasure and a new generation. Running this module made it."""

import shutil
from pathlib import Path

from streamcode.service.archive.decoding import Stored
from streamcode.service.archive.offloaded.erase import Eraser
from streamcode.service.archive.offloaded.layout import Partition, prepare_archive
from streamcode.service.archive.offloaded.offload import Copied, Copier
from streamcode.service.archive.offloaded.stores import Folder
from streamcode.service.frame_keys import Gap, NewGeneration, Watermark
from tests.support.archive import frames_of, note_record, plant, records_of

SAMPLE = Path(__file__).parent / "v2/archive"
FIRST = records_of([*plant(90, step=1200), b"Offline", None, *plant(88, step=1200, devices=2, start=90)])
SECOND = records_of(plant(30, devices=2))
GAP = Gap("plant", 0, 180, 199, "retention")


def write():
    shutil.rmtree(SAMPLE, ignore_errors=True)
    prepare_archive(store := Folder(SAMPLE), str(SAMPLE), "plant.frames", 2)
    frames = [*frames_of(FIRST), note_record(GAP), note_record(NewGeneration("plant", 1, 0, "made anew"))]
    frames += frames_of(SECOND, watermark=Watermark(generation=1, lost=GAP.size))
    copier = Copier(Partition(store, 0).load(), "plant.frames", Copied())
    copier.add([Stored(2 * place, *frame[:2]) for place, frame in enumerate(frames)], 2 * len(frames))
    copier.flush()
    Eraser(str(SAMPLE), ("pump-2",)).run()


if __name__ == "__main__":
    write()
