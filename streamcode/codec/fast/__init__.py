"""The fast level: each block stands alone, and signals run through sixteen vector lanes at once.

docs/format-fast.md describes the bytes.
"""

from streamcode.codec.fast.blocks import MIN_VALUES, decode, encode

__all__ = ["MIN_VALUES", "decode", "encode"]
