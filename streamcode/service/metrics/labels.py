"""Per-series counters with a bounded number of labels."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from prometheus_client import Metric

from streamcode.service.metrics.families import counter
from streamcode.service.metrics.series import CODED_BYTES, SeriesTable, largest, readable

MAX_LABELS = 20
LABEL_CHARACTERS = 80
OTHER = "other"
_INCUMBENCY = 2.0  # each change of label starts a new series in Prometheus, so changes must be rare
_FAMILIES = {
    "samples": "Values committed",
    "input_bytes": "Bytes of keys, values and headers",
    "coded_bytes": "Bytes inside the frames",
}


class SeriesLabels:
    """Names the largest series. A label counts from the scrape before it was given, so none ever falls."""

    def __init__(self, table: SeriesTable) -> None:
        self._table = table
        self._counters: dict[str, NDArray[np.float64]] = {OTHER: np.zeros(3)}
        self._members = np.empty(0, np.int64)
        self._scraped = np.zeros(3)

    def collect(self) -> Iterator[Metric]:
        self._advance()
        for column, (name, meaning) in enumerate(_FAMILIES.items()):
            meaning += f', for the {MAX_LABELS} largest series; the rest are summed as "{OTHER}".'
            values = {label: round(sums[column]) for label, sums in self._counters.items()}
            yield counter(f"series_{name}", meaning, values, "series")

    def _advance(self) -> None:
        self._table.catch_up()
        table, rows = self._table, self._table.rows
        sizes = rows["sums"][:, CODED_BYTES] * np.where(np.isin(rows["key"], self._members), _INCUMBENCY, 1)
        members = largest(sizes, MAX_LABELS)
        counters, rest = {OTHER: self._counters[OTHER]}, table.total - self._scraped
        for place in members:
            label = readable(table.entries[place].name)[:LABEL_CHARACTERS] or "(no key)"
            added = rows["sums"][place] - rows["scraped"][place]
            counters[label] = counters.get(label, self._counters.get(label, 0)) + added
            rest = rest - added
        counters[OTHER] = counters[OTHER] + np.maximum(rest, 0)
        self._counters, self._members, self._scraped = counters, rows["key"][members], table.total.copy()
        rows["scraped"] = rows["sums"]
