"""The little of Kafka that the service needs, on aiokafka: connecting, topics, reading and writing."""
