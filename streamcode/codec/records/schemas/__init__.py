"""Avro and Protobuf schemas, compiled to one table that the scanner walks. Only encoders need them."""
