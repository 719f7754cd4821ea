"""Numbers and strings in headers."""

from streamcode.errors import DamagedError, TruncatedError

Bytes = bytes | bytearray | memoryview
_CUT = "the stream ends inside a frame"


def varint(number: int) -> bytes:
    """Spell a number below 2**64 in groups of 7 bits, the lowest first."""
    if number < 0x80:
        return bytes((number,))
    groups = []
    while number >= 0x80:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes((*groups, number))


def sized(content: Bytes) -> bytes:
    """Put its length before `content`."""
    return varint(len(content)) + content


class Cursor:
    """Reads what `varint` and `sized` wrote."""

    __slots__ = ("at", "data")

    def __init__(self, data: Bytes, at: int = 0) -> None:
        self.data, self.at = memoryview(data), at

    def take(self, length: int) -> memoryview:
        start = self.at
        self.at = end = start + length
        if end > len(self.data):
            raise TruncatedError(_CUT)
        return self.data[start:end]

    def varint(self, limit: int = 2**64 - 1) -> int:
        data, at, shift = self.data, self.at, 7
        try:
            number = byte = data[at]
            while byte >= 0x80 and shift < 70:
                number ^= 1 << shift
                if number > limit:
                    break
                at += 1
                byte = data[at]
                number, shift = number | byte << shift, shift + 7
        except IndexError:
            raise TruncatedError(_CUT) from None
        if number > limit or byte >= 0x80:
            raise DamagedError("a frame is damaged: a number in its header is out of range")
        self.at = at + 1
        return number

    def sized(self, limit: int = 2**64 - 1) -> memoryview:
        return self.take(self.varint(limit))

    def rest(self) -> memoryview:
        return self.data[self.at :]
