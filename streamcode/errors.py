"""The errors that input can cause."""


class StreamcodeError(Exception):
    """Base of every error that input can cause. Its message is one line that names the cause."""


class DataError(StreamcodeError, ValueError):
    """The data cannot be used as it is."""


class OptionError(StreamcodeError, ValueError):
    """An option has a value that makes no sense."""


class StreamError(StreamcodeError):
    """Coded bytes cannot be decoded.

    `first_row` is the first row that is missing because of it, where that is known.
    """

    def __init__(self, message: str, first_row: int | None = None) -> None:
        super().__init__(message if first_row is None else f"{message}; rows from {first_row} on are missing")
        self.first_row = first_row


class DamagedError(StreamError):
    """The bytes are not the ones that were written."""


class TruncatedError(StreamError):
    """The stream ends too early."""


class SequenceError(StreamError):
    """A frame was lost, repeated or reordered, or no keyframe came before it."""
