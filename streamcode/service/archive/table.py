"""Gathers readings into one table of any length, in bounded memory.

Fields come and go, and an Arrow stream or a Parquet file has one schema. So batches wait, in a temporary file
once they are many, until the last has shown its fields. Each frame is thus decoded only once.
"""

import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from streamcode.errors import OptionError, describe_unknown
from streamcode.service.archive.columns import MAX_VALUES, TIME, Sort, chosen_readings, wide_tables, widen
from streamcode.service.archive.decoding import Restored
from streamcode.service.archive.readings import Readings

_HELD_ENTRIES = 1 << 18
_HELD_FRAMES = 1024
_HELD_BYTES = 32 << 20
_COLUMN_BYTES = 1024  # beside its buffers


class Table:
    """Takes restored records, and then gives a row for each reading, with these `fields` or all."""

    def __init__(self, fields: Sequence[str] | None = None) -> None:
        self._fields = None if fields is None else [name for name in fields if name not in ("series", "time")]
        self._seen: dict[str, None] = {}
        self._sorts: dict[str, Sort] = {}
        self._held: list[Readings] = []
        self._entries = 0
        self._kept: deque[Any] = deque()  # the first batches; the rest are in the file
        self._bytes = 0
        self._file = tempfile.SpooledTemporaryFile(1)  # noqa: SIM115 (it is made at the first write)
        self._sizes: list[int] = []

    def __call__(self, part: Restored) -> None:
        self._held.append(readings := chosen_readings(part))
        self._entries += len(readings) + len(readings.entries.kind) + len(readings.entries.texts.data) // 32
        if self._entries >= _HELD_ENTRIES or len(self._held) >= _HELD_FRAMES:
            self._put_aside()

    def reader(self) -> Any:
        """Return a `pyarrow.RecordBatchReader` over all that was taken."""
        self._put_aside()
        known = self._seen | self._sorts
        for name in self._fields or ():
            if self._bytes and name not in known:
                raise OptionError(describe_unknown(name, list(known)))
        names = self._sorts if self._fields is None else self._fields
        sorts = {name: self._sorts.get(name, Sort(0)) for name in names}
        fields = [(name, sort.type) for name, sort in sorts.items()]
        schema = pa.schema([("series", pa.large_string()), ("time", TIME), *fields])
        return pa.RecordBatchReader.from_batches(schema, self._batches(schema, sorts))

    def _put_aside(self) -> None:
        if not self._held:
            return
        readings, self._held, self._entries = Readings.join(self._held), [], 0
        self._seen |= dict.fromkeys(readings.entries.names)
        for batch, sorts in wide_tables(readings, self._fields):
            for name, sort in sorts.items():
                self._sorts[name] = self._sorts.get(name, sort) | sort
            self._bytes += batch.get_total_buffer_size() + _COLUMN_BYTES * batch.num_columns
            if self._bytes <= _HELD_BYTES:
                self._kept.append(batch)
                continue
            start = self._file.tell()
            with pa.ipc.new_stream(pa.PythonFile(self._file, "w"), batch.schema) as writer:
                writer.write_batch(batch)
            self._sizes.append(self._file.tell() - start)

    def _stored(self) -> Iterator[Any]:
        with self._file as file:
            while self._kept:
                yield self._kept.popleft()
            file.seek(0)
            for size in self._sizes:
                yield pa.ipc.open_stream(file.read(size)).read_next_batch()

    def _batches(self, schema: Any, sorts: dict[str, Sort]) -> Iterator[Any]:
        step = max(1, MAX_VALUES // len(schema))
        for whole in self._stored():
            for start in range(0, len(whole), step):
                batch, present = whole.slice(start, step), set(whole.schema.names)
                columns = [
                    widen(batch[name], sort) if name in present else pa.nulls(len(batch), sort.type)
                    for name, sort in sorts.items()
                ]
                yield pa.RecordBatch.from_arrays([batch["series"], batch["time"], *columns], schema=schema)
