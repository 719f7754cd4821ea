"""Finding a range of event times by the keyframes' watermarks."""

import json

from streamcode.codec.records.options import RecordOptions
from streamcode.service.archive.decoding import PartitionDecoder


async def test_a_time_range_is_found_by_seeking_even_with_late_records(rig, monkeypatch):
    await rig.create()
    times = [1_700_000_000 + n - (25 if n % 50 == 49 else 0) for n in range(800)]
    options = RecordOptions(time_field="t", series_fields=("id",))
    async with rig.worker(flush_interval=0.01, keyframe_interval=1e-6, records=options) as tally:
        for start in range(0, 800, 20):
            values = [{"id": "ab"[n % 2], "t": times[n], "v": n} for n in range(start, start + 20)]
            await rig.send([json.dumps(value).encode() for value in values])
            await tally.reaches("records", start + 20)
    await rig.comes_back(sent := await rig.sent())

    decoded, decode = [], PartitionDecoder.decode
    monkeypatch.setattr(
        PartitionDecoder, "decode", lambda self, frame: decoded.append(frame) or decode(self, frame)
    )
    for since, until in ((0, 30), (370, 425), (424, 425), (790, 900), (-50, 0)):
        since, until = 1_700_000_000 + since, 1_700_000_000 + until
        decoded.clear()
        wanted = [record for record, time in zip(sent, times, strict=True) if since <= time < until]
        assert await rig.restored(since=1000 * since, until=1000 * until) == wanted
        assert len(decoded) < 12
    assert await rig.restored(series=("b*",)) == sent[1::2]
