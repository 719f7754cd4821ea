"""Binary spellings for the slow decoder of reference_chains.py, from docs/format-records.md."""

import struct
from fractions import Fraction

import msgspec

from streamcode.codec.wire import varint
from tests.codec.records.reference import spell


def zigzag(n):
    return varint((n << 1 ^ n >> 63) % 2**64)


def headed(first, size, widths):
    """A byte that counts on from `first`, and then `size` in the first of the `widths` that holds it."""
    index, width = next(each for each in enumerate(widths) if size < 256 ** each[1])
    return bytes([first + index]) + size.to_bytes(width)


def cbor(major, size):
    return bytes([32 * major + size]) if size < 24 else headed(32 * major + 24, size, (1, 2, 4, 8))


def prefix(kind, size):
    if kind in (3, 4, 8, 9):
        small, most, first = {3: (0xA0, 32, 0xD9), 4: (0, 0, 0xC4), 8: (0x90, 16, 0xDC), 9: (0x80, 16, 0xDE)}[
            kind
        ]
        return bytes([small + size]) if size < most else headed(first, size, (1, 2, 4)[kind > 4 :])
    if kind in (5, 6, 10, 11):
        return cbor({5: 2, 6: 3, 10: 4, 11: 5}[kind], size)
    return b"" if kind == 0 else varint(size) if kind == 1 else zigzag(size)


def spell_in(spelling, number, exponent, form):
    kind, width, tag = spelling & 15, spelling >> 4 & 31, spelling >> 29
    if kind == 0:
        return spell(number, exponent, form)
    if kind in (5, 6, 13):
        real = -0.0 if number == 0 and form >> 17 & 1 else float(number * Fraction(10) ** exponent)
        text = spell_float(kind, width, real)
        nothing = not any(text)
    else:
        whole = int(number * Fraction(10) ** (exponent + (spelling >> 13 & 31)))
        whole //= 86400 if spelling >> 18 & 7 == 4 else 1
        text, nothing = spell_integer(kind, width, whole), whole == 0
    return text if not tag else b"" if nothing else varint(tag) + text


def spell_float(kind, width, real):
    letters = {2: "e", 4: "f", 8: "d"}
    if kind != 13:
        return struct.pack("<>"[kind - 5] + letters[width], real)
    (real,) = struct.unpack(letters[width], struct.pack(letters[width], real))
    for head, letter, most in ((b"\xf9", ">e", 65504), (b"\xfa", ">f", 3.4028235e38)):
        if abs(real) <= most and struct.unpack(letter, struct.pack(letter, real)) == (real,):
            return head + struct.pack(letter, real)
    return b"\xfb" + struct.pack(">d", real)


def spell_integer(kind, width, n):
    seconds, nanoseconds = divmod(n, 10**9)
    match kind:
        case 1 | 12:
            return varint(n % 256 ** (8 if kind == 1 else width))
        case 2:
            return zigzag(n)
        case 3 | 4:
            return (n % 256**width).to_bytes(width, "little" if kind == 3 else "big")
        case 7:
            return msgspec.msgpack.encode(n)
        case 8:
            return (nanoseconds << 34 | seconds).to_bytes(8)
        case 9:
            return cbor(1, ~n) if n < 0 else cbor(0, n)
        case 10:
            return b"".join(
                tag + varint(k % 2**64) for tag, k in ((b"\x08", seconds), (b"\x10", nanoseconds)) if k
            )
    return n.to_bytes(max(n, ~n).bit_length() // 8 + 1, signed=True)
