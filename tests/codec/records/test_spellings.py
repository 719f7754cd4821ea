"""Any bytes come back, and the usual spellings of numbers and times are modelled rather than stored."""

import random
import struct
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from tests.codec.records.kit import mangled_messages, records_of, round_trip

INTEGERS = st.integers(-(2**63), 2**63 - 1)
STRINGS = st.none() | st.binary(max_size=40) | st.text('{}[]",:=\\ 019.-e\n', max_size=40).map(str.encode)
RECORDS = st.builds(
    Record, STRINGS, STRINGS, INTEGERS, INTEGERS, st.lists(st.tuples(st.text(), STRINGS), max_size=2)
)


@given(st.lists(RECORDS, max_size=30))
def test_any_records_come_back(records):
    round_trip(records)


@pytest.mark.parametrize("level", ["fast", "default"])
def test_mangled_messages_come_back(level):
    values = mangled_messages(random.Random(1), 20_000)
    for start in range(0, len(values), 4000):
        round_trip(records_of(values[start : start + 4000], (b"a", b"b", None)), level=level)


@given(st.binary(max_size=200) | st.text('\r\n,;"1.5 ', max_size=200).map(str.encode))
def test_any_file_comes_back(text):
    frames, decoder = RecordEncoder().encode(Batch.of_lines(text)).frames, RecordDecoder()
    assert b"".join(decoder.decode(frame).batch.text() for frame in frames) == text


def test_any_mixture_of_spellings_comes_back():
    rng = random.Random(2)

    def digits(most):
        return "".join(rng.choices("0000123456789", k=rng.choice([0, 1, 1, 2, 3, rng.randint(0, most)])))

    def number():
        text = " " * rng.choice([0, 0, 0, 1, 17]) + rng.choice(["", "", "-", "+"]) + digits(35)
        text += rng.choice(["", ".", ".", ","]) + digits(35)
        return text + (rng.choice("eE") + rng.choice(["", "+", "-"]) + digits(4)) * (rng.random() < 0.4)

    def time():
        parts = [
            f"{rng.choice([0, 1, 1677, 1969, 2024, 2262, 9999]):04}",
            *(f"{rng.randint(0, n):02}" for n in (13, 32, 24, 60, 60)),
        ]
        text = rng.choice(["{}-{}-{}", "{}/{}/{} {}:{}", "{}-{}-{}T{}:{}:{}", "{}-{}-{} {}:{}:{}."]).format(
            *parts
        )
        return (
            text
            + digits(11) * text.endswith(".")
            + rng.choice(["", "", "Z", "+01", "-0330", "-00:00", "+23:59"])
        )

    values = [f"{number()};{time()};{rng.choice([number, time])()}" for _ in range(30_000)]
    assert round_trip(records_of(values)).sample_count > 20_000


@pytest.mark.parametrize("spelling", ["{!r}", "{:.17g}", "{:.16e}", "{:+.3E}", "{:g}", "{:.15g}"])
def test_floats_of_any_size_give_their_exact_value(spelling):
    rng = random.Random(3)
    floats = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(4000)] + [
        10.0**n for n in range(-30, 30)
    ]
    texts = [spelling.format(value) for value in floats if 1e-250 < abs(value) < 1e250]
    assert round_trip(records_of(texts)).samples.value.tolist() == [float(text) for text in texts]


@pytest.mark.parametrize(
    "spelling", ["{:.2f}", "{:.8f}", "{:+09.2f}", "{:.17g}", "{:.18e}", "{:.6E}", "{:9.3f}"]
)
def test_a_steady_spelling_costs_next_to_nothing(spelling):
    values = np.round(30 + np.cumsum(np.random.default_rng(4).normal(0, 0.1, 4000)), 2).tolist()
    plain, spelled = (
        round_trip(records_of(map(form.format, values))).coded_bytes for form in ("{}", spelling)
    )
    assert spelled < 1.02 * plain + 60


@pytest.mark.parametrize(
    "spell",
    [
        lambda time: time.isoformat(),
        lambda time: time.astimezone(timezone(timedelta(hours=-3.5))).isoformat(" ", "milliseconds"),
        lambda time: time.strftime("%Y/%m/%d %H:%M:%S,%f%z"),
        lambda time: time.strftime("%Y-%m-%dT%H:%M:%S.%f").rstrip("0").rstrip(".") + "Z",
        lambda time: f"{time.timestamp():.3f}",
        lambda time: f"{time.timestamp() * 1e3:.0f}",
        lambda time: f"{time.timestamp() * 1e3:.0f}000",
        lambda time: f"{time.timestamp() * 1e3:.0f}000000",
    ],
)
def test_the_time_field_gives_the_event_time(spell):
    times = [datetime(2024, 2, 28, tzinfo=UTC) + n * timedelta(seconds=600.25) for n in range(2000)]
    report = round_trip(records_of([f'{{"v":1,"at":"{spell(time)}"}}' for time in times]), time_field="at")
    expected = [round(time.timestamp() * 1000) * 10**6 for time in times]
    assert report.times.tolist() == report.samples.time.tolist() == expected
    assert report.coded_bytes < 800
