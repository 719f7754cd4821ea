"""The recipes of format version 2 stay readable."""

import pytest

import streamcode as sc
from streamcode.codec.frames import parse
from streamcode.codec.recipes import columns
from streamcode.codec.recipes.tables import FILLED
from streamcode.codec.recipes.tags import Tag
from streamcode.codec.wire import Cursor
from tests.codec.support import exactly
from tests.frozen.recipe_streams import BLOCKS, FOLDER


@pytest.mark.parametrize("name", BLOCKS)
def test_a_frozen_recipe_opens(name):
    assert exactly(sc.decompress((FOLDER / f"{name}.sc").read_bytes())) == exactly(BLOCKS[name])


def recipe_of(name):
    return parse((FOLDER / f"{name}.sc").read_bytes()).payload[1:]


def test_one_has_a_filled_pivot():
    cursor = Cursor(recipe_of("long-filled"))
    assert [cursor.varint() for _ in range(4)] == [Tag.SERIES, 4, 500, FILLED]


def test_they_have_every_step(monkeypatch):
    seen, transform = (
        {recipe_of(name)[0] for name in BLOCKS if name != "long-absent"},
        columns._Column._transform,
    )
    monkeypatch.setattr(
        columns._Column, "_transform", lambda self, tag: seen.add(tag) or transform(self, tag)
    )
    for path in FOLDER.iterdir():
        sc.decompress(path.read_bytes())
    seen |= {Tag.DECIMAL for tag in seen if Tag.DECIMAL < tag < Tag.SMOOTH}
    assert set(Tag) <= seen
    assert {(tag - Tag.MIXED) // 4 for tag in seen if Tag.MIXED <= tag < Tag.DECIMAL} == {0, 1, 2, 3}
