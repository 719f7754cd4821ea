"""Frames that are lost, repeated or without their keyframe, and gaps."""

import pytest

from streamcode.codec.records.batch import Record
from streamcode.codec.records.options import RecordOptions
from streamcode.errors import StreamError
from streamcode.service.archive import decoding
from streamcode.service.archive.decoding import PartitionDecoder, Stored
from streamcode.service.archive.findings import Findings
from streamcode.service.frame_keys import Gap, NewGeneration, Watermark
from streamcode.service.kafka.reader import PartitionReader
from streamcode.service.kafka.writer import open_writer
from streamcode.service.publish.publication import SenderEncoder
from tests.support.archive import EIGHT, fill, frames_of, note_record, plant, records_of, trim
from tests.support.kafka import create_topic


async def test_a_lost_frame_is_an_error_and_the_rest_is_restored(rig, topic, caplog):
    await rig.create()
    for _ in range(2):
        async with rig.worker() as tally:
            for commit in range(1, 4):
                await rig.send(10)
                await tally.reaches("records", 10 * commit)
    await rig.comes_back()
    damaged, offsets = await create_topic(rig.address, topic()), []
    async with rig.cluster.connect() as client, open_writer(rig.cluster) as writer:
        frames = (await PartitionReader(client, rig.output, 0).fetch(0)).batch.records()
        await writer.write(damaged, 0, [frames[0], *frames[2:]])
    keep = lambda part: offsets.extend(part.batch.offsets.tolist())  # noqa: E731
    with pytest.raises(StreamError, match="could not be decoded"):
        await rig.restore(keep, damaged)
    assert offsets == [*range(10), *range(30, 60)]
    assert "offset 1" in caplog.text


def test_a_sender_that_lost_its_decoder_is_a_fault(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_SENDERS", 1)
    first, second = (SenderEncoder(RecordOptions(), "topic", 0) for _ in range(2))
    findings = Findings("topic")
    decoder = PartitionDecoder(0, findings)
    for sender in (first, second, first):
        (frame,) = sender.encode([Record(b"key", b"1")])
        list(decoder.decode(Stored(0, frame.key, frame.value)))
    assert findings.faults == 1


@pytest.mark.parametrize(
    "order", ["0 1 1 2 3 4 5", "0 0 1 2 3 4 5", "0 1 2 3 4 2 3 4 5", "0 1 2 3 4 0 1 2 3 4 5"]
)
async def test_frames_that_a_mirror_repeats_are_passed_over(rig, restore, order):
    frames = frames_of(records_of(plant(180)))
    await fill(rig, [frames[int(place)] for place in order.split()])
    done = await restore()
    assert (done.status, done.offsets) == (0, list(range(180)))
    assert "repeated frame" in done.said


async def test_records_whose_keyframe_was_trimmed_are_counted_and_fail_the_run(rig, restore):
    await fill(rig, frames_of(records_of(plant(180))))
    await trim(rig, rig.output, 1)
    done = await restore()
    assert (done.status, done.offsets) == (1, list(range(90, 180)))
    assert "60 record(s) cannot be read without their keyframe" in done.said
    await trim(rig, rig.output, 4)
    done = await restore()
    assert (done.status, done.offsets) == (1, [])
    await trim(rig, rig.output, 6)
    done = await restore()
    assert (done.status, done.offsets) == (1, []) and "the frames up to 6 expired" in done.said


async def test_every_run_reports_every_gap_whatever_it_reads(rig, restore, topic):
    records = records_of(plant(900))
    gaps = Gap("plant", 0, 90, 179, "retention"), Gap("plant", 0, 450, 459, "retention")
    frames = [*frames_of(records[:90]), note_record(gaps[0])]
    watermark = Watermark(1000 * (EIGHT + 1800), lost=90)
    frames += [*frames_of(records[180:450], watermark=watermark), note_record(gaps[1])]
    frames += frames_of(records[460:], watermark=Watermark(1000 * (EIGHT + 9000), lost=100))
    await fill(rig, frames)
    copy, group = topic(), topic()
    late = "--since", EIGHT + 60 * 290
    for options in ((), late, *[("--to-topic", copy)] * 2, *[("--group", group)] * 2):
        done = await restore(*options)
        assert done.status == 1 and "100 offset(s) were lost in 2 gap(s)" in done.said, options
        assert "offsets 90 to 179 of plant" in done.said and "offsets 450 to 459 of plant" in done.said
    assert len((await restore()).lines) == 800
    await trim(rig, rig.output, 14)
    assert "100 offset(s) were lost in gaps whose notes have expired" in (await restore(*late)).said


async def test_a_new_generation_with_the_very_same_records_is_no_repeat(rig, restore):
    records, note = records_of(plant(60)), note_record(NewGeneration("plant", 1, 0, "made anew"))
    await fill(rig, [*frames_of(records), note, *frames_of(records, watermark=Watermark(generation=1))])
    done = await restore()
    assert done.status == 1
    assert [(line.get("generation", 0), line["offset"]) for line in done.lines] == [
        (generation, offset) for generation in (0, 1) for offset in range(60)
    ]


async def test_a_replaced_input_is_a_gap_of_unknown_size_to_every_reader(rig, restore, command):
    first, second = records_of(plant(180)), records_of(plant(360, start=900))
    frames = [*frames_of(first), note_record(NewGeneration("plant", 1, 0, "made anew"))]
    await fill(rig, frames + frames_of(second, watermark=Watermark(1000 * (EIGHT + 3600), generation=1)))
    assert (await command("offload", "--input", rig.output, "--to", "kept", "--until-end")).status == 0
    late = "--since", EIGHT + 60 * 410
    for done in (await restore(*late), await command("restore", "--from", "kept", *late)):
        assert (done.status, done.offsets) == (1, list(range(330, 360)))
        assert "GAP of unknown size: generation 1 of plant" in done.said
    done = await command("verify", "--from", "kept")
    assert done.status == 3 and "generation 1 of plant" in done.out
