"""Gathers readings into one table of any length, in bounded memory.

Fields come and go, and an Arrow stream or a Parquet file has one schema. Unless the fields are known in
advance, batches wait until the last has shown its own: in a temporary file, once they are many.
"""

import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from streamcode.errors import DamagedError, OptionError, describe_unknown
from streamcode.service.archive.columns import MAX_VALUES, TIME, Sort, chosen_readings, wide_tables, widen
from streamcode.service.archive.decoding import Restored
from streamcode.service.archive.readings import Readings

_HELD_ENTRIES = 1 << 18
_HELD_FRAMES = 1024
_HELD_BYTES = 32 << 20
_COLUMN_BYTES = 1024  # beside its buffers


class Batcher:
    """Makes restored records into record batches with these `fields` or all, and notes their `sorts`."""

    def __init__(self, fields: Sequence[str] | None = None) -> None:
        self._fields = None if fields is None else [name for name in fields if name not in ("series", "time")]
        self.sorts: dict[str, Sort] = {}
        self._seen: dict[str, None] = {}
        self._held: list[Readings] = []
        self._entries = 0

    def add(self, part: Restored) -> Iterator[Any]:
        """Take a `part`, and yield batches if enough readings have come."""
        self._held.append(readings := chosen_readings(part))
        self._entries += len(readings) + len(readings.entries.kind) + len(readings.entries.texts.data) // 32
        return self.flush() if self._entries >= _HELD_ENTRIES or len(self._held) >= _HELD_FRAMES else iter(())

    def flush(self) -> Iterator[Any]:
        if not self._held:
            return
        readings, self._held, self._entries = Readings.join(self._held), [], 0
        self._seen |= dict.fromkeys(readings.entries.names)
        for batch, sorts in wide_tables(readings, self._fields):
            self.expect(sorts.items())
            yield batch

    def expect(self, columns: Iterable[tuple[str, int]]) -> None:
        """Note that some readings have these `columns`, each a name and its sorts."""
        for name, sort in columns:
            self.sorts[name] = Sort(self.sorts.get(name, 0) | sort)

    def columns(self) -> tuple[tuple[str, int], ...]:
        """What `expect` would take for all the records so far. Their batches are dropped."""
        deque(self.flush(), 0)
        return tuple((name, int(sort)) for name, sort in self.sorts.items())

    def reader(self, batches: Iterable[Any]) -> Any:
        """Return a `pyarrow.RecordBatchReader` that brings `batches` to the schema of the sorts so far."""
        known = self._seen | self.sorts
        for name in self._fields or ():
            if known and name not in known:
                raise OptionError(describe_unknown(name, list(known)))
        sorts = self._chosen_sorts()
        fields = [(name, sort.type) for name, sort in sorts.items()]
        schema = pa.schema([("series", pa.large_string()), ("time", TIME), *fields])
        return pa.RecordBatchReader.from_batches(schema, self._widened(batches, schema, sorts))

    def _chosen_sorts(self) -> dict[str, Sort]:
        names = self.sorts if self._fields is None else self._fields
        return {name: self.sorts.get(name, Sort(0)) for name in names}

    def _widened(self, batches: Iterable[Any], schema: Any, sorts: dict[str, Sort]) -> Iterator[Any]:
        step = max(1, MAX_VALUES // len(schema))
        for whole in batches:
            for name, sort in self._chosen_sorts().items():
                if sort != sorts.get(name) and (name not in sorts or sort.type != sorts[name].type):
                    raise DamagedError(f"the field {name!r} does not hold what the archive's index says")
            for start in range(0, len(whole), step):
                batch, present = whole.slice(start, step), set(whole.schema.names)
                columns = [
                    widen(batch[name], sort) if name in present else pa.nulls(len(batch), sort.type)
                    for name, sort in sorts.items()
                ]
                yield pa.RecordBatch.from_arrays([batch["series"], batch["time"], *columns], schema=schema)


class Table:
    """Takes restored records, and then gives a row for each reading, with these `fields` or all."""

    def __init__(self, fields: Sequence[str] | None = None) -> None:
        self._batcher = Batcher(fields)
        self._kept: deque[Any] = deque()  # the first batches; the rest are in the file
        self.bytes = 0  # of all batches
        self._file = tempfile.SpooledTemporaryFile(1)  # noqa: SIM115 (it is made at the first write)
        self._sizes: list[int] = []

    def __call__(self, part: Restored) -> None:
        self._put_aside(self._batcher.add(part))

    def reader(self) -> Any:
        """Return a `pyarrow.RecordBatchReader` over all that was taken."""
        self._put_aside(self._batcher.flush())
        return self._batcher.reader(self._stored())

    def discard(self) -> None:
        """Give back the memory and the file, in place of calling `reader`."""
        self._kept.clear()
        self._file.close()

    def _put_aside(self, batches: Iterator[Any]) -> None:
        for batch in batches:
            self.bytes += batch.get_total_buffer_size() + _COLUMN_BYTES * batch.num_columns
            if self.bytes <= _HELD_BYTES:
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
