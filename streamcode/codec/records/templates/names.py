"""The names of the slots of version 1's templates. They are not stored, but follow from the fixed text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from streamcode.codec.records.syntaxes import roles

LONGEST_NAME = 200  # the characters of a key that go into a field's name
_WHOLE_NAMES = {roles.OPAQUE: "(opaque)", roles.CHUNK: "(pcm)"}


def name_slots(shape: bytes, columns: Sequence[str] = ()) -> list[str]:
    """Name each slot that takes a token. No two names are the same, and a loop's ends in `[]`.

    Args:
        shape: Fixed text, with a mark for each slot.
        columns: Names for the columns of delimited lines.
    """
    text = shape.decode("utf-8-sig", "replace")
    if ord(text[0]) in _WHOLE_NAMES:
        return [_WHOLE_NAMES[ord(text[0])]]
    names = _name_json(text)
    if names is None:
        names = _name_pairs(text) if "=" in text else _name_columns(text, columns)
    counts, unique = Counter[str](), []
    for name in names:
        counts[name] += 1
        unique.append(name if counts[name] == 1 else f"{name}#{counts[name]}")
    # A text that only looks like its syntax may have hidden some marks.
    marks = sum(mark[0] != roles.OPEN for mark in roles.MARK.findall(shape))
    return unique if len(set(unique)) == len(unique) == marks else [str(index) for index in range(marks)]


_JSON = re.compile(
    r"""(?P<mark>[\x01-\x08])|(?P<enter>[{\[])|(?P<leave>[}\]])"""
    r"""|\\"(?P<inner>[^"\x01-\x08]*)\\" *:"""
    r"""|"(?![{\[]+[\\\x05])(?P<double>(?:[^"\\\x01-\x08]|\\.){0,999}+)" *:"""
    r"""|'(?P<single>[^'\x01-\x08]*)' *:"""
    r"""|(?<![\w.$@-])(?P<bare>[\w.$@-]++) *:"""
)


@dataclass
class _Scope:
    """An object, at one of its keys, or an array, in one of its groups of like elements."""

    key: str = ""
    groups: int = 0


def _name_json(text: str) -> list[str] | None:
    """Name each slot by the keys that lead to it, joined by dots."""
    if text.lstrip()[:1] not in ("{", "["):
        return None
    scopes, paths = [_Scope()], []
    for match in _JSON.finditer(text):
        kind, scope = match.lastgroup, scopes[-1]
        if kind == "enter":
            scopes = [*scopes[:32], _Scope()]
        elif kind == "leave":
            scopes = scopes[:-1] or scopes
        elif kind != "mark":
            scope.key = unescape_json(match[kind or 0])[:LONGEST_NAME]
        elif match[0] == chr(roles.OPEN):
            scope.key, scope.groups = str(scope.groups), scope.groups + 1
        else:
            paths.append(([(each.key, each) for each in scopes], match[0] == chr(roles.LOOP)))
    # An array of one group needs no index, and only its end shows that it had no other.
    return [
        (".".join(key for key, scope in path if key and scope.groups != 1) or "value") + "[]" * is_loop
        for path, is_loop in paths
    ]


def unescape_json(key: str) -> str:
    """Undo the escapes in the text of a JSON string."""
    try:
        return msgspec.json.decode(f'"{key}"', type=str) if "\\" in key else key
    except msgspec.DecodeError:
        return key


def _name_pairs(text: str) -> list[str]:
    """Name each slot by the word before its `=`."""
    names = []
    for before in roles.TEXT_MARK.split(text)[:-1:2]:
        if before.rstrip('"').endswith("="):
            key = re.split(r"(?<!\\)[ ,\n]", before.rstrip('"')[:-1])[-1]
            names.append(unescape_pair(key)[:LONGEST_NAME])
        else:
            names.append("time" if before.endswith(" ") else "measurement")
    return names


def unescape_pair(key: str) -> str:
    """Undo the escapes of line protocol."""
    return re.sub(r"\\([ ,=])", r"\1", key)


def _name_columns(text: str, columns: Sequence[str]) -> list[str]:
    """Name each slot after its column: by `columns`, and past those by its number."""
    names, column, last = [], -1, ""
    parts = roles.TEXT_MARK.split(text)
    for before, mark in zip(parts[::2], parts[1::2], strict=False):
        if mark == chr(roles.OPEN):
            column = -1
        elif mark == chr(roles.LOOP):
            names.append("[]")
        else:
            column += not (mark == last == chr(roles.UNSAMPLED) and before in ("/", ":", ".", "-", " "))
            names.append(columns[column] if column < len(columns) else str(column))
        last = mark
    return ["value"] if names == ["0"] else names
