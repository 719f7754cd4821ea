"""Files as records."""

import pytest

from streamcode.errors import DataError
from streamcode.service.publish.file_records import FileRecords


@pytest.mark.parametrize(
    "epoch", ["1792915200.25", "1792915200250", "1792915200250000", "1792915200250000001"]
)
def test_a_time_column_may_hold_epochs_in_any_unit(epoch, tmp_path):
    (tmp_path / "t.csv").write_text(f"ts,flow\n{epoch},1\n")
    ((record,),) = FileRecords(str(tmp_path / "t.csv"), time_column="ts").blocks()
    assert record.timestamp == 1792915200250


@pytest.mark.parametrize("text", ["", "2026", "-5"])
def test_a_time_column_with_another_number_or_a_gap_names_the_row(text, tmp_path):
    (tmp_path / "t.csv").write_text(f"ts,flow\n1792915200,1\n{text},2\n")
    with pytest.raises(DataError, match="row 2 of column 'ts'"):
        list(FileRecords(str(tmp_path / "t.csv"), time_column="ts").blocks())


def test_codes_and_long_numbers_are_sent_as_they_stand(tmp_path):
    (tmp_path / "t.csv").write_text("zip,land,ts,flow,cost,\n00501,NA,1727000000.123456789,1.50,$3,\n")
    ((record,),) = FileRecords(str(tmp_path / "t.csv"), key_column="zip", time_column="ts").blocks()
    assert record.value == b'{"zip":"00501","land":"NA","ts":"1727000000.123456789","flow":1.5,"cost":3}'
    assert (record.key, record.timestamp) == (b"00501", 1727000000123)
