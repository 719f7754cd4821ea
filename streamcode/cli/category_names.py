"""Categories as people type them: "High", "high" and "high." are one."""

import unicodedata
from collections import Counter
from typing import TYPE_CHECKING

from streamcode.cli.options import TableOptions
from streamcode.cli.output import note

if TYPE_CHECKING:
    from streamcode.files.tables.table import Column, Table


def categories(table: "Table", name: str, options: TableOptions) -> "Column":
    """Read a column, giving each category of text its commonest spelling, unless --text names the column."""
    import numpy as np

    column = table[name]
    if column.dtype != object or name in options.text:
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
