"""Times that Arrow holds as bare numbers: pandas' periods, and the infinite dates of databases."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamcode.codec.dataframes.buffers import whole
from streamcode.errors import DataError

_PERIOD = "pandas.period"
_ENDS = {4: 2**31 - 1, 8: 2**63 - 1}  # by the bytes of a value


def with_plain_periods(table: Any, spelt: bool) -> Any:
    """Replace each column of periods by their starts or, if `spelt`, by text such as 2023-04."""
    for at, field in enumerate(table.schema):
        notes = field.metadata or {}
        if getattr(field.type, "extension_name", None) == _PERIOD:
            frequency, ordinals = field.type.freq, whole(table.column(at)).storage
        elif notes.get(b"ARROW:extension:name") == _PERIOD.encode():
            frequency, ordinals = json.loads(notes[b"ARROW:extension:metadata"])["freq"], table.column(at)
        else:
            continue
        try:
            import pandas as pd

            periods = pd.PeriodIndex.from_ordinals(ordinals.fill_null(-(2**63)).to_numpy(), freq=frequency)
        except (ImportError, ValueError) as error:
            raise DataError(
                f"column {field.name!r} holds pandas periods, which need pandas: {error}"
            ) from None
        plain = periods.astype(str).where(periods.notna()) if spelt else periods.start_time
        table = table.set_column(at, field.name, pa.array(plain, from_pandas=True))
    return table


def require_finite(name: str, column: Any) -> None:
    """Refuse dates and timestamps of plus or minus infinity, which would pass for a far year."""
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        ends = pc.min_max(column.cast(pa.int32() if kind.byte_width == 4 else pa.int64())).as_py()
        if max(abs(end or 0) for end in ends.values()) >= _ENDS[kind.byte_width]:
            raise DataError(f"column {name!r} holds infinite timestamps or dates, which fit only in Parquet")
