"""Numbers and strings in headers."""

from streamcode.errors import DamagedError, TruncatedError

Bytes = bytes | bytearray | memoryview


def varint(number: int) -> bytes:
    """Spell a number below 2**64 in groups of 7 bits, the lowest first."""
    if number < 0x80:
        return bytes((number,))
    return bytes((number & 0x7F | 0x80,)) + varint(number >> 7)


def sized(content: Bytes) -> bytes:
    """Put its length before `content`."""
    return varint(len(content)) + content


class Cursor:
    """Reads what `varint` and `sized` wrote."""

    __slots__ = ("at", "data")

    def __init__(self, data: Bytes, at: int = 0) -> None:
        self.data, self.at = memoryview(data), at

    def take(self, length: int) -> memoryview:
        start, self.at = self.at, self.at + length
        if self.at > len(self.data):
            raise TruncatedError("the stream ends inside a frame")
        return self.data[start : self.at]

    def varint(self, limit: int = 2**64 - 1) -> int:
        data, number, shift = self.data, 0, 0
        while shift < 70:
            try:
                byte = data[self.at]
            except IndexError:
                raise TruncatedError("the stream ends inside a frame") from None
            self.at += 1
            number |= (byte & 0x7F) << shift
            if number > limit:
                break
            if byte < 0x80:
                return number
            shift += 7
        raise DamagedError("a frame is damaged: a number in its header is out of range")

    def sized(self, limit: int = 2**64 - 1) -> memoryview:
        return self.take(self.varint(limit))

    def rest(self) -> memoryview:
        return self.data[self.at :]
