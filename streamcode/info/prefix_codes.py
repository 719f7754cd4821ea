"""Optimal prefix codes, by Huffman's method."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from streamcode.info.measures import as_distribution, entropy


@dataclass(frozen=True)
class PrefixCode:
    """A word of 0s and 1s for each symbol. The mean length is within a bit of the entropy."""

    words: dict[Any, str]
    mean_length: float
    entropy: float


def prefix_code(p: Mapping[Any, float] | ArrayLike) -> PrefixCode:
    """Build the canonical prefix code of least mean length. A list's symbols are its positions.

    Args:
        p: The probability of each symbol, as a mapping or a list.

    >>> prefix_code({"a": 0.5, "b": 0.25, "c": 0.25}).words
    {'a': '0', 'b': '10', 'c': '11'}
    """
    chances = as_distribution(p, dimensions=1)
    symbols = list(p.keys()) if hasattr(p, "keys") else range(len(chances))
    lengths = _lengths(chances.tolist())
    words, word, length = [""] * len(lengths), 0, 0
    for at in sorted(range(len(lengths)), key=lengths.__getitem__):
        word <<= lengths[at] - length
        length = lengths[at]
        words[at] = f"{word:0{length}b}"
        word += 1
    return PrefixCode(dict(zip(symbols, words, strict=True)), float(chances @ lengths), entropy(chances))


def _lengths(chances: list[float]) -> list[int]:
    """Join the two rarest nodes until one is left; a symbol's length is then its depth."""
    heap = sorted((chance, node) for node, chance in enumerate(chances))
    joins: list[tuple[int, int, int]] = []
    while len(heap) > 1:
        (first, left), (second, right) = heapq.heappop(heap), heapq.heappop(heap)
        joins.append((len(chances) + len(joins), left, right))
        heapq.heappush(heap, (first + second, joins[-1][0]))
    depths = [0] * (len(chances) + len(joins))
    for parent, left, right in reversed(joins):
        depths[left] = depths[right] = depths[parent] + 1
    return [max(1, depth) for depth in depths[: len(chances)]]  # a lone symbol still needs a word
