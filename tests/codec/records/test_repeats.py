"""What repeats an earlier number, or differs from an earlier text only in its digits, costs what is new."""

import json
import random
import uuid

import pytest

from streamcode.codec.records.batch import Record
from tests.codec.records.kit import START, records_of, round_trip

COUNT = 2000


def bits(records):
    return 8 * round_trip(list(records)).coded_bytes / COUNT


def placed(where, texts):
    for n, text in enumerate(map(str.encode, texts)):
        value = b'{"id":"%s","v":1}' % (text if "value" in where else b"")
        yield Record(text if "key" in where else None, value, START, n, [("id", text)] * ("header" in where))


@pytest.mark.parametrize("where", ["key", "value", "header", "key, value and header"])
@pytest.mark.parametrize(
    ("make", "entropy"),
    [
        (lambda rng, n: str(uuid.UUID(int=rng.getrandbits(128), version=4)), 122),
        (lambda rng, n: f"00-{rng.getrandbits(128):032X}-{rng.getrandbits(64):016X}-01", 192),
        (lambda rng, n: f"order-{n + 995}/{n:06}", 0),
        (lambda rng, n: str(START + 10 * n), 0),
    ],
)
def test_an_id_costs_its_random_bits(where, make, entropy):
    rng = random.Random(1)
    assert bits(placed(where, (make(rng, n) for n in range(COUNT)))) < entropy + 2


def test_texts_that_nearly_fit_a_pattern_come_back():
    rng = random.Random(1)
    runs = ["0", "007", "99", "100", "9" * 18, "9" * 19, "face", "FACE", "Fa1e", "a1", "0a", "1" * 600, ""]
    round_trip(list(placed("key, header", (f"x{rng.choice(runs)}-{rng.choice(runs)}" for _ in range(COUNT)))))
    round_trip(list(placed("key", ("-".join(rng.choices("0123", k=90)) for _ in range(50)))))


def test_what_a_row_was_before_costs_almost_nothing():
    rng, rows, changes = random.Random(1), {}, []
    for n in range(COUNT):
        before, rows[n % 7] = rows.get(n % 7), {"a": round(rng.gauss(50, 9), 2), "b": rng.randrange(1000)}
        changes.append({"before": before, "after": rows[n % 7], "b2": rows[n % 7]["b"] + 2})
    keys = [b"%d" % n for n in range(7)]
    whole = bits(records_of(map(json.dumps, changes), keys))
    assert whole < bits(records_of((json.dumps(each["after"]) for each in changes), keys)) + 2


@pytest.mark.parametrize("level", [lambda p, q: [f"{p:.2f}", str(q)], lambda p, q: {"price": p, "size": q}])
def test_the_unchanged_levels_of_a_book_cost_almost_nothing(level):
    rng, best, books = random.Random(1), 500, []
    prices = sorted(rng.sample(range(10_000, 13_000), 1000), reverse=True)
    sizes = [rng.randrange(1, 4096) for _ in prices]
    for _ in range(COUNT):
        best += rng.choice([-1, 0, 0, 1])
        sizes[best + rng.randrange(20)] = rng.randrange(1, 4096)
        books.append({"bids": [level(prices[n] / 100, sizes[n]) for n in range(best, best + 20)]})
    assert bits(records_of(map(json.dumps, books))) < 35  # a size takes 12, its place 6, and the move 1.5


def test_the_schema_of_kafka_connect_is_no_data():
    schema = {"type": "struct", "version": 1, "doc": 'a } and a "', "fields": [{"field": "v"}]}
    values = [json.dumps({"schema": schema, "payload": {"v": n}}, separators=(",", ":")) for n in range(3)]
    report = round_trip(records_of(values))
    assert report.describe(report.series[0]).fields == ("payload.v",)
