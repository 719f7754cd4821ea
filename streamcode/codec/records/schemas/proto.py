"""Compiles the text of `.proto` files to members, by recursive descent.

It reads what decides bytes and names: messages, enums, fields, oneofs and maps. The rest is passed over, and
a field whose type no file declares is read as if there were no schema, under its own name.
"""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from streamcode.codec.records.syntaxes import members, roles, spellings
from streamcode.codec.records.syntaxes.members import Type

_WORD = re.compile(r"""//[^\n]*|/\*.*?\*/|("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|-?[\w.]+|\S)""", re.DOTALL)
_FOUR, _EIGHT = 4 << spellings.WIDTH_AT, 8 << spellings.WIDTH_AT
_NUMBERS = {
    "double": spellings.FLOAT_LITTLE | _EIGHT,
    "float": spellings.FLOAT_LITTLE | _FOUR,
    "int32": spellings.VARINT,
    "int64": spellings.VARINT,
    "uint32": spellings.VARINT | spellings.UNSIGNED,
    "uint64": spellings.VARINT | spellings.UNSIGNED,
    "sint32": spellings.ZIGZAG,
    "sint64": spellings.ZIGZAG,
    "fixed32": spellings.LITTLE | _FOUR | spellings.UNSIGNED,
    "fixed64": spellings.LITTLE | _EIGHT | spellings.UNSIGNED,
    "sfixed32": spellings.LITTLE | _FOUR,
    "sfixed64": spellings.LITTLE | _EIGHT,
}
_SCALARS = {name: Type(members.NUMBER, spelling) for name, spelling in _NUMBERS.items()} | {
    "bool": Type(members.NUMBER, spellings.VARINT | spellings.BOOLEAN, role=roles.UNSAMPLED),
    "string": Type(members.STRING, spellings.VARINT_SIZE),
    "bytes": Type(members.STRING, spellings.VARINT_SIZE | spellings.BYTES),
}
_TIMESTAMP = spellings.VARINT_SIZE | spellings.TIMESTAMP | spellings.TIME | 9 << spellings.SCALE_AT
_WELL_KNOWN = {"google.protobuf.Timestamp": Type(members.STRING, _TIMESTAMP)} | {
    f"google.protobuf.{name}Value": Type(
        members.RECORD,
        children=[
            replace(_SCALARS[name.lower()], name="value", number=1, flags=members.HIDDEN | members.IMPLICIT)
        ],
    )
    for name in ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
}
_WELL_KNOWN["google.protobuf.Duration"] = Type(
    members.RECORD,
    children=[
        replace(_SCALARS["int64"], name=name, number=number, flags=members.IMPLICIT)
        for number, name in enumerate(("seconds", "nanos"), 1)
    ],
)


def compile_proto(texts: Sequence[str], annotated: bool = False) -> Type:
    """Compile the first of `texts`, which may use the types of the others.

    Args:
        texts: The files.
        annotated: Heed the field options that `known` describes.
    """
    parser = _Parser(annotated)
    files = [parser.read_file(text) for text in texts]
    parser.link()
    if not files[0].inner:
        raise ValueError("it declares no message")
    return files[0]


class _Parser:
    def __init__(self, annotated: bool) -> None:
        self._annotated, self._types = annotated, dict(_WELL_KNOWN)
        self._entries: set[Type] = set()  # the messages that are a map's key and value
        self._fields: list[tuple[Type, str, str, Type, dict[str, str]]] = []
        self._words: deque[str] = deque()
        self._implicit = False

    def read_file(self, text: str) -> Type:
        self._words, self._implicit = deque([*filter(None, _WORD.findall(text)), "}"]), False
        file = Type(members.FILE)
        self._read_body(file, "", True)
        if self._words:
            raise ValueError("its braces do not match")
        return file

    def _read_body(self, owner: Type, scope: str, plain: bool) -> None:
        """Read declarations up to a closing brace. Fields of a oneof are not `plain`."""
        words = self._words
        while (word := words.popleft()) != "}":
            if word in ("message", "enum", "oneof") and words[1] == "{":
                name, _ = f"{scope}.{words.popleft()}".lstrip("."), words.popleft()
                if word == "oneof":
                    self._read_body(owner, scope, False)
                elif word == "enum":
                    self._types[name] = self._read_enum()
                else:
                    owner.inner.append(Type(members.RECORD))
                    self._types.setdefault(name, owner.inner[-1])
                    self._read_body(owner.inner[-1], name, True)
                continue
            statement = self._read_statement(word)
            if word in ("syntax", "edition"):
                self._implicit = "proto3" in statement[2]
            elif word == "package":
                scope = statement[1]
            elif word == "option":
                self._implicit |= statement[1:4] == ["features.field_presence", "=", "IMPLICIT"]
                if statement[1:4] == ["map_entry", "=", "true"]:  # as a registry may spell a map
                    self._entries.add(owner)
            elif owner.shape == members.RECORD and "=" in statement and word not in ("extend", "extensions"):
                self._add_field(owner, scope, statement, plain)

    def _read_statement(self, first: str) -> list[str]:
        """Read up to a semicolon, or to the end of a block."""
        statement, depth = [first], 0
        while depth or statement[-1] not in (";", "}"):
            statement.append(self._words.popleft())
            depth += (statement[-1] in ("{", "[")) - (statement[-1] in ("}", "]"))
        return statement

    def _read_enum(self) -> Type:
        symbols = []
        while (word := self._words.popleft()) != "}":
            statement = self._read_statement(word)
            if statement[1:2] == ["="]:
                number = _integer(statement[2])
                symbols.append(Type(members.NULL, name=f"{number}={word}", number=number))
        return Type(members.NUMBER, spellings.VARINT | spellings.SYMBOL, symbols, role=roles.UNSAMPLED)

    def _add_field(self, owner: Type, scope: str, statement: list[str], plain: bool) -> None:
        at = statement.index("=")
        field = Type(members.UNKNOWN, name=statement[at - 1], number=_integer(statement[at + 1]))
        kind, rest = statement[at - 2], statement[at + 3 :]
        options = {rest[n - 1]: rest[n + 1] for n, word in enumerate(rest) if word == "="}
        if kind == ">":
            kind = f"{scope}.{field.name} entry"
            self._types[kind] = entry = Type(members.RECORD)
            self._fields.append((entry, scope, statement[2], Type(0, name="key", number=1), {}))
            self._fields.append((entry, scope, statement[4], Type(0, name="value", number=2), {}))
            self._entries.add(entry)
            owner.inner.append(entry)  # Confluent's message indexes count it
        elif statement[0] == "repeated":
            field.flags = members.REPEATED
        elif self._implicit and plain and at == 2 and options.get("features.field_presence") != "EXPLICIT":
            field.flags = members.IMPLICIT
        self._fields.append((owner, scope, kind, field, options if self._annotated else {}))

    def link(self) -> None:
        """Give each field its type, searching from the innermost scope outwards."""
        for owner, scope, kind, field, options in self._fields:
            parts = [] if kind.startswith(".") else scope.split(".")
            names = (".".join([*parts[:count], kind.lstrip(".")]) for count in range(len(parts), -1, -1))
            found = _SCALARS.get(kind) or next(filter(None, map(self._types.get, names)), field)
            member = replace(found, name=field.name, number=field.number, flags=field.flags)
            if found in self._entries:
                member.flags = members.PAIR
            if owner in self._entries:
                member.flags = (members.HIDDEN | members.DEFAULTED) * (member.number == 2)
            if self._annotated:
                _annotate(member, options)
            owner.children.append(member)
        for owner in {owner for owner, *_ in self._fields}:
            owner.children.sort(key=lambda member: member.number)


def _annotate(member: Type, options: dict[str, str]) -> None:
    member.role = getattr(roles, options["role"]) if "role" in options else member.role
    member.flags |= getattr(members, options["flag"]) if "flag" in options else 0
    member.flags |= members.HIDDEN * member.name.startswith("_")
    member.telling = int(options.get("telling", 0))
    if "places" in options:
        member.spelling |= spellings.TIME | int(options["places"]) << spellings.SCALE_AT


def _integer(word: str) -> int:
    return int(word, 8 if re.fullmatch(r"-?0\d+", word) else 0)
