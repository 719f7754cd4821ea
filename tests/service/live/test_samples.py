import numpy as np

from streamcode.codec.records.batch import Batch, Record
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.codec.records.options import RecordOptions
from streamcode.service.live.samples import Samples


def test_a_field_is_one_series_whatever_templates_it_comes_in():
    records = [
        Record(b"a", b'{"t":1767225600,"x":1.5}', 10, 0),
        Record(b"\xff", b'{"t":1767225600,"x":7}', 11, 1),
        Record(b"a", b'{"t":1767225601,"y":4,"x":2.5}', 12, 2),
        Record(b"a", b"Offline", 13, 3),
        Record(b"mic", bytes(64), 14, 4, [("streamcode-pcm", b"int16,1")]),
    ]
    samples = Samples.of_report(RecordEncoder(RecordOptions(time_field="t")).encode(Batch.of(records)))
    cuts = np.cumsum(samples.counts)[:-1]
    values = {
        name: part.tolist() for name, part in zip(samples.names, np.split(samples.values, cuts), strict=True)
    }
    assert values == {("a", "x"): [1.5, 2.5], ("\\xff", "x"): [7], ("a", "y"): [4]}
    assert samples.names == sorted(values)
    assert samples.times[1:3].tolist() == [1767225600 * 10**9, 1767225601 * 10**9]
    assert samples.recorded[1:3].tolist() == [10, 12]
