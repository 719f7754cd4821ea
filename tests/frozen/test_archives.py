"""What `offload` wrote still opens."""

import asyncio

import pytest

import streamcode as sc
from streamcode.service.archive.restore import Restoration
from tests.frozen.archives import FIRST, SAMPLE, SECOND


async def test_the_frozen_archive_gives_its_records_and_tells_of_its_gap():
    parts = []
    with pytest.raises(sc.StreamError, match=r"20 offset\(s\) were lost in 1 gap\(s\); 1 time.* replaced"):
        await Restoration(None, str(SAMPLE), parts.append, offloaded=True).run(asyncio.Event())
    kept = [(0, record) for record in FIRST if b"pump-2" not in (record.value or b"")]
    found = [(part.generation, record) for part in parts for record in part.batch.records()]
    assert found == kept + [(1, record) for record in SECOND]
    early = sc.scan(SAMPLE, series="pump-1", until="2026-10-25T08:02", allow_gaps=True)
    assert early.read_all()["n"].to_pylist() == [1, 1, 3]
    whole = sc.scan(SAMPLE, allow_gaps=True).read_all()
    assert [str(each.type) for each in whole.schema][2:6] == ["large_string", "int64", "int64", "double"]
    assert len(whole) == len(found)
