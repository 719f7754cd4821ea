"""The names of a template's slots, worked out from its fixed text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from streamcode.codec.records.tokens import CHUNK, LOOP, OPAQUE, OPEN, UNSAMPLED

MARK = re.compile(rb"([\x00-\x08])")
_TEXT_MARK = re.compile(MARK.pattern.decode())
_JSON = re.compile(
    r"""(?P<mark>[\x01-\x08])|(?P<enter>[{\[])|(?P<leave>[}\]])"""
    r"""|\\"(?P<inner>[^"\x01-\x08]*)\\" *:"""
    r"""|"(?![{\[]+[\\\x05])(?P<double>(?:[^"\\\x01-\x08]|\\.){0,999}+)" *:"""
    r"""|'(?P<single>[^'\x01-\x08]*)' *:"""
    r"""|(?<![\w.$@-])(?P<bare>[\w.$@-]++) *:"""
)
_LONGEST = 200


def name_slots(shape: bytes, columns: Sequence[str] = ()) -> list[str]:
    """Name each slot that takes a token. No two names are the same, and a loop's ends in `[]`."""
    text = shape.decode("utf-8-sig", "replace")
    if text[0] in (chr(OPAQUE), chr(CHUNK)):
        return [f"({'opaque' if text[0] == chr(OPAQUE) else 'pcm'})"]
    if text.lstrip()[:1] in ("{", "["):
        names = _json_names(text)
    else:
        names = _line_names(text) if "=" in text else _cell_names(text, columns)
    counts, unique = Counter[str](), []
    for name in names:
        counts[name] += 1
        unique.append(name if counts[name] == 1 else f"{name}#{counts[name]}")
    # A text that only looks like its syntax may have hidden some marks.
    marks = sum(mark[0] != OPEN for mark in MARK.findall(shape))
    return unique if len(set(unique)) == len(unique) == marks else [str(index) for index in range(marks)]


@dataclass
class _Level:
    """An object, at one of its keys, or an array, in one of its groups of like elements."""

    key: str = ""
    groups: int = 0


def _json_names(text: str) -> list[str]:
    levels, paths = [_Level()], []
    for match in _JSON.finditer(text):
        kind, level = match.lastgroup, levels[-1]
        if kind == "enter":
            levels = [*levels[:32], _Level()]
        elif kind == "leave":
            levels = levels[:-1] or levels
        elif kind != "mark":
            level.key = _unescaped(match[kind or 0])[:_LONGEST]
        elif match[0] == chr(OPEN):
            level.key, level.groups = str(level.groups), level.groups + 1
        else:
            paths.append(([(each.key, each) for each in levels], match[0] == chr(LOOP)))
    # An array of one group needs no index, and only its end shows that it had no other.
    return [
        (".".join(key for key, level in path if key and level.groups != 1) or "value") + "[]" * is_loop
        for path, is_loop in paths
    ]


def _unescaped(key: str) -> str:
    try:
        return msgspec.json.decode(f'"{key}"', type=str) if "\\" in key else key
    except msgspec.DecodeError:
        return key


def _line_names(text: str) -> list[str]:
    names = []
    for before in _TEXT_MARK.split(text)[:-1:2]:
        if before.rstrip('"').endswith("="):
            key = re.split(r"(?<!\\)[ ,\n]", before.rstrip('"')[:-1])[-1]
            names.append(re.sub(r"\\([ ,=])", r"\1", key)[:_LONGEST])
        else:
            names.append("time" if before.endswith(" ") else "measurement")
    return names


def _cell_names(text: str, columns: Sequence[str]) -> list[str]:
    names, column, last = [], -1, ""
    parts = _TEXT_MARK.split(text)
    for before, mark in zip(parts[::2], parts[1::2], strict=False):
        if mark == chr(OPEN):
            column = -1
        elif mark == chr(LOOP):
            names.append("[]")
        else:
            column += not (mark == last == chr(UNSAMPLED) and before in ("/", ":", ".", "-", " "))
            names.append(columns[column] if column < len(columns) else str(column))
        last = mark
    return ["value"] if names == ["0"] else names
