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
