"""Random nested records, whose samples must come under the series and time of the scopes around them."""

import itertools
import random

import pytest

import streamcode as sc
from streamcode.codec.records.options import RecordOptions
from tests.support.archive import records_of, tabulate

TAGS, SAMPLES = ("site", "dev", "ch"), ("x", "r.y", "r.r.z")
OPTIONS = RecordOptions(series_fields=TAGS, time_field="ts")


def nested(seed):
    """Return records of three levels, and for each sample its series and, if a scope has one, its time."""
    chance, numbers, truth = random.Random(seed), itertools.count(), {}

    def scope(level, tags, time):
        fields = {TAGS[level]: chance.choice("ab")} if chance.random() < 0.6 else {}
        tags = [*tags, fields.get(TAGS[level], "")]
        if level == seed % 3 and chance.random() < 0.8:
            fields["ts"] = time = 1_790_000_000 + chance.randrange(5)
        if chance.random() < 0.6:
            fields[SAMPLES[level][-1]] = number = next(numbers) + 0.5
            truth[number] = ",".join(tags).rstrip(","), time
        if level < 2 and chance.random() < 0.8:
            fields["r"] = [scope(level + 1, tags, time) for _ in range(chance.randrange(4))]
        return dict(chance.sample(list(fields.items()), len(fields)))

    return [scope(0, [], None) for _ in range(90)], truth


def check(found, truth):
    assert {number for number, _, _ in found} == set(truth)
    for number, series, nanoseconds in found:
        name, time = truth[number]
        assert series == name
        assert time in (None, nanoseconds // 10**9)


@pytest.mark.parametrize("seed", range(6))
def test_a_table_has_each_sample_under_its_own_series_and_time(seed):
    records, truth = nested(seed)
    table = tabulate(records, options=OPTIONS)
    places = list(zip(table["series"].to_pylist(), table["time"].cast("int64").to_pylist(), strict=True))
    found = [
        (number, *place)
        for name in SAMPLES
        for entry, place in zip(table[name].to_pylist(), places, strict=True)
        for number in (entry if isinstance(entry, list) else [entry])
        if number is not None
    ]
    check(found, truth)


@pytest.mark.parametrize("seed", range(3))
def test_so_has_the_report_that_live_forecasts_read(seed):
    records, truth = nested(seed)
    report = sc.RecordEncoder(OPTIONS).encode(sc.Batch.of(records_of(records)))
    samples = report.samples
    names = [report.describe(series).name for series in samples.series.tolist()]
    check(list(zip(samples.value.tolist(), names, samples.time.tolist(), strict=True)), truth)
