"""The fast level: each block stands alone, and signals run through sixteen vector lanes at once.

docs/format-fast.md describes the bytes. The encoder's choices are in search/fast_*.py.
"""
