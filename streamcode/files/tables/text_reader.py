"""Reads CSV, TSV and JSON lines as tables: whole, or a block at a time in bounded memory."""

import codecs
import io
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from streamcode.codec.dataframes.buffers import whole
from streamcode.errors import DataError
from streamcode.files.formats.detection import HEAD_BYTES, format_of_head
from streamcode.files.tables.arrow import flattened, from_column, to_table
from streamcode.files.tables.conversion import (
    common_type,
    convert,
    holds_wide_integers,
    is_code,
    with_long_numbers_quoted,
)
from streamcode.files.tables.delimited import Splitter
from streamcode.files.tables.inference import infer_types
from streamcode.files.tables.layout import find_layout
from streamcode.files.tables.options import TableOptions
from streamcode.files.tables.table import Table, is_empty

_JSON_ARRAY = re.compile(rb'\s*\[\s*\{\s*"')
_TEXT_CHARACTERS = 1 << 22


def parse_text(data: bytes, options: TableOptions) -> Table:
    """Read a whole file of delimited text or JSON lines."""
    try:
        if not (data.isascii() and codecs.lookup(options.encoding).name == "utf-8"):
            data = data.decode(options.encoding).removeprefix("\ufeff").encode()
    except UnicodeError:
        advice = "if it is a table, pass --encoding (cp1252 and utf-16 are common on Windows)"
        raise DataError(f"this is not {options.encoding} text, nor a known format; {advice}") from None
    if _is_json(data):
        columns = _json_columns(data)
        texts = {name: each for name, each in columns.items() if each.type == pa.large_string()}
        table = to_table(pa.table({name: each for name, each in columns.items() if name not in texts}))
        typed = infer_types({name: _filled(each) for name, each in texts.items()}, options, ".")
        typed.data = {name: (typed if name in texts else table).data[name] for name in columns}
        typed.doubts |= table.doubts
        return typed
    splitter = Splitter(data, options)
    columns, marks = splitter.split(data), (splitter.usual_decimal, splitter.decimal)
    table = infer_types(columns, options, *marks)
    splitter.report()
    while (
        len(table) > 1
        and splitter.is_padding(last := next(reversed(table.data)))
        and is_empty(table.data[last])
    ):
        del table[last]
    if options.exact:
        unparsed = (name for name in table if columns[name].type == pa.large_string())
        mark = splitter.decimal or splitter.usual_decimal or ","
        codes = [
            name
            for name in unparsed
            if name not in table.doubts and is_code(columns[name], table[name], mark)
        ]
        table.update(
            infer_types({name: columns[name] for name in codes}, replace(options, labels=(*codes,)), mark)
        )
    return table


def find_header(opening: bytes, options: TableOptions) -> tuple[int, list[str]]:
    """Count the lines above a text file's first row, and name its columns, if it is a table."""
    head = opening.decode(options.encoding, "replace").removeprefix("\ufeff").encode()
    try:
        layout = None if head.startswith(b"{") else find_layout(head, options)
    except DataError:
        layout = None
    return (layout.above, layout.names) if layout else (0, [])


def _is_json(text: bytes) -> bool:
    if _JSON_ARRAY.match(text):
        raise DataError("this is one JSON array; save it as JSON lines, such as with jq -c '.[]'")
    return format_of_head(text[:HEAD_BYTES]) == "jsonl"


def _filled(texts: Any) -> Any:
    return texts.fill_null(from_column(np.array([""], object)).cast(texts.type)[0])


def _json_columns(text: bytes) -> dict[str, Any]:
    """JSON has no times, and often carries numbers as strings: its text is left to be typed as a CSV's is."""
    serial = pyarrow.json.ReadOptions(use_threads=False)  # for the reason given in delimited.py
    try:
        table = pyarrow.json.read_json(pa.BufferReader(text), serial)
        if (schema := pa.schema(map(_without_times, table.schema))) != table.schema:
            table = pyarrow.json.read_json(
                pa.BufferReader(text), serial, pyarrow.json.ParseOptions(explicit_schema=schema)
            )
    except pa.ArrowException as error:
        raise DataError(f"cannot read it as JSON lines: {str(error).splitlines()[0]}") from None
    return {
        name: whole(each.cast(pa.large_string()) if pa.types.is_string(each.type) else each)
        for name, each in flattened(table).items()
    }


def _without_times(field: Any) -> Any:
    """Arrow reads some text as times, and drops its offset."""
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(_without_times, field.type)))
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def text_blocks(file: BinaryIO, options: TableOptions) -> Iterator[Any]:
    """Convert a text file to Arrow tables of one schema.

    The blocks wait in a temporary file until all are read, since any may widen a column's type. If one shows
    that a column must stay text, the file is read again.
    """
    start, options, as_text = file.tell(), replace(options, converting=True), set[str]()
    while True:
        with tempfile.TemporaryFile() as spool:
            kinds: dict[str, list[Any]] = defaultdict(list)
            wide, count, reader = set[str](), 0, _BlockReader(options, as_text)
            for columns in reader.read(file):
                count += 1
                for name, array in columns.items():
                    kinds[name].append(array.type)
                wide.update(name for name, array in columns.items() if holds_wide_integers(array))
                table = pa.table(columns)
                with pa.ipc.new_stream(spool, table.schema) as writer:
                    writer.write_table(table)
            types = {name: common_type(each, name in wide) for name, each in kinds.items()}
            if mixed := {name for name, kind in types.items() if kind is None}:
                if mixed <= as_text:
                    raise DataError(f"column {min(mixed)!r} changes its kind part-way; mend it")
                as_text |= mixed
                file.seek(start)
                continue
            if splitter := reader.splitter:
                splitter.report()
                while len(types) > 1 and splitter.is_padding(last := next(reversed(types))):
                    if set(kinds[last]) != {pa.null()}:
                        break
                    del types[last]
            spool.seek(0)
            for _ in range(count):
                table = pa.ipc.open_stream(spool).read_all()
                given = dict(zip(table.column_names, table.columns, strict=True))
                absent = pa.nulls(len(table))
                yield pa.table({name: given.get(name, absent).cast(kind) for name, kind in types.items()})
            return


class _BlockReader:
    """Reads a text once, as blocks of columns that are each typed alone."""

    def __init__(self, options: TableOptions, as_text: set[str]) -> None:
        self._options, self._typing = options, replace(options, text=(*options.text, *as_text))
        self.splitter: Splitter | None = None

    def read(self, file: BinaryIO) -> Iterator[dict[str, Any]]:
        text = io.TextIOWrapper(file, self._options.encoding, newline="")
        try:
            block = _read_rows(text).removeprefix(codecs.BOM_UTF8)
            self.splitter = None if _is_json(block) else Splitter(block, self._options)
            while block:
                following = _read_rows(text)
                if len(following) < _TEXT_CHARACTERS:  # a footer must not be parted
                    block, following = block + following, b""
                yield self._typed(block, not following)
                block = following
        except UnicodeError:
            raise DataError(
                f"it is not {self._options.encoding} text; pass --encoding, such as cp1252"
            ) from None
        finally:
            text.detach()

    def _typed(self, block: bytes, last: bool) -> dict[str, Any]:
        if splitter := self.splitter:
            columns, marks = splitter.split(block, last), (splitter.usual_decimal, splitter.decimal)
            if splitter.layout.dialect.padded:
                columns = {name: pc.utf8_trim_whitespace(each) for name, each in columns.items()}
            return {name: convert(name, each, self._typing, *marks) for name, each in columns.items()}
        columns = _json_columns(with_long_numbers_quoted(block))
        for name, each in columns.items():
            if each.type == pa.large_string():
                typed = convert(name, _filled(each), self._typing, ".", None)
                columns[name] = each.cast(pa.string()) if typed.type in (pa.string(), pa.null()) else typed
            elif name in self._typing.text and pa.types.is_primitive(each.type):
                columns[name] = each.cast(pa.string())
        return columns


def _read_rows(text: io.TextIOWrapper) -> bytes:
    """Read a block, and on to the end of a line that is outside quotes."""
    parts = [text.read(_TEXT_CHARACTERS), text.readline()]
    quotes = sum(part.count('"') for part in parts)
    while quotes % 2 and len(parts) < 10_000 and (line := text.readline()):
        parts.append(line)
        quotes += line.count('"')
    return "".join(parts).encode()
