"""Messages as producers send them: back byte for byte, with their numbers as named samples."""

import random
import uuid

import numpy as np
import pytest
import zstandard

from streamcode.codec.records.batch import Record
from tests.codec.records.kit import START, named_samples, records_of, round_trip

MODELLED = [
    (
        "disk,host=gw7,path=/data free=81264640i,used_percent=63.2 1767349200000000000",
        {"free": [81264640], "used_percent": [63.2]},
    ),
    (
        '{"fields":{"temp":21},"name":"env","tags":{"room":"b2"},"timestamp":1767349200}',
        {"fields.temp": [21], "timestamp": [1767349200]},
    ),
    (
        r'{"topic":"tele/p4/SENSOR","payload":"{\"Time\":\"2026-10-25T02:30:00\",\"Factor\":1.00}"}',
        {"payload.Factor": [1]},
    ),
    (
        '{"s":"ETHUSDT","p":"3120.45000000","q":"0.01200000","T":1767349200123}',
        {"p": [3120.45], "q": [0.012], "T": [1767349200123]},
    ),
    ("{'EHZ', 1767349200.250, 16402, 16377, 16455}", {"1": [1767349200.25], "2": [16402, 16377, 16455]}),
    (r'{"\u00b0C":1,"gyro[0]":2}', {"°C": [1], "gyro[0]": [2]}),
    ("21.37", {"value": [21.37]}),
    ("007", {"value": [7]}),
    ('{"a":1,"a":2}', {"a": [1], "a#2": [2]}),
    ('{"a":1}{"b":2}', {"a": [1], "b": [2]}),
    ("1727000000.123456789", {"value": [1727000000.123456789]}),
    ('{\n  "wave": [\n    1,\n    -2.5e-3\n  ],\n  "ok": true\n}\n', {"wave": [1, -0.0025]}),
    ('{"rows":[{"t":1,"v":[5,6]},{"t":2,"v":[7]}]}', {"rows.t": [1, 2], "rows.v": [5, 6, 7]}),
    ("[[1767349200,1.5],[1767349201,2.5]]", {"0": [1767349200, 1767349201], "1": [1.5, 2.5]}),
    ('2026-01-02 09:30:00,"a,b",NA,"4.5"', {"3": [4.5]}),
    ("02.01.2026 09:30;21,5;-3", {"1": [21.5], "2": [-3]}),
    ("1,10\r\n2,20\r\n3,30\r\n", {"0": [1, 2, 3], "1": [10, 20, 30]}),
    ("  1.5   -20.25", {"0": [1.5], "1": [-20.25]}),
    (r'wind\ speed,at=a\,b note="x, y=2",gust=3e1,up=t', {"gust": [30]}),
]
OPAQUE = [
    b"Offline",
    b"1e-400",
    b"NaN",
    b"\0\0\0\0\x07\x02\x9a\x99",
    b"",
    None,
    b"[INFO] 5 workers",
    b'{"a":1',
]


@pytest.mark.parametrize(("text", "expected"), MODELLED)
def test_numbers_become_named_samples(text, expected):
    report = round_trip(records_of([text]))
    assert {field: values for (_, field), values in named_samples(report).items()} == expected
    assert (report.opaque, report.sample_count) == (0, sum(map(len, expected.values())))


@pytest.mark.parametrize("value", OPAQUE)
def test_the_rest_is_opaque(value):
    report = round_trip(records_of([value] * 3))
    assert (report.opaque, report.sample_count) == (3, 0)


def test_every_kind_of_message_under_one_key():
    round_trip(records_of([text for text, _ in MODELLED] * 30 + OPAQUE))


def test_the_envelope_comes_back():
    headers = [("trace", b"\x00\xff"), ("trace", None), ("", b""), ("é\udcff", b"x" * 5000)]
    round_trip(
        [
            Record(None, None, -1, 0),
            Record(b"", b"", 0, 7, headers),
            Record(b"k" * 10_000, b"1", 2**63 - 1, 2**63 - 1),
            Record(b"\xff\x00", b"2", -(2**63), 3, headers[:1]),
            Record(b"12", None, START, 3),
        ]
    )


def test_whole_and_fractional_values_are_one_series():
    report = round_trip(records_of([f'{{"temp":{t}}}' for t in ("21", "21.5", "null", "22")]))
    assert len(set(report.series)) == 1
    assert named_samples(report) == {("k", "temp"): [21, 21.5, 22]}


def walk(count, seed=0):
    return np.round(100 + np.cumsum(np.random.default_rng(seed).normal(0, 0.05, count)), 2).tolist()


def test_fields_that_come_and_go_keep_their_models():
    rng, walks = random.Random(1), [iter(walk(3000, seed)) for seed in range(6)]
    fields = [[f'"f{n}":{next(w)}' for n, w in enumerate(walks) if rng.random() < 0.7] for _ in range(3000)]
    report = round_trip(records_of(["{" + ",".join(chosen) + "}" for chosen in fields]))
    # A step takes 4.4 bits, and which fields are there 5.3 bits a record.
    assert report.coded_bytes * 8 < 1.3 * (4.4 * report.sample_count + 5.3 * 3000)


def test_keys_that_never_repeat_share_a_model():
    keys = [uuid.UUID(int=random.Random(n).getrandbits(128)).bytes for n in range(4000)]
    values = [f'{{"v":{value}}}' for value in walk(4000)]
    one, many = (round_trip(records_of(values, chosen)).coded_bytes for chosen in ([b"k"], keys))
    assert many < 1.1 * one + 16.05 * len(keys)


def test_a_time_that_repeats_the_timestamp_is_free():
    times = (START + np.random.default_rng(2).integers(0, 5000, 3000).cumsum()).tolist()
    sizes = [
        round_trip([Record(b"k", spell(time).encode(), time, n) for n, time in enumerate(times)]).coded_bytes
        for spell in (
            lambda time: "1",
            lambda time: f'{{"t":{time}}}',
            lambda time: f'{{"t":{time // 1000}}}',
            lambda time: f'{{"t":"{np.datetime64(time, "ms")}Z"}}',
        )
    ]
    assert max(sizes) < sizes[0] + 200


def test_float32_is_found_behind_long_decimals():
    values = np.array(walk(3000), np.float32)
    short, long = (
        round_trip(records_of(map(spell, values))).coded_bytes for spell in (str, lambda v: repr(float(v)))
    )
    assert long < 1.1 * short + 100


@pytest.mark.parametrize("line", ["temp=2{}.5 rh=40", "2026-01-02T09:30:0{0}Z temp=2{0}.5 rh=40"])
def test_the_first_word_of_a_log_line_names_no_series(line):
    report = round_trip(records_of([line.format(n) for n in range(3)]))
    assert named_samples(report) == {("k", "temp"): [20.5, 21.5, 22.5], ("k", "rh"): [40, 40, 40]}


@pytest.mark.parametrize(
    "value",
    ['\ufeff{"v":2}', '{"log":"[09:30] started","v":2}', '{"range":"[1, 5)","v":2}', '{"v":"[2]"}'],
)
def test_marks_and_brackets_in_text_neither_hide_nor_invent_samples(value):
    assert named_samples(round_trip(records_of([value]))) == {("k", "v"): [2]}


def opaque_values(kind, rng):
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(500)]
    return {
        "random": lambda: rng.randbytes(200),
        "avro": lambda: b"\0\0\0\0\x07\x10sensor-%d" % rng.randrange(50) + rng.randbytes(6) + bytes(9),
        "prose": lambda: " ".join(rng.choices(words, k=rng.randint(5, 60))).encode() + b".",
        "uuid": lambda: str(uuid.UUID(int=rng.getrandbits(128))).encode(),
        "new names": lambda: b'{"%x":"%s"}' % (rng.getrandbits(48), rng.choice(words).encode()),
        "log": lambda: (
            f'level=info msg="{" ".join(rng.choices(words, k=6))}" user={rng.choice(words)}'.encode()
        ),
    }[kind]


@pytest.mark.parametrize("kind", ["random", "avro", "prose", "uuid", "new names", "log"])
def test_what_has_no_numbers_costs_no_more_than_under_zstd(kind):
    make = opaque_values(kind, random.Random(3))
    values = [make() for _ in range(1024)]
    assert round_trip(records_of(values)).coded_bytes <= 1.05 * len(zstandard.compress(b"\n".join(values)))
