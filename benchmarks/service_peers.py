"""The service's peers, each printing its records per CPU-second:  service_peers.py NAME HOSTS TOPIC COUNT"""

import asyncio
import sys
import tempfile
import time


def getmany(hosts, topic, count):
    """Reads and parses, and nothing else."""
    import msgspec
    from aiokafka import AIOKafkaConsumer

    async def read():
        decode, seen = msgspec.json.Decoder().decode, 0
        options = {"auto_offset_reset": "earliest", "isolation_level": "read_committed"}
        async with AIOKafkaConsumer(topic, bootstrap_servers=hosts, **options) as consumer:
            began = time.process_time()
            while seen < count:
                for records in (await consumer.getmany(timeout_ms=1000)).values():
                    for record in records:
                        decode(record.value)
                    seen += len(records)
            return seen / (time.process_time() - began)

    return asyncio.run(read())


def confluent(hosts, topic, count):
    """Reads and parses as most programs do."""
    import json

    from confluent_kafka import Consumer

    consumer = Consumer(
        {"bootstrap.servers": hosts, "group.id": f"peer-{topic}", "auto.offset.reset": "earliest"}
    )
    consumer.subscribe([topic])
    seen, began = len(consumer.consume(1, 60)), time.process_time()
    while seen < count:
        for message in consumer.consume(10_000, 1):
            json.loads(message.value())
            seen += 1
    rate = seen / (time.process_time() - began)
    consumer.close()
    return rate


def quix(hosts, topic, count):
    """Keeps a sum for each key, exactly once, and writes no output."""
    from quixstreams import Application

    began = []

    def add(value, state):
        if not began:
            began.append(time.process_time())
        state.set("sum", state.get("sum", 0.0) + value["value"])

    with tempfile.TemporaryDirectory() as folder:
        options = {
            "auto_offset_reset": "earliest",
            "processing_guarantee": "exactly-once",
            "loglevel": "ERROR",
        }
        app = Application(hosts, consumer_group="quix", state_dir=folder, **options)
        app.dataframe(app.topic(topic)).update(add, stateful=True)
        app.run(count=count, collect=False)
    return count / (time.process_time() - began[0])


if __name__ == "__main__":
    name, hosts, topic, count = sys.argv[1:]
    print({"getmany": getmany, "confluent": confluent, "quix": quix}[name](hosts, topic, int(count)))
