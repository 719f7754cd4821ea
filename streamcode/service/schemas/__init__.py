"""Where encoders get Avro and Protobuf schemas: from files or a schema registry. Decoders need none."""
