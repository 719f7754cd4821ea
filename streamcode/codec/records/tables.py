"""Hash tables for kernels, with chaining and Fibonacci hashing: numbered keys, and numbered strings.

They only grow. A string is passed as a `text`, its `start` in that, and its `length`.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records.limits import MAX_MODELS, MAX_STRING_BYTES, MAX_STRINGS
from streamcode.codec.records.memory import copy, equal, wide
from streamcode.codec.records.tokens import Text
from streamcode.kernels.jit import bare_kernel, inline, noinline
from streamcode.kernels.scalars import read_word
from streamcode.kernels.structs import Array, Int32, Struct

_FIRST_BITS, _LAST_BITS = 8, 20  # of a bucket's number; a small index stays within a page of memory
_GOLDEN = 0x9E3779B97F4A7C15 - (1 << 64)  # 2**64 over the golden ratio


# Links are 1 more than an entry's number, so that zeros make an empty index.
class Link(Struct):
    key: int
    link: Int32


class Index(Struct):
    count: int
    grown: int  # the bits that its buckets' numbers have gained
    buckets: Annotated[Array, np.int32, 1 << _LAST_BITS]
    entries: Annotated[Array, Link, MAX_MODELS]


class Strings(Struct):
    index: Index
    count: int
    bounds: Annotated[Array, np.int32, MAX_STRINGS + 1]
    text: Annotated[Array, np.uint8, MAX_STRING_BYTES + 32]


@inline
def mix(seed: int, value: int) -> int:
    """Hash a `value` into a `seed`. Decoders run this, so it is part of the format."""
    mixed = (seed ^ value) * _GOLDEN
    return mixed ^ (mixed >> 32 & 0xFFFFFFFF)


@inline
def hash_text(text: Text, start: int, length: int) -> int:
    """Hash a string, a word at a time."""
    hashed, end = length * _GOLDEN, start + length
    while start < end:
        word = read_word(text, start) >> np.uint64(8 * max(start + 8 - end, 0))
        hashed = mix(hashed, np.int64(word))  # type: ignore[arg-type]
        start += 8
    return hashed


@inline
def same_text(one: Text, one_at: int, other: Text, other_at: int, length: int) -> bool:
    """Compare two strings: short ones a word at a time, which may read 8 bytes past their ends."""
    if length > 16:
        return bool(equal(one, one_at, other, other_at, length))
    last = max(length - 8, 0)
    differences = read_word(one, one_at) ^ read_word(other, other_at)
    differences |= read_word(one, one_at + last) ^ read_word(other, other_at + last)
    return bool(length == 0 or differences >> np.uint64(8 * max(8 - length, 0)) == 0)


@inline
def _bucket(index: Index, key: int) -> np.uint64:
    return np.uint64(key * _GOLDEN) >> np.uint64(64 - _FIRST_BITS - index.grown)


@inline
def _link(index: Index, number: int) -> None:
    entry = index.entries[number]
    bucket = _bucket(index, entry.key)
    entry.link, index.buckets[bucket] = index.buckets[bucket], number + 1


@noinline
def _grow(index: Index) -> None:
    for bucket in range(1 << _FIRST_BITS + index.grown):
        index.buckets[bucket] = 0
    index.grown += 2
    for number in range(index.count):
        _link(index, number)


@inline
def find(index: Index, key: int) -> int:
    """Return the number of the newest entry with this key, or -1."""
    link: int = index.buckets[_bucket(index, key)]
    while link > 0 and index.entries[link - 1].key != key:
        link = index.entries[link - 1].link
    return link - 1


@inline
def add(index: Index, key: int) -> int:
    """Add an entry with this key, and return its number."""
    if index.count >> _FIRST_BITS - 1 + index.grown and _FIRST_BITS + index.grown < _LAST_BITS:
        _grow(index)
    index.entries[index.count].key = key
    _link(index, index.count)
    index.count += 1
    return index.count - 1


@inline
def drop_last(index: Index) -> None:
    """Undo the latest `add`."""
    index.count -= 1
    entry = index.entries[index.count]
    index.buckets[_bucket(index, entry.key)] = entry.link


@bare_kernel
def add_all(indexes: NDArray[np.void], keys: NDArray[np.int64]) -> None:
    """Add an entry for each of `keys` to an `Index`, which is given as an array of one."""
    for key in keys:
        add(indexes[0], key)


@inline
def holds(strings: Strings, number: int, text: Text, start: int, length: int) -> bool:
    """Is the string of this `number` the given one?"""
    at = wide(strings.bounds[number])
    return bool(
        strings.bounds[number + 1] - at == length and same_text(strings.text, at, text, start, length)
    )


@inline
def has_room(strings: Strings, count: int, length: int) -> bool:
    """Would `count` more strings fit, of `length` bytes in all?"""
    return strings.count + count <= MAX_STRINGS and strings.bounds[strings.count] + length <= MAX_STRING_BYTES


@inline
def append(strings: Strings, text: Text, start: int, length: int) -> None:
    """Store a string. An encoder also adds its hash to the index, which a decoder has no use for."""
    at = strings.bounds[strings.count]
    copy(strings.text, at, text, start, length)
    strings.count += 1
    strings.bounds[strings.count] = at + length


def string(strings: Any, number: int) -> bytes:
    """Read a string from Python."""
    start, end = strings["bounds"][number : number + 2]
    return bytes(strings["text"][start:end])
