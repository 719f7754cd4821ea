"""Frames outside Kafka, as segment files in a folder or a bucket. docs/format-archive.md is the format."""
