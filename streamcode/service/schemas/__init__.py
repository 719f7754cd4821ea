"""Where encoders get Avro and Protobuf schemas: from files, and from a schema registry. Decoders need none."""
