"""Decodes a whole compressed input, to verify it and to count each column's bytes."""

from dataclasses import dataclass
from typing import Any

from streamcode.codec.layout import is_text
from streamcode.files.archive.restoring import opening_lines, own_format
from streamcode.files.archive.unpacking import Reader
from streamcode.files.tables.options import TableOptions


@dataclass(frozen=True)
class ColumnReport:
    name: str
    type: str
    bytes: int
    bits_per_value: float | None


@dataclass(frozen=True)
class Report:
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


def survey(reader: Reader) -> Report:
    reader.counts_costs = True
    for _ in reader:
        pass
    rows, size = reader.rows, reader.source.position
    if layout := reader.layout:
        names = {name: name for name in layout.names or map(str, range(layout.channels))}
        types = [
            reader.notes.file.encoding or ("text" if is_text(each) else each.name) for each in layout.dtypes
        ]
    else:
        from streamcode.files.tables.delimited import find_header

        # Templates number the cells of a CSV line, and name the fields of other lines.
        above, header = find_header(opening_lines(reader), TableOptions())
        names = {str(position): name for position, name in enumerate(header)}
        for field in list(reader.costs):  # the parts of a cell such as 31.01.2024 are 0, 0#2 and 0#3
            if (cell := field.partition("#")[0]) != field and cell in names:
                reader.costs[cell] += reader.costs.pop(field)
        names = names if names.keys() & reader.costs else {}
        names |= {field: field or "(other)" for field in reader.costs if field not in names}
        rows, types = rows - above, ["text"] * len(names)
    columns = [
        ColumnReport(name, kind, round(reader.costs[field]), 8 * reader.costs[field] / rows if rows else None)
        for (field, name), kind in zip(names.items(), types, strict=False)
    ]
    return Report(
        format=own_format(reader) if reader.notes.file.format or not layout else layout.form.name.lower(),
        rows=rows,
        rate=reader.notes.rate,
        bytes=size,
        bits_per_value=8 * size / (rows * len(names)) if rows and names else None,
        frames=reader.frames,
        keyframes=reader.keyframes,
        columns=columns,
        metadata={name: value for name, value in reader.metadata.items() if name not in ("file", "tail")},
        verified=not reader.problems,
        problems=reader.problems,
        missing=[(gap.start, gap.stop) for gap in reader.gaps],
    )
