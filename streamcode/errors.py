"""The errors that input can cause."""

from collections.abc import Sequence
from difflib import get_close_matches


class StreamcodeError(Exception):
    """Base of every error that input can cause. Its message is one line that names the cause."""


class DataError(StreamcodeError, ValueError):
    """The data cannot be used as it is."""


class OptionError(StreamcodeError, ValueError):
    """An option has a value that makes no sense."""


class StreamError(StreamcodeError):
    """Coded bytes cannot be decoded.

    The rows from `first_row` up to `next_row` are missing because of it; each is None where not known.
    `rows` holds any rows that the failing call decoded all the same.
    """

    rows: object = None

    def __init__(self, message: str, first_row: int | None = None, next_row: int | None = None) -> None:
        if first_row is not None:
            rows = f"from {first_row} on" if next_row is None else f"{first_row} to {next_row - 1}"
            message += f"; rows {rows} are missing"
        super().__init__(message)
        self.first_row, self.next_row = first_row, next_row


class DamagedError(StreamError):
    """The bytes are not the ones that were written."""


class TruncatedError(StreamError):
    """The stream ends too early."""


class SequenceError(StreamError):
    """A frame was lost, repeated or reordered, or no keyframe came before it."""


class KafkaError(StreamcodeError):
    """The brokers cannot be reached, or a topic cannot be used."""


def describe_unknown(name: object, names: Sequence[object], listed: int = 12) -> str:
    """Say that a table has no such column, and suggest the nearest."""
    folded = {str(known).casefold(): known for known in names}
    near = get_close_matches(str(name).casefold(), folded, 1)
    more = f" and {len(names) - listed} more" if len(names) > listed else ""
    guess = f" (did you mean {folded[near[0]]!r}?)" if near else ""
    return f"there is no column {name!r}{guess}; the columns are {', '.join(map(repr, names[:listed]))}{more}"
