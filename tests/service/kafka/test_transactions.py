"""What the service relies on in Kafka and aiokafka, and the traps that it steps around."""

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError

from tests.support.kafka import consume, create_topic, eventually


async def test_a_new_producer_fences_the_old_one_and_readers_never_see_its_records(kafka, topic):
    name = await create_topic(kafka.address, topic())
    async with AIOKafkaProducer(bootstrap_servers=kafka.address, transactional_id=name) as old:
        await old.begin_transaction()
        await old.send_and_wait(name, b"old")
        async with AIOKafkaProducer(bootstrap_servers=kafka.address, transactional_id=name) as new:
            async with new.transaction():
                await new.send_and_wait(name, b"new")
            with pytest.raises(KafkaError):
                await old.commit_transaction()
    assert [record.value for record in await eventually(lambda: consume(kafka.address, name))] == [b"new"]


async def test_aiokafka_commits_after_a_rejected_send(kafka, topic):
    name = await create_topic(kafka.address, topic(), config={"max.message.bytes": "1000"})
    async with AIOKafkaProducer(bootstrap_servers=kafka.address, transactional_id=name) as producer:
        await producer.begin_transaction()
        await producer.send_and_wait(name, b"small")
        rejected = await producer.send(name, bytes(2000))
        await producer.commit_transaction()
    assert isinstance(rejected.exception(), MessageSizeTooLargeError)
    assert [record.value for record in await eventually(lambda: consume(kafka.address, name))] == [b"small"]
