"""A fault in the search must cost bytes, and never values."""

import numpy as np
import pytest

import streamcode as sc
from streamcode.codec.recipes import lines
from streamcode.codec.search.recipes import tables
from tests.codec.support import exactly, walk

TABLE = {"time": 60 * np.arange(2000), "level": walk(2000) / 5 - 500, "count": walk(2000, 3)}


@pytest.mark.parametrize("fault", ["other values", "cut short"])
def test_a_recipe_that_does_not_read_back_is_not_stored(fault, monkeypatch):
    write = tables._write_table

    def faulty(columns, rows, search):
        if fault == "cut short":
            return write(columns, rows, search)[:4]
        return write([columns[0]._replace(samples=columns[0].samples + 1), *columns[1:]], rows, search)

    monkeypatch.setattr(tables, "_write_table", faulty)
    with pytest.warns(match="did not read back"):
        blob = sc.compress(TABLE)
    assert exactly(sc.decompress(blob)) == exactly(TABLE)


def test_reading_back_does_not_run_the_row_loop_again(monkeypatch):
    expected = sc.compress(TABLE)
    monkeypatch.setattr(lines, "run_lines", None)  # the encoder has its own reference to it
    assert sc.compress(TABLE) == expected
