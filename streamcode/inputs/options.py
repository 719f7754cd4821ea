"""Checks on the options of public functions, with errors that name the option."""

from collections.abc import Collection

import numpy as np

from streamcode.errors import OptionError


def one_of(option: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among its choices."""
    if value not in choices:
        raise OptionError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def whole_number(option: str, value: object, least: int, most: int) -> int:
    """Return a whole number within its bounds as an int, and refuse anything else."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not least <= int(value) <= most:
        raise OptionError(f"{option} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return int(value)
