"""The recipes of format version 2 stay readable."""

import pytest

import streamcode as sc
from streamcode.codec.recipes import columns
from streamcode.codec.recipes.tags import Tag
from tests.codec.support import exactly
from tests.frozen.recipe_streams import BLOCKS, FOLDER


@pytest.mark.parametrize("name", BLOCKS)
def test_a_frozen_recipe_opens(name):
    assert exactly(sc.decompress((FOLDER / f"{name}.sc").read_bytes())) == exactly(BLOCKS[name])


def test_they_have_every_step_of_a_column(monkeypatch):
    seen, transform = {Tag.SERIES, Tag.FLAT}, columns._Column._transform
    monkeypatch.setattr(
        columns._Column, "_transform", lambda self, tag: seen.add(tag) or transform(self, tag)
    )
    for path in FOLDER.iterdir():
        sc.decompress(path.read_bytes())
    seen |= {Tag.DECIMAL for tag in seen if Tag.DECIMAL < tag < Tag.SMOOTH}
    assert set(Tag) <= seen
    assert {(tag - Tag.MIXED) // 4 for tag in seen if Tag.MIXED <= tag < Tag.DECIMAL} == {0, 1, 2, 3}
