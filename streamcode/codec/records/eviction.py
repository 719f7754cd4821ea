"""Eviction of the least recently used sources. Both directions run it, so it is part of the format.

What is kept moves to a new state and is renumbered in its old order. The old state stays as it was, for the
reports that describe it. Channels stay where they are in the pool, and those of dropped models are used
again.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.batch import Integers
from streamcode.codec.records.coder_state import (
    BLOCK,
    FIELD_CHANCES,
    FIELD_COUNTS,
    HASHED_AT,
    HEAD,
    NO_SOURCE,
)
from streamcode.codec.records.fields.scopes import LABELS
from streamcode.codec.records.limits import MAX_FIELDS, MAX_SLOTS
from streamcode.codec.records.tables import add_all
from streamcode.codec.records.tokens import TEXT
from streamcode.kernels.structs import Pool

Mask = NDArray[np.bool_]


def keep_recent(
    olds: NDArray[np.void], news: NDArray[np.void], pool: Pool, idle: int, fields: int
) -> Integers:
    """Fill an empty state with all of an old one but its idle sources.

    Args:
        olds: The old `CoderState`, as an array of one.
        news: The empty one.
        pool: The memory of their channels.
        idle: A source is dropped if it was in none of the last so many records.
        fields: How many fields there are.

    Returns:
        For each old source, 1 more than its new number, or 0 if it was dropped.
    """
    old, new = olds[0], news[0]
    _copy_shared(old, new, fields)
    kept = _recent_sources(old, idle)
    numbers = _numbers(kept)[1:]

    def move(table: str, index: str, keys: Integers, chosen: Mask) -> Any:
        add_all(news[index], keys[chosen])
        new[table][: chosen.sum()] = old[table][: len(chosen)][chosen]
        return new[table][: chosen.sum()]

    def by_source(table: str, index: str, factor: int) -> tuple[Any, Mask]:
        source, rest = np.divmod(_keys(old[index]), factor)
        return move(table, index, (numbers[source] - 1) * factor + rest, kept[source]), kept[source]

    by_source("branches", "branch_index", MAX_SLOTS)
    models, chosen = by_source("models", "model_index", MAX_FIELDS)
    models["next"], models["series"] = np.maximum(_numbers(chosen)[1:][models["next"]] - 1, 0), 0

    parents, labels = np.divmod(_keys(old["child_index"]), LABELS)
    parents = np.where(parents == NO_SOURCE, NO_SOURCE, numbers.take(parents, mode="clip") - 1)
    children = move(
        "children", "child_index", parents * LABELS + labels, kept[old["children"][: len(labels)]]
    )
    children[:] = numbers[children] - 1

    keys = _keys(old["column_index"])
    series = old["columns"]["series"][: len(keys)]
    columns = move("columns", "column_index", keys - series + numbers[series] - 1, kept[series])
    column_numbers = _numbers(kept[series])
    columns["source"], columns["series"] = numbers[columns["source"]] - 1, numbers[columns["series"]] - 1
    columns["previous"] = column_numbers[columns["previous"]]

    tags = old["tags"][1 : old["tag_count"] + 1]
    tag_numbers, tags = _numbers(kept[tags["source"]]), tags[kept[tags["source"]]]
    tags["source"], tags["previous"] = numbers[tags["source"]] - 1, tag_numbers[tags["previous"]]
    texts = tags["kind"] == TEXT
    shared = new["fields"]["shared"]["text"][:fields]
    string_numbers = _keep_strings(old, new, np.concatenate((models["text"], shared, tags["number"][texts])))
    models["text"], shared[:] = string_numbers[models["text"]], string_numbers[shared]
    tags["number"][texts] = string_numbers[tags["number"][texts]]
    new["tags"][1 : len(tags) + 1], new["tag_count"] = tags, len(tags)

    sources = old["sources"][: len(kept)][kept]
    sources["tag"], sources["column"] = tag_numbers[sources["tag"]], column_numbers[sources["column"]]
    sources["parent"] = np.where(
        sources["parent"] > len(kept), NO_SOURCE + 1, _numbers(kept).take(sources["parent"], mode="clip")
    )
    sources["successor"], sources["model"] = np.maximum(numbers[sources["successor"]] - 1, 0), 0
    new["sources"][: len(sources)], new["sources"][NO_SOURCE] = sources, old["sources"][NO_SOURCE]
    new["source_count"], new["series_count"] = len(sources), np.count_nonzero(~sources["is_minor"])
    new["source"], new["evicted_at"] = max(numbers[old["source"]] - 1, 0), old["record"]
    _free_channels(
        old, new, pool, np.concatenate((models["channel"], new["fields"]["shared"]["channel"][:fields]))
    )
    return numbers


def _keys(index: Any) -> Integers:
    return np.array(index["entries"]["key"][: index["count"]])


def _numbers(kept: Mask) -> Integers:
    """Map 1 more than each old number to 1 more than its new one. What is dropped, and 0, map to 0."""
    return np.concatenate(([0], kept.cumsum() * kept))


def _recent_sources(old: Any, idle: int) -> Mask:
    """Choose the sources to keep: those in use, and those whose tags name their fields."""
    sources, columns = old["sources"][: old["source_count"]], old["columns"][: old["column_index"]["count"]]
    kept: Mask = sources["used"] > old["record"] - idle
    needed = columns["source"][kept[columns["series"]]]
    while len(needed):
        kept[needed] = True
        parents = np.unique(sources["parent"][needed])
        needed = parents[(parents > 0) & (parents <= len(kept))] - 1
        needed = np.concatenate((needed, columns["source"][kept[columns["series"]]]))
        needed = needed[~kept[needed]]
    return kept


def _copy_shared(old: Any, new: Any, fields: int) -> None:
    """Copy what belongs to no source, without touching the pages that were never used."""
    for name in old.dtype.names:
        if old.dtype[name].isbuiltin:
            new[name] = old[name]
    used = {"fields": fields, "fixed": old["fixed_used"], "templates": old["template_count"], "plans": None}
    used |= {"slots": old["slot_count"], "successors": old["slot_count"], "labels": old["label_count"] + 1}
    used |= {"patterns": old["pattern_count"] + 1, "counts": fields * FIELD_COUNTS, "blocks": None}
    for name, count in used.items():
        new[name][:count] = old[name][:count]
    head = slice(HEAD * FIELD_CHANCES, (HEAD + 1) * FIELD_CHANCES)
    hashed = slice(HASHED_AT, HASHED_AT + old["blocks_used"] * BLOCK)
    for part in (slice(fields * FIELD_CHANCES), head, hashed):
        new["chances"][part] = old["chances"][part]


def _keep_strings(old: Any, new: Any, used: Integers) -> Integers:
    kept = np.zeros(old["string_count"] + 1, bool)
    kept[used] = True
    kept, bounds = kept[1:], old["strings"]["bounds"][: len(kept)]
    lengths, strings = np.diff(bounds), new["strings"]
    text = old["strings"]["text"][: bounds[-1]][np.repeat(kept, lengths)]
    strings["text"][: len(text)], strings["bounds"][1 : kept.sum() + 1] = text, lengths[kept].cumsum()
    strings["count"] = new["string_count"] = kept.sum()
    return _numbers(kept)


def _free_channels(old: Any, new: Any, pool: Pool, used: Integers) -> None:
    channels = old["channels"][: old["channels_made"]]
    kept, starts = np.isin(channels["at"], used), np.append(np.sort(channels["at"]), old["pool_used"] + 8)
    dropped = channels["at"][: old["channel_count"]][~kept[: old["channel_count"]]]
    for start, end in zip(
        dropped.tolist(), starts[np.searchsorted(starts, dropped) + 1].tolist(), strict=True
    ):
        pool[start:end] = 0
    new["channels"][: len(channels)] = np.concatenate((channels[kept], channels[~kept]))
    new["channel_count"] = kept.sum()
