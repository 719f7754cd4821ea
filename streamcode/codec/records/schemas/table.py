"""The schemas that one encoder has met, laid out for the scanner."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from streamcode.codec.records.batch import Column
from streamcode.codec.records.memory import reserve
from streamcode.codec.records.schemas.avro import compile_avro
from streamcode.codec.records.schemas.known import known_schemas
from streamcode.codec.records.schemas.proto import compile_proto
from streamcode.codec.records.syntaxes import members
from streamcode.codec.records.syntaxes.members import Type
from streamcode.errors import OptionError

SchemaText = str | Sequence[str]  # a schema, or one followed by those that it refers to
FRAMING = 5  # Confluent's bytes before a datum: a zero, and the schema's id
_LOOKUPS = 256  # of ids in a batch; values that only look framed may have any number


class SchemaSource(Protocol):
    """Gives schemas by their ids, as a dict does. The id None is for values that no other schema covers."""

    def get(self, schema_id: int | None, /) -> SchemaText | None: ...


def compile_schema(schema: SchemaText) -> Type:
    """Compile an Avro schema in JSON, or a `.proto` file.

    Raises:
        OptionError: If it is neither.
    """
    return _compile((schema,) if isinstance(schema, str) else tuple(schema))


@lru_cache(256)
def _compile(texts: tuple[str, ...]) -> Type:
    try:
        return compile_avro(texts) if texts[0].lstrip().startswith(("{", "[", '"')) else compile_proto(texts)
    except (ValueError, msgspec.DecodeError) as error:
        problem = str(error)
    except KeyError as error:
        problem = f"a type lacks {error}"
    except (IndexError, TypeError, AttributeError, RecursionError):
        problem = "it is cut short or malformed"
    raise OptionError(f"the schema is neither Avro nor Protobuf: {problem}")


class SchemaTable:
    """Holds the known schemas, and those of `source` as values ask for them."""

    def __init__(self, source: SchemaSource | None) -> None:
        self.states, self.source = reserve(members.Schemas.dtype), source
        self._state, self._ids = self.states[0], set[int]()
        self._members, self._bytes = 1, 0
        for name, root in known_schemas().items():
            self._state[name] = self._add(root)
        if source is not None and (schema := source.get(None)):
            self._state["default"] = self._add(compile_schema(schema))

    def fetch(self, values: Column) -> None:
        """Add the schemas that these `values` name, the commonest first."""
        if self.source is None:
            return
        data, starts = np.frombuffer(values.data, np.uint8), values.bounds()[:-1][values.lengths >= FRAMING]
        starts = starts[data[starts] == 0]
        ids, counts = np.unique(data[starts[:, None] + np.arange(1, FRAMING)].view(">u4"), return_counts=True)
        wanted = [each for each in ids[np.argsort(-counts)].tolist() if each not in self._ids]
        for schema_id in wanted[: min(_LOOKUPS, members.MAX_SCHEMAS - len(self._ids))]:
            if schema := self.source.get(schema_id):
                self._state["ids"][len(self._ids)] = schema_id
                self._state["roots"][len(self._ids)] = self._add(compile_schema(schema))
                self._ids.add(schema_id)
                self._state["count"] = len(self._ids)

    def _add(self, root: Type) -> int:
        """Lay out a schema breadth first, and return the place of its root, or 0 if the table is full."""
        listed, places, names, rows = [root], dict[int, int](), bytearray(), []

        def extent(children: list[Type]) -> tuple[int, int]:
            if id(children) not in places:
                places[id(children)] = self._members + len(listed)
                listed.extend(children)
            return places[id(children)], places[id(children)] + len(children)

        for each in listed:
            name = each.name.encode(errors="replace")
            digest = xxh3_64_intdigest(repr([child.name for child in each.children]).encode()) >> 1
            ranges = self._bytes + len(names), len(name), *extent(each.children), *extent(each.inner)
            number = max(-(1 << 40), min(each.number, 1 << 40))
            rows.append(
                (each.spelling, number, digest, *ranges, each.shape, each.role, each.flags, each.telling)
            )
            names += name
        first, end = self._members, self._bytes + len(names)
        if first + len(rows) >= members.MAX_MEMBERS or end > members.MAX_NAME_BYTES:
            return 0
        self._state["members"][first : first + len(rows)] = rows
        self._state["names"][self._bytes : end] = np.frombuffer(names, np.uint8)
        self._members, self._bytes = first + len(rows), end
        return first
