"""`sc.scan`: a frames topic or an offloaded archive as a table."""

import logging
import os
from collections.abc import Sequence
from typing import Any

from streamcode.service.archive.background import Background
from streamcode.service.archive.findings import IncompleteError
from streamcode.service.archive.record_filter import RecordFilter, moment
from streamcode.service.archive.restore import Restoration
from streamcode.service.archive.table import Table
from streamcode.service.kafka.cluster import Cluster

log = logging.getLogger("streamcode")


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

    It has a row for each reading: `series`, `time` in UTC, and a typed column for each field.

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
        StreamError: If the archive has a gap, or records that cannot be decoded or placed.
    """
    names = _names(series)
    wanted = RecordFilter(names or (), moment("since", since), moment("until", until))
    cluster, table = Cluster(kafka, **security) if kafka else None, Table(_names(fields))
    if names == ():
        return table.reader()
    restoration = Restoration(cluster, os.fspath(source), table, wanted, offloaded=not kafka, tabular=True)
    try:
        Background(cluster, restoration.run).result()
    except IncompleteError as error:
        if not allow_gaps:
            raise IncompleteError(f"{error}; allow_gaps=True gives the rest") from None
        log.warning("The table is incomplete: %s.", error)
    return table.reader()


def _names(given: str | Sequence[str] | None) -> tuple[str, ...] | None:
    return None if given is None else (given,) if isinstance(given, str) else tuple(given)
