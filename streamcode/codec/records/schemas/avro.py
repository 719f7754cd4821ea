"""Compiles an Avro schema, given as JSON, to members."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from streamcode.codec.records.syntaxes import members, roles, spellings
from streamcode.codec.records.syntaxes.members import Type

_BYTES = spellings.ZIGZAG_SIZE | spellings.BYTES
_PRIMITIVES = {
    "null": Type(members.NULL),
    "boolean": Type(
        members.NUMBER, spellings.LITTLE | 1 << spellings.WIDTH_AT | spellings.BOOLEAN, role=roles.UNSAMPLED
    ),
    "int": Type(members.NUMBER, spellings.ZIGZAG),
    "long": Type(members.NUMBER, spellings.ZIGZAG),
    "float": Type(members.NUMBER, spellings.FLOAT_LITTLE | 4 << spellings.WIDTH_AT),
    "double": Type(members.NUMBER, spellings.FLOAT_LITTLE | 8 << spellings.WIDTH_AT),
    "bytes": Type(members.STRING, _BYTES),
    "string": Type(members.STRING, spellings.ZIGZAG_SIZE),
}
_TIMES = {"date": spellings.DAYS} | {
    f"{zone}timestamp-{unit}": spellings.TIME | places << spellings.SCALE_AT
    for zone in ("", "local-")
    for unit, places in (("millis", 3), ("micros", 6), ("nanos", 9))
}


def compile_avro(texts: Sequence[str]) -> Type:
    """Compile the first of `texts`. The others define types that it, or they, refer to."""
    compiler = _Compiler()
    schemas = [msgspec.json.decode(text) for text in texts]
    for schema in schemas:
        compiler.declare(schema, "")
    return compiler.compile(schemas[0], "")


class _Compiler:
    def __init__(self) -> None:
        self._declared: dict[str, tuple[dict[str, Any], str]] = {}
        self._compiled: dict[str, Type] = {}

    def declare(self, schema: Any, space: str) -> None:
        """Find the named types, so that the order of references does not matter."""
        if isinstance(schema, list):
            for branch in schema:
                self.declare(branch, space)
        elif isinstance(schema, dict):
            if schema["type"] in ("record", "error", "enum", "fixed"):
                name = _full_name(schema, space)
                space = name.rpartition(".")[0]
                self._declared.setdefault(name, (schema, space))
            inner = [field["type"] for field in schema.get("fields", ())]
            self.declare([*inner, schema["type"], schema.get("items"), schema.get("values")], space)

    def compile(self, schema: Any, space: str) -> Type:
        if isinstance(schema, list):
            return Type(members.UNION, children=[self.compile(branch, space) for branch in schema])
        if isinstance(schema, str):
            within = f"{space}.{schema}"
            return _PRIMITIVES.get(schema) or self._named(within if within in self._declared else schema)
        kind = schema["type"]
        if kind in ("record", "error", "enum", "fixed"):
            return self._named(_full_name(schema, space))
        if kind == "array":
            return Type(members.ARRAY, children=[self.compile(schema["items"], space)])
        if kind == "map":
            return Type(members.MAP, children=[self.compile(schema["values"], space)])
        logical = schema.get("logicalType")
        if kind in ("int", "long") and logical in _TIMES:
            return Type(members.NUMBER, spellings.ZIGZAG | _TIMES[logical])
        if kind == "bytes" and (scale := _scale(schema)) is not None:
            return Type(members.STRING, spellings.ZIGZAG_SIZE | spellings.SHORTEST_BIG | scale)
        return self.compile(kind, space)

    def _named(self, name: str) -> Type:
        if name in self._compiled:
            return self._compiled[name]
        if name not in self._declared:
            raise ValueError(f"it has no type {name}")
        schema, space = self._declared[name]
        if schema["type"] == "enum":
            listed = enumerate(schema["symbols"])
            symbols = [Type(members.NULL, name=f"{number}={text}", number=number) for number, text in listed]
            made = Type(members.NUMBER, spellings.ZIGZAG | spellings.SYMBOL, symbols, role=roles.UNSAMPLED)
        elif schema["type"] != "fixed":
            made = Type(members.RECORD)
        elif (scale := _scale(schema)) is not None and 0 < schema["size"] <= spellings.WIDTH:
            made = Type(members.NUMBER, spellings.BIG | schema["size"] << spellings.WIDTH_AT | scale)
        else:
            made = Type(members.FIXED, spellings.BYTES, number=schema["size"])
        self._compiled[name] = made
        for field in schema.get("fields", ()):
            made.children.append(replace(self.compile(field["type"], space), name=field["name"]))
        return made


def _full_name(schema: dict[str, Any], space: str) -> str:
    name, space = str(schema["name"]), schema.get("namespace", space)
    return f"{space}.{name}" if space and "." not in name else name


def _scale(schema: dict[str, Any]) -> int | None:
    """The bits of a decimal's spelling that give its scale, or None for other types."""
    scale = schema.get("scale", 0)
    fits = schema.get("logicalType") == "decimal" and 0 <= scale <= spellings.SCALE
    return scale << spellings.SCALE_AT if fits else None
