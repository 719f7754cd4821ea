"""Long streams that the first release wrote must give back the values that went into them."""

import json

import pytest

from tests.frozen.long_streams import DIGESTS, FOLDER, RECIPES, digest, opened

EXPECTED = json.loads(DIGESTS.read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_long_stream_gives_its_original_values(name):
    assert digest(opened(name)) == EXPECTED[name]


def test_every_stream_has_a_digest_and_a_recipe():
    assert {path.name for path in FOLDER.iterdir()} - {DIGESTS.name} == EXPECTED.keys() == RECIPES.keys()
