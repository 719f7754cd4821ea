"""The little of Kafka that the service needs: connecting, topics, groups, reading and writing.

It is built on aiokafka's connections, request classes and batch builder, not on its consumer and producer.
Those take connections of their own for every transactional id, know no topic ids or leader epochs, let the
broker create any topic that they ask about, and make a Python object of each record.

aiokafka is pinned to one minor version, because these parts of it are used and are not public: `conn`,
`protocol`, `coordinator.protocol`, `record`, `codec`, and the admin client's `_send_request` and
`_send_to_controller`. `tests/service` runs all of them against a broker, and so shows whether another works.
"""
