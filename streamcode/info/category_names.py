"""Categories as people type them: "High", "high" and "high." are one."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping

import numpy as np

from streamcode.info.tables import Array


def joined_spellings(
    columns: Mapping[str, Array], name: str, exact: Collection[str], note: Callable[[str], None]
) -> Array:
    """The column of this `name`, with each category in its commonest spelling unless the column is `exact`.

    Spellings are compared in Unicode's NFKC form, without case. `note` is told of the first that changes.
    """
    column = columns[name]
    if column.dtype != object or name in exact:
        return column
    usual: dict[str, str] = {}
    respelled = {}
    for text, _ in Counter(column.tolist()).most_common():
        if isinstance(text, str):
            key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".") or text
            if usual.setdefault(key, text) != text:
                respelled[text] = usual[key]
    if not respelled:
        return column
    rare, common = next(iter(respelled.items()))
    note(f"In column {name!r}, {rare!r} counts as {common!r}; --text {name!r} keeps such spellings apart.")
    return np.array([respelled.get(text, text) for text in column], object)
