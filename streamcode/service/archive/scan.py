"""`sc.scan`: a frames topic or an offloaded archive as a table."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from streamcode.service.archive.background import Background
from streamcode.service.archive.decoding import Restored
from streamcode.service.archive.findings import Findings, IncompleteError
from streamcode.service.archive.offloaded.archive_source import ArchiveSource, Run, decode_runs
from streamcode.service.archive.record_filter import RecordFilter, Selection, moment
from streamcode.service.archive.restore import Restoration
from streamcode.service.archive.sources import Position
from streamcode.service.archive.table import Batcher, Table
from streamcode.service.kafka.cluster import Cluster

log = logging.getLogger("streamcode")

# A stream needs its schema first. So much of an archive may be decoded twice to learn that.
_MOST_TWICE = 0.1
_MOST_WAITING = 256 << 20  # or any share of it, if more bytes than these would have to wait in a file


def scan(
    source: str | os.PathLike[str],
    kafka: str | None = None,
    series: str | Sequence[str] | None = None,
    since: object = None,
    until: object = None,
    fields: str | Sequence[str] | None = None,
    *,
    allow_gaps: bool = False,
    **security: Any,
) -> Any:
    """Read an archive as a `pyarrow.RecordBatchReader`, which DuckDB, polars and pandas take directly.

    It has a row for each reading: `series`, `time` in UTC, and a typed column for each field. An archive is
    mostly decoded as it is read, since its index gives the schema. A topic is decoded first.

    Args:
        source: A frames topic, or the folder or URL that `streamcode offload` wrote.
        kafka: For a topic: the brokers, as HOST:PORT with commas between.
        series: Only this series, or these. `*` matches anything.
        since: Only event times from this one on: ISO 8601, an epoch or a datetime, in UTC by default.
        until: Only event times before this one.
        fields: Only these fields, beside the series and the time.
        allow_gaps: Only log that the table is incomplete.
        security: `tls`, `ca_file`, `cert_file`, `key_file`, `sasl`, `username`, `password`, `oauth_url`,
            `oauth_scope`, `oauth_extensions` and `aws_region`.

    Raises:
        StreamError: If the archive has a gap, or records that cannot be decoded or placed. The reader
            raises it if that shows only later.
    """
    names = _names(series)
    wanted = RecordFilter(names or (), moment("since", since), moment("until", until))
    location, cluster = os.fspath(source), Cluster(kafka, **security) if kafka else None
    if names == ():
        return Table(_names(fields)).reader()
    if not cluster:
        return _scan_archive(location, wanted, _names(fields), allow_gaps)
    table = Table(_names(fields))
    with _gaps(allow_gaps):
        Background(cluster, Restoration(cluster, location, table, wanted, tabular=True).run).result()
    return table.reader()


def _scan_archive(
    location: str, wanted: RecordFilter, fields: Sequence[str] | None, allow_gaps: bool, may_wait: bool = True
) -> Any:
    source, selection = (
        ArchiveSource.open(location, asyncio.Event()),
        Selection(wanted, Findings(location), True),
    )
    partitions = [source.runs(number, selection, Position()) for number in range(source.manifest.partitions)]
    runs = [run for each in partitions for run in each]
    indexed = [known for each in partitions for known in _are_indexed(each, wanted)]

    def require_whole(ended: bool = False) -> None:
        if ended or (not allow_gaps and selection.findings.problems()):
            with _gaps(allow_gaps):
                selection.findings.conclude()

    def parts() -> Iterator[Restored]:
        for delivery in decode_runs(runs, selection, Position()):
            require_whole()
            yield from delivery.parts
        require_whole(ended=True)

    require_whole()
    records = [sum(each.records for each in run.segments) for run in runs]
    unindexed = sum(count for count, known in zip(records, indexed, strict=True) if not known)
    if may_wait and unindexed >= _MOST_TWICE * sum(records):
        table = Table(fields)
        for part in parts():
            table(part)
            if table.bytes > _MOST_WAITING:
                table.discard()
                return _scan_archive(location, wanted, fields, allow_gaps, may_wait=False)
        return table.reader()

    batcher = Batcher(fields)
    for run, known in zip(runs, indexed, strict=True):
        listed = (column for each in run.segments for column in each.columns or ())
        batcher.expect(listed if known else _decoded_columns(run, wanted))

    def batches() -> Iterator[Any]:
        for part in parts():
            yield from batcher.add(part)
        yield from batcher.flush()

    return batcher.reader(batches())


def _are_indexed(runs: Sequence[Run], wanted: RecordFilter) -> list[bool]:
    """For each of a partition's `runs`, whether the index gives the columns of its wanted records."""
    if runs and (names := runs[0].files.index.series) and all(map(wanted.matches, names)):
        wanted = replace(wanted, series=())
    return [
        all(each.columns is not None and wanted.takes_all(each.times) for each in run.segments)
        for run in runs
    ]


def _decoded_columns(run: Run, wanted: RecordFilter) -> Iterable[tuple[str, int]]:
    batcher = Batcher()
    for delivery in run.deliveries(Selection(wanted, Findings("", quiet=True)), Position()):
        for part in delivery.parts:
            deque(batcher.add(part), 0)
    return batcher.columns()


@contextmanager
def _gaps(allowed: bool) -> Iterator[None]:
    try:
        yield
    except IncompleteError as error:
        if not allowed:
            raise IncompleteError(f"{error}; allow_gaps=True gives the rest") from None
        log.warning("The table is incomplete: %s.", error)


def _names(given: str | Sequence[str] | None) -> tuple[str, ...] | None:
    return None if given is None else (given,) if isinstance(given, str) else tuple(given)
