"""Compress, forecast and score numeric streams with one online model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamcode.errors import DataError, OptionError, StreamcodeError

if TYPE_CHECKING:
    from streamcode import info as info

# Names load on first use, so that the command line starts without numpy and numba.
_HOMES: dict[str, str] = {}

__all__ = ["DataError", "OptionError", "StreamcodeError", "info"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name == "info":
        return import_module("streamcode.info")
    if name not in _HOMES:
        raise AttributeError(f"module 'streamcode' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
