"""A sheet of a workbook as CSV, so that the one reader of tables finds its names, units and totals."""

import csv
import io
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from streamcode.errors import DataError


def as_csv(data: bytes, sheet: str | None) -> bytes:
    """Read the values of a sheet of an xlsx, xls or ods file: by default its only one with any."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [name for name in book.sheet_names if sheet in (None, name)]
        sheets = {
            name: each
            for name in names
            if (each := book.get_sheet_by_name(name, load_merged_cells=False)).height
        }
    except CalamineError:
        raise DataError(
            "this is a zip archive or a damaged workbook; unpack it, or save the sheet as CSV"
        ) from None
    if len(sheets) != 1:
        listed = ", ".join(map(repr, sheets or book.sheet_names))
        lack = (
            f"{len(sheets)} sheets" if sheets else f"no sheet {sheet!r} with values" if sheet else "no values"
        )
        raise DataError(f"the workbook has {lack}; pass --sheet with one of {listed}")
    text = io.StringIO()
    rows = next(iter(sheets.values())).to_python(skip_empty_area=False)
    left = min(next((at for at, cell in enumerate(row) if cell != ""), len(row)) for row in rows)
    csv.writer(text, lineterminator="\n").writerows(map(_plain, row[left:]) for row in rows)
    return text.getvalue().encode()


def _plain(cell: Any) -> Any:
    """Workbooks hold every number as a float."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
