"""The codec for Kafka records and lines of text. docs/format-records.md describes its frames.

Encoding runs `search.records.scanner` (bytes to tokens), `search.records.assign` (tokens to slots, sources
and strings) and `code_records` (tokens to bits). Decoding runs the same `code_records`, and then the printer.
"""
