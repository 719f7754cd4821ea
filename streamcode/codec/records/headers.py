"""A record's headers as one string, spelled as in a Kafka record batch."""

from collections.abc import Sequence
from functools import lru_cache

from streamcode.codec.wire import Cursor, varint
from streamcode.errors import DamagedError, StreamError

Headers = Sequence[tuple[str, bytes | None]]


def pack_headers(headers: Headers) -> bytes:
    """Write a count, and each name and value after its length. Numbers are zigzag varints, -1 for None."""
    parts = [varint(2 * len(headers))]
    for name, value in headers:
        for string in (name.encode(errors="surrogateescape"), value):
            parts += [b"\x01"] if string is None else [varint(2 * len(string)), string]
    return b"".join(parts)


@lru_cache(64)
def unpack_headers(packed: bytes) -> Headers:
    cursor = Cursor(packed)

    def string() -> bytes | None:
        length = cursor.varint()
        return None if length & 1 else bytes(cursor.take(length >> 1))

    try:
        count = cursor.varint() >> 1
        return tuple(((string() or b"").decode(errors="surrogateescape"), string()) for _ in range(count))
    except StreamError:
        raise DamagedError("a frame is damaged: a record's headers make no sense") from None
