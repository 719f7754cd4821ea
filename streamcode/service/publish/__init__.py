"""`publish`: files and pipes as Kafka records, and sending those to a topic."""
