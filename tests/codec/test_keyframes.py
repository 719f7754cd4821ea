"""The header of a keyframe: its numbers of rows, its layout and its metadata."""

import numpy as np
import pytest

import streamcode as sc
from streamcode.codec.frames import MAX_ROWS, FrameWriter, Payload, parse


@pytest.mark.parametrize(
    ("row", "rows", "metadata", "frozen"),
    [
        (5120, 1024, b"", "150b024c"),
        (5121, 1024, b"M", "158250034c014d"),
        (9, 3, b"", "0607024c"),
        (7, 0, b"", "000e024c"),
        (0, MAX_ROWS, b"", "3101024c"),
        (2**63 + 1, 2, b"", "0382808080808080808002024c"),
    ],
)
def test_a_header_has_its_frozen_bytes_and_reads_back(row, rows, metadata, frozen):
    written = FrameWriter(Payload.SAMPLES, 0x04030201, row).keyframe(b"L", b"P", rows, 0, metadata)
    assert written[:-4].hex() == f"9a53431001020304{frozen}0150"
    frame = parse(written)
    assert (frame.key.row, frame.rows, frame.key.layout, frame.key.metadata) == (row, rows, b"L", metadata)


@pytest.mark.parametrize("numbers", ["3300", "ffffff0700", "8280801000", "31ffffffffffffffff7f"])
def test_rows_out_of_range_are_refused(numbers):
    with pytest.raises(sc.StreamError, match="out of range"):
        parse(bytes.fromhex(f"9a53431001020304{numbers}000000000000"))


def test_names_of_every_length_come_back_and_plain_ones_are_packed():
    names = [letter * length for letter in "a-A" for length in (1, 2, 3, 70, 71, 72, 300)] + ["a b.c_9", ""]
    assert list(sc.decompress(sc.compress(dict.fromkeys(names, np.zeros(0))))) == names
    layout = parse(sc.compress({"precip_in": np.zeros(0)})).key.layout
    assert layout[3:].hex() == "2120a0de4ced54"
