"""Decodes a whole compressed input, to verify it and to count each column's bytes."""

from dataclasses import dataclass
from typing import Any

from streamcode.codec.layout import is_text
from streamcode.files.archive.unpack import Unpacker
from streamcode.files.tables.options import TableOptions


@dataclass(frozen=True)
class ColumnReport:
    name: str
    type: str
    bytes: int
    bits_per_value: float | None


@dataclass(frozen=True)
class Report:
    """What `streamcode inspect --json` prints."""

    format: str
    rows: int
    rate: int | None
    bytes: int
    bits_per_value: float | None
    frames: int
    keyframes: int
    columns: list[ColumnReport]
    metadata: dict[str, Any]  # whatever a program added
    verified: bool
    problems: list[str]
    missing: list[tuple[int, int]]  # the runs of rows that are lost between intact ones


def inspect(unpacker: Unpacker) -> Report:
    """Decode all of an input. An unpacker that salvages gets its problems reported, not raised."""
    unpacker.counts_costs = True
    for _ in unpacker:
        pass
    rows, size, costs, notes = unpacker.rows, unpacker.source.position, unpacker.costs, unpacker.notes
    if layout := unpacker.layout:
        names = {name: name for name in layout.names or map(str, range(layout.channels))}
        types = [notes.file.encoding or ("text" if is_text(each) else each.name) for each in layout.dtypes]
    else:
        from streamcode.files.tables.text_reader import find_header

        # Templates number the fields of a CSV line, and name the fields of other lines.
        above, header = find_header(unpacker.opening_lines(), TableOptions())
        names = {str(position): name for position, name in enumerate(header)}
        for field in list(costs):  # the parts of a field such as 31.01.2024 are 0, 0#2 and 0#3
            if (whole := field.partition("#")[0]) != field and whole in names:
                costs[whole] += costs.pop(field)
        names = names if names.keys() & costs else {}
        names |= {field: field or "(other)" for field in costs if field not in names}
        rows, types = rows - above, ["text"] * len(names)
    columns = [
        ColumnReport(name, kind, round(costs[field]), 8 * costs[field] / rows if rows else None)
        for (field, name), kind in zip(names.items(), types, strict=False)
    ]
    return Report(
        format=unpacker.format if notes.file.format or not layout else layout.form.name.lower(),
        rows=rows,
        rate=notes.rate,
        bytes=size,
        bits_per_value=8 * size / (rows * len(names)) if rows and names else None,
        frames=unpacker.frames,
        keyframes=unpacker.keyframes,
        columns=columns,
        metadata={name: value for name, value in unpacker.metadata.items() if name not in ("file", "tail")},
        verified=not unpacker.problems,
        problems=unpacker.problems,
        missing=[(gap.start, gap.stop) for gap in unpacker.gaps],
    )
