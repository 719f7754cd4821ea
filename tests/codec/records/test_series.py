"""Which records make a series, what it is called, and what reports say of it."""

import numpy as np
import pytest

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import PCM_HEADER, RecordOptions
from streamcode.errors import OptionError
from streamcode.inputs.pcm import Pcm
from tests.codec.records.kit import MESSAGES, START, named_samples, records_of, round_trip


def names(report):
    return [report.describe(series).name for series in report.series]


def test_keys_and_tags_name_series():
    values = ["disk,host=a free=1", "disk,host=b free=2", "disk,host=a free=3"]
    assert names(round_trip(records_of(values, [None]))) == ["disk,host=a", "disk,host=b", "disk,host=a"]
    report = round_trip(records_of(values, [b"gw\xff"]))
    series = report.describe(report.series[1])
    assert series.name == r"gw\xff,disk,host=b"
    assert series.tags == {"(key)": r"gw\xff", "measurement": "disk", "host": "b"}


def test_series_fields_replace_the_key():
    values = [f'{{"tags":{{"room":"b{n % 2}"}},"floor":{n % 2},"v":{n}}}' for n in range(4)]
    records = records_of(values, [b"1", b"2", b"3", b"4"])
    report = round_trip(records, series_fields=("room", "floor"))
    assert named_samples(report) == {("b0,0", "v"): [0, 2], ("b1,1", "v"): [1, 3]}


def test_series_are_named_in_the_order_of_the_options_whatever_the_records_order():
    values = ['{"site":"a","dev":"b","v":1}', '{"dev":"a","site":"b","v":2}', '{"dev":"b","site":"a","v":3}']
    report = round_trip(records_of(values), series_fields=("site", "dev"))
    assert named_samples(report) == {("a,b", "v"): [1, 3], ("b,a", "v"): [2]}


def test_records_that_lack_different_series_fields_are_different_series():
    values = ['{"site":"7","v":1}', '{"line":"7","v":2}', '{"dev":"7","v":3}', '{"dev":"7","site":"7","v":4}']
    report = round_trip(records_of(values), series_fields=("site", "line", "dev"))
    assert names(report) == ["7", ",7", ",,7", "7,,7"]


@pytest.mark.parametrize(("fields", "expected"), [(("id", "dev.id"), "a,b"), (("dev.id", "id"), "b,a")])
def test_a_field_goes_to_the_option_that_is_its_longest_ending(fields, expected):
    values = ['{"id":"a","x":{"dev":{"id":"b"}},"v":1}', '{"x":{"dev":{"id":"b"},"id":"a"},"v":2}']
    assert names(round_trip(records_of(values), series_fields=fields)) == [expected] * 2


def test_columns_name_the_fields_of_lines():
    options = {"columns": ("at", "site", "rain"), "series_fields": ("site",), "time_field": "at"}
    report = round_trip(records_of(["1970-01-02,x,0.5,7"]), **options)
    assert named_samples(report) == {("x", "rain"): [0.5], ("x", "3"): [7]}
    assert report.times.tolist() == [86400 * 10**9]


def test_a_field_that_no_record_has_is_told():
    encoder = RecordEncoder(RecordOptions(series_fields=("room", "rooom"), time_field="when"))
    report = encoder.encode(Batch.of(records_of(['{"room":"a","v":1}'])))
    assert encoder.unmatched == ["rooom", "when"]
    assert report.times.tolist() == [START * 10**6]


def test_each_element_of_an_array_has_its_own_time():
    report = round_trip(records_of(['[{"v":5,"t":100},{"v":6,"t":200}]']), time_field="t")
    assert report.samples.time.tolist() == [100 * 10**9, 200 * 10**9]


@pytest.mark.parametrize("spelling", ['{{"s":"SYM{}","side":"{}","p":{:.2f}}}', "{},{},{:.2f}"])
@pytest.mark.parametrize("batch", [50, 6000])
def test_interleaved_series_without_keys_get_their_own_models(spelling, batch):
    rng = np.random.default_rng(1)
    prices = (rng.uniform(10, 5000, 20) + rng.normal(0, 0.03, (300, 20)).cumsum(0)).ravel()
    values = [spelling.format(n % 20, rng.choice(["buy", "sell"]), price) for n, price in enumerate(prices)]
    sizes = []
    for keys in ([None], [b"%d" % n for n in range(20)]):
        encoder, records = RecordEncoder(), records_of(values, keys)
        sizes.append(
            sum(encoder.encode(Batch.of(records[n : n + batch])).coded_bytes for n in range(0, 6000, batch))
        )
        assert encoder.live_series in (20, 21)
    assert sizes[0] < 1.1 * sizes[1]
    assert set(names(round_trip(records_of(values, [None])))) == {""}


def test_both_directions_report_the_same():
    records = records_of([*MESSAGES, b"\0", None] * 20, (b"a", b"b"))
    records.append(Record(b"mic", bytes(range(8)), START, 999, ((PCM_HEADER, b"uint8,2"),)))
    ours = RecordEncoder(RecordOptions(time_field="Time")).encode(Batch.of(records))
    theirs = RecordDecoder().decode(*ours.frames)
    for name in ("records", "sample_count", "opaque", "keyframes", "raw_bytes", "coded_bytes", "by_field"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name))
    for first, second in zip(
        (*ours.samples, *ours.by_series), (*theirs.samples, *theirs.by_series), strict=True
    ):
        np.testing.assert_allclose(first, second)
    assert [ours.describe(series) for series in ours.series] == [
        theirs.describe(series) for series in theirs.series
    ]
    totals = [total.sum() for total in ours.by_series[1:]]
    assert totals == pytest.approx([ours.records, len(ours.samples.value), ours.raw_bytes, ours.coded_bytes])


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int24", "int32", "float32", "float64"])
def test_pcm_chunks_are_samples(dtype):
    wave = np.round(100 + 90 * np.sin(np.arange(6000)[:, None] * [0.05, 0.11])) - 120 * (dtype != "uint8")
    stored = wave.astype("<i4").view("u1").reshape(-1, 4)[:, :3] if dtype == "int24" else wave.astype(dtype)
    chunks = [chunk.tobytes() for chunk in np.split(stored, 20)]
    report = round_trip(records_of([*chunks, b"odd", b"", None], step=300), pcm=Pcm(dtype, 2, 1000))
    assert named_samples(report) == {("k", "0"): wave[:, 0].tolist(), ("k", "1"): wave[:, 1].tolist()}
    assert report.samples.time[::2].tolist() == [(START + n) * 10**6 for n in range(6000)]
    assert report.opaque == 3
    assert report.coded_bytes < wave.size * 0.4


@pytest.mark.parametrize("count", [1, 7, 150, 10_000])
def test_the_last_samples_are_the_end_of_them_all(count):
    records = records_of([b"1,2", bytes(range(12)), b"\0"] * 40)
    report = round_trip(records, pcm=Pcm("int16"), max_frame_bytes=300)
    last = report.last_samples(count)
    assert min(count, report.sample_count) <= len(last.value) < count + 6
    for part, whole in zip(last, report.samples, strict=True):
        assert part.tolist() == whole[-len(part) :].tolist()


def test_a_header_marks_a_chunk():
    headers = [[(PCM_HEADER, spelling)] for spelling in (b"s16le,1,8000", b"int16,0", b"\xff", None)] + [[]]
    report = round_trip([Record(b"k", b"\x01\x00\xff\xff", 0, n, each) for n, each in enumerate(headers)])
    assert (report.samples.value.tolist(), report.opaque) == ([1, -1], 4)
    assert report.describe(report.series[0]).pcm == Pcm("int16", 1, 8000)


@pytest.mark.parametrize(
    "options",
    [
        {"level": "best"},
        {"max_series": 0},
        {"max_frame_bytes": 10},
        {"series_fields": "host"},
        {"keyframe_samples": -1},
    ],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(OptionError):
        RecordOptions(**options)
