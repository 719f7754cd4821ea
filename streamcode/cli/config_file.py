"""The TOML file of `serve --config`. Its keys are the options' names, so it has no vocabulary of its own."""

import difflib
import tomllib
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec

from streamcode.errors import OptionError

Arguments = dict[str, Any]


class Config(NamedTuple):
    """Arguments for the whole command, and those that differ for a topic or a pattern."""

    defaults: Arguments
    topics: dict[str, Arguments]
    patterns: dict[str, Arguments]


def read_config(path: Path | None, command: Callable[..., object], each: Callable[..., object]) -> Config:
    """The file's top level has the options of `command`, and its tables have those of `each`."""
    if path is None:
        return Config({}, {}, {})
    try:
        top = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise OptionError(f"{path} is not TOML: {error}") from None

    def tables(kind: str) -> dict[str, Arguments]:
        found = top.pop(kind, {})
        if not isinstance(found, dict) or not all(isinstance(table, dict) for table in found.values()):
            raise OptionError(f"{path}: each of the {kind} needs a table, such as [{kind}.'plant.pumps']")
        return {name: _arguments(table, each, f"{path}, [{kind}.{name!r}]") for name, table in found.items()}

    topics, patterns = tables("topics"), tables("patterns")
    return Config(_arguments(top, command, str(path)), topics, patterns)


def _arguments(table: Arguments, command: Callable[..., object], place: str) -> Arguments:
    options = {}
    for parameter in signature(command).parameters.values():
        if declared := get_args(parameter.annotation):
            options[declared[1].default.removeprefix("--")] = parameter.name, declared[0]
    options.pop("config", None)
    arguments = {}
    for key, value in table.items():
        if isinstance(value, dict):
            raise OptionError(
                f"{place}: {key!r} is a table; those are [topics.NAME] and [patterns.REGEX], "
                "with quotes around a name that has dots"
            )
        if (flag := key.replace("_", "-")) not in options:
            near = "".join(f"; try {each!r}" for each in difflib.get_close_matches(flag, options, 1, 0.75))
            raise OptionError(f"{place}: there is no setting {key!r} here{near}")
        name, kind = options[flag]
        if name in arguments:
            raise OptionError(f"{place}: {flag!r} is given twice")
        repeatable = any(getattr(each, "__origin__", None) is list for each in get_args(kind))
        if repeatable and not isinstance(value, list):
            value = [value]
        try:
            if Path in get_args(kind):
                arguments[name] = Path(msgspec.convert(value, str))
            else:
                arguments[name] = msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise OptionError(f"{place}: {key}: {str(error).replace(' | null', '').lower()}") from None
    return arguments
