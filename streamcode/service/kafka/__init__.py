"""The little of Kafka that the service needs, on aiokafka: connecting, topics, reading and writing.

aiokafka is pinned to one minor version, because these parts of it are used and are not public:

- The admin client's `_send_request` and `_client` (`cluster.Client`), so that the requests below share its
  connections.
- `MetadataRequest` (`topics.leaders`): `describe_topics` would let the broker create a missing topic.
- `FetchRequest` and `OffsetRequest` (`reader`), with `codec` and `calc_crc32c` (`log_format`): the consumer
  makes a Python object of each record, which costs more than coding it. Only speed needs these.
- `conn.create_conn` and `collect_hosts` (`Cluster.check`): the clients log why a broker shut them out, and
  raise an error that does not say.
- `AIOKafkaProducer.client` (`Writer`), to refresh metadata when a partition has only just been added.
- `AIOKafkaProducer._sender` (`open_writer`): `stop` waits for ever to deliver what a failed commit left.

`tests/service` runs all of them against a broker, and so shows whether another version works.
"""
