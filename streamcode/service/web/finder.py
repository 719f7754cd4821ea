"""Searches the table of series for the page."""

import numpy as np

from streamcode.service.metrics import Monitor
from streamcode.service.metrics.series import CODED_BYTES, Entry, Integers, largest
from streamcode.service.web.views import View

TABLE_ROWS = 50
ROW_FIELDS = 12


class Finder:
    """The page repeats its search, so only new rows are read each time."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._table = monitor, monitor.series
        self._words: list[str] = []
        self._revision = -1
        self._found = np.empty(0, np.int64)
        self._searched = -1  # the last key read

    def find(self, search: str) -> View:
        """The largest series that have every word of `search` in their topic, name or fields."""
        self._table.catch_up()
        rows, words = self._table.rows, search.casefold().split()
        places = self._search(words) if words else np.arange(len(rows))
        shown = places[largest(rows["sums"][places, CODED_BYTES], TABLE_ROWS)].tolist()
        return {
            "series": [self._row(each, words) for each in shown],
            "matches": len(places),
            "total": len(rows),
        }

    def _search(self, words: list[str]) -> Integers:
        keys = self._table.rows["key"]
        if (words, self._table.revision) != (self._words, self._revision):
            self._words, self._revision = words, self._table.revision
            self._found, self._searched = self._found[:0], -1
        start = int(np.searchsorted(keys, self._searched, "right"))
        if start < len(keys):
            matching = list(map(self._matches, self._table.entries[start:]))
            self._found, self._searched = np.append(self._found, keys[start:][matching]), int(keys[-1])
        places = np.flatnonzero(np.isin(keys, self._found))
        self._found = keys[places]
        return places

    def _matches(self, entry: Entry) -> bool:
        text = " ".join((self._monitor.topic_of(entry.partition), entry.name, *entry.fields)).casefold()
        return all(word in text for word in self._words)

    def _row(self, place: int, words: list[str]) -> View:
        entry, row = self._table.entries[place], self._table.rows[place]
        samples, raw_bytes, coded_bytes = row["sums"].tolist()
        topic, partition = self._monitor.origin(entry.partition)
        return {
            "key": int(row["key"]),
            "topic": topic,
            "partition": partition,
            "name": entry.name,
            "fields": [f"channel {each}" if entry.pcm else each for each in entry.fields[:ROW_FIELDS]],
            "match": _field_meant(entry, words, f"{topic} {entry.name}".casefold()),
            "pcm": bool(entry.pcm),
            "samples": samples,
            "bits_per_value": 8 * coded_bytes / samples if samples else None,
            "ratio": raw_bytes / coded_bytes if coded_bytes else None,
        }


def _field_meant(entry: Entry, words: list[str], name: str) -> str | None:
    """The field that best fits the words. One that is in the series' `name` counts only if it is a field."""

    def fit(field: str) -> tuple[int, int]:
        folded = field.casefold()
        return sum(word == folded or (word in folded and word not in name) for word in words), -len(field)

    best = max(entry.fields, key=fit, default=None) if words else None
    return best if best is not None and fit(best)[0] else None
