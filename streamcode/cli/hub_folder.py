"""Reads a hubverse hub for `score`: `model-output/MODEL/ROUND-MODEL.csv`, and `target-data` beside it."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import DataError
from streamcode.files.readers import Table, TableOptions, read_table
from streamcode.scoring.tables.frames import labels

_SUFFIXES = (".csv", ".parquet", ".gz")
_ROWS = re.compile(r"\brows? (\d++)(?: and (\d++))?+(?! of the outcomes)")
_NOT_SUBMISSIONS = (".md", ".txt", ".yml", ".yaml", ".json")


def submissions(folder: Path) -> list[Path]:
    """The files of a hub, or of its model-output `folder`."""
    found = [
        path
        for path in sorted(_model_output(folder).glob("[!.]*/[!.]*"))
        if path.suffix not in _NOT_SUBMISSIONS
    ]
    if not found:
        raise DataError(f"{folder} is no hub: it has no files such as MODEL/2026-01-03-MODEL.csv")
    return found


def target_data(folder: Path) -> str | None:
    """The file of a hub's outcomes, if it has one in the usual place."""
    home = _model_output(folder).resolve().parent / "target-data"
    found = (home / f"{name}{suffix}" for name in ("time-series", "oracle-output") for suffix in _SUFFIXES)
    return next((str(path) for path in found if path.is_file()), None)


def read_hub(paths: list[Path], options: TableOptions) -> tuple[Table, list[int]]:
    """The submissions at `paths` as one table, whose `model_id` is the folder's name, and their lengths."""
    parts: dict[str, list[NDArray[Any]]] = {}
    for path in paths:
        table = read_table(path, options)
        table["model_id"] = np.repeat(np.array([path.parent.name], object), table.rows)
        if parts and parts.keys() != set(table):
            odd = ", ".join(sorted(parts.keys() ^ set(table)))
            raise DataError(f"{path} and {paths[0]} differ in these columns: {odd}")
        try:
            for name in table:
                parts.setdefault(name, []).append(table[name])
        except DataError as error:
            raise DataError(f"{path}: {error}") from None
    lengths = list(map(len, parts["model_id"]))
    return Table((name, _joined(parts.pop(name))) for name in list(parts)), lengths


def locate_rows(message: str, paths: list[Path], lengths: list[int]) -> str:
    """Respell a `message` about rows of the joined table, so that it names each one's file and row there."""
    starts = np.cumsum([0, *lengths[:-1]])

    def place(row: str) -> str:
        at = int(np.searchsorted(starts, int(row))) - 1
        return f"row {int(row) - starts[at]} of {paths[at]}"

    return _ROWS.sub(lambda found: " and ".join(map(place, filter(None, found.groups()))), message)


def _model_output(folder: Path) -> Path:
    return folder / "model-output" if (folder / "model-output").is_dir() else folder


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Where files differ in type, as when one has the location 10 and another has US, all become text."""
    kinds = {"f" if each.dtype.kind in "biu" else each.dtype.kind for each in parts}
    if len(kinds) > 1:
        parts = [each if each.dtype == object else _as_text(each) for each in parts]
    return np.concatenate(parts)


def _as_text(column: NDArray[Any]) -> NDArray[Any]:
    texts = labels(Table([("", column)]), [""])
    return np.where(texts == "", np.array(None), texts.astype(object))
