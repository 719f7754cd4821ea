"""The codec for Kafka records and lines of text. docs/format-records.md describes its frames.

Encoding runs `scanner` (text to tokens), `assign` (tokens to sources and strings) and `walk` (tokens to
bits). Decoding runs the same `walk`, and then `printer`.
"""
