"""Helpers for the tests of the records codec."""

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.decoder import RecordDecoder
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import RecordOptions

START = 1_767_349_200_000


def records_of(values, keys=(b"k",), step=1000):
    """Wrap values, as bytes or text, in records whose keys take turns."""
    values = [value.encode() if isinstance(value, str) else value for value in values]
    return [Record(keys[n % len(keys)], value, START + n * step, n) for n, value in enumerate(values)]


def decode_all(frames):
    decoder = RecordDecoder()
    return [record for frame in frames for record in decoder.decode(frame).batch.records()]


def round_trip(records, **options):
    """Check that records come back, and return the encoder's report."""
    report = RecordEncoder(RecordOptions(**options)).encode(Batch.of(records))
    assert decode_all(report.frames) == [record._replace(headers=tuple(record.headers)) for record in records]
    return report


def named_samples(report):
    """Return {(series name, field name): values}."""
    found = {}
    for series, field, value in zip(*report.samples[1:3], report.samples.value.tolist(), strict=True):
        described = report.describe(series)
        found.setdefault((described.name, described.fields[field]), []).append(value)
    return found


def dated_samples(report):
    """Return each sample's series, field, time in ms and value."""
    _, *columns = (column.tolist() for column in report.samples)
    return [
        (report.describe(series).name, report.describe(series).fields[field], time // 10**6, value)
        for series, field, time, value in zip(*columns, strict=True)
    ]


MESSAGES = [
    b'disk,host=gw7,path=/data free=81264640i,used=63.2,note="a b" 1767349200000000000\ncpu idle=1',
    b'{"fields":{"temp":21.5},"tags":{"room":"b2"},"rows":[{"t":1,"v":[5,6e-7]},{"t":2,"v":[]}],"x":null}',
    rb'{"topic":"p4","payload":"{\"Time\":\"2026-10-25T02:30:00.25+01:00\",\"Factor\":1.00}"}',
    b"{'EHZ', 1767349200.250, 16402, 16377, 16455}",
    b'2026-01-02 09:30:00,"a,b",NA,41.13000106811523,-0.0\r\n',
    b"02.01.2026 09:30;21,5;-3\n3/1/2026;22;4",
    b"21.37",
]


def mangled(rng, original):
    data = bytearray(original)
    for _ in range(rng.choice([0, 1, 1, 2, 5])):
        at = rng.randint(0, len(data))
        data[at : at + rng.randint(0, 2)] = rng.choices(
            b"0123456789" * 3 + b"{}[]\"'\\,:;=. -+e\n\x01\xff", k=rng.randint(0, 2)
        )
    return bytes(data[: rng.randint(0, 10 * len(data))])


def mangled_messages(rng, count):
    """Each comes twice, since an encoder that has met many shapes waits for the second."""
    return [value for _ in range(count // 2) for value in [mangled(rng, rng.choice(MESSAGES))] * 2]
