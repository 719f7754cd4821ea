"""Kafka, messages, the pipeline, metrics and pages."""
