"""The short headers of format version 2 stay readable."""

import pytest

import streamcode as sc
from streamcode.codec import layout, plans
from streamcode.codec.recipes import columns
from tests.codec.support import exactly
from tests.frozen.header_streams import FOLDER, SAMPLES


@pytest.mark.parametrize("name", SAMPLES)
def test_a_frozen_stream_opens(name):
    assert exactly(sc.decompress((FOLDER / f"{name}.sc").read_bytes())) == exactly(SAMPLES[name][0])


def test_every_usual_plan_is_in_a_frozen_stream(monkeypatch):
    seen = set()

    def take_plan(cursor):
        seen.add(plan := plans.take_plan(cursor))
        return plan

    for module in (layout, columns):
        monkeypatch.setattr(module, "take_plan", take_plan)
    layout.read_layout.cache_clear()
    for kind in ("headers", "recipes", "fast"):
        for path in (FOLDER.parent / kind).iterdir():
            sc.decompress(path.read_bytes())
    assert set(plans._USUAL) <= seen
