import io
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import streamcode as sc
from tests.frozen.files import FILES, FOLDERS, FRAMES

pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.parent.name)


@pytest.mark.parametrize("name", FILES)
def test_frozen_files_still_open(run, name, folder):
    shutil.copy(folder / f"{name}.sc", ".")
    run(f"decompress {name}.sc")
    read = (lambda data: pq.read_table(io.BytesIO(data))) if name.endswith(".parquet") else bytes
    assert read(Path(name).read_bytes()) == read(FILES[name][0])


@pytest.mark.parametrize("name", FRAMES)
def test_frozen_data_frames_still_open(name, folder):
    assert sc.decompress((folder / f"{name}.sc").read_bytes()).equals(FRAMES[name])
