"""Signed numbers in a payload, and the error for a payload that makes no sense."""

from streamcode.codec.wire import Cursor, varint
from streamcode.errors import DamagedError


def signed(number: int) -> bytes:
    """Spell an int64 as a varint: 0, -1, 1, -2 become 0, 1, 2, 3."""
    return varint(number << 1 ^ number >> 63)


def read_signed(cursor: Cursor) -> int:
    """Undo `signed`."""
    number = cursor.varint()
    return number >> 1 ^ -(number & 1)


def damaged(cause: str) -> DamagedError:
    """The error to raise, which names the `cause`."""
    return DamagedError(f"a frame is damaged: {cause}")
