"""Real brokers for the tests, and plain ways to write to them and read from them."""

import asyncio
import base64
import inspect
import json
import subprocess
import time
import uuid
from contextlib import asynccontextmanager

import pytest
import trustme
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete

from deploy.kafka.broker import Broker, BrokerError, Brokers, jars

USER, PASSWORD = "tester", "only-for-this-broker"
# These log in on the listener without TLS, whose sessions last a second. The last needs ACLs.
BRIEF, THROTTLED, LIMITED = "brief", "throttled", "limited"
SIGNING_KEY = b"signs tokens for this broker and no other"
_MODULE = "org.apache.kafka.common.security"


def base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _secured(folder):
    """Settings for listeners with TLS and SASL, under certificates made for this run."""
    store = folder / "broker.p12"
    common = ["-alias", "broker", "-keystore", store, "-storepass", PASSWORD, "-J-XX:TieredStopAtLevel=1"]
    subject = ["-keyalg", "EC", "-dname", "CN=localhost", "-ext", "san=ip:127.0.0.1"]
    for step in (["-genkeypair", *subject], ["-exportcert", "-rfc", "-file", folder / "broker.pem"]):
        subprocess.run(["keytool", *step, *common], check=True, capture_output=True)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "clients.pem")
    client = authority.issue_cert(USER, common_name=USER)
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    client.private_key_pem.write_to_path(folder / "client.key")
    scram = f"{_MODULE}.scram.ScramLoginModule required;"
    key = {"kty": "oct", "kid": "test", "alg": "HS256", "k": base64url(SIGNING_KEY)}
    (folder / "jwks.json").write_text(json.dumps({"keys": [key]}))
    oauth = "listener.name.sasl_ssl.oauthbearer"
    users = " ".join(f'user_{name}="{PASSWORD}"' for name in (BRIEF, THROTTLED, LIMITED))
    return {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": ";".join(f"User:{name}" for name in ("ANONYMOUS", USER, BRIEF, THROTTLED)),
        "quota.window.num": 2,  # so that a throttle is short
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.connections.max.reauth.ms": 1000,
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
            f"{_MODULE}.plain.PlainLoginModule required {users};"
        ),
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.location": store,
        "ssl.keystore.password": PASSWORD,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "clients.pem",
        "ssl.principal.mapping.rules": "RULE:.*CN=([^,]*).*/$1/",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        "sasl.oauthbearer.jwks.endpoint.url": (folder / "jwks.json").as_uri(),
        "sasl.oauthbearer.expected.audience": "kafka",
        "sasl.oauthbearer.expected.issuer": "tests",
        f"{oauth}.sasl.jaas.config": f"{_MODULE}.oauthbearer.OAuthBearerLoginModule required;",
        f"{oauth}.sasl.server.callback.handler.class": (
            f"{_MODULE}.oauthbearer.OAuthBearerValidatorCallbackHandler"
        ),
        f"{oauth}.connections.max.reauth.ms": 3_600_000,  # so that a session ends with its token
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{_MODULE}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        ),
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
    }


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """This test process's own broker. A test may restart it, but must leave it running."""
    folder = tmp_path_factory.mktemp("kafka")
    users = [f"SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
    try:
        jars()
        broker = Broker(
            folder,
            listeners=["SSL", "SASL_SSL", "SASL_PLAINTEXT"],
            # Tests trim logs themselves. Retention would take their backdated records at any moment.
            settings=_secured(folder) | {"log.initial.task.delay.ms": 3_600_000},
            scram=users,
            flags=[f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={(folder / 'jwks.json').as_uri()}"],
        )
        broker.start()
    except BrokerError as error:
        pytest.fail(str(error), pytrace=False)
    yield broker
    broker.kill()


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    """A cluster of three. A test may kill its nodes, but must leave them running."""
    with Brokers(tmp_path_factory.mktemp("brokers")) as cluster:
        yield cluster


@pytest.fixture
def topic():
    """Makes names that no other test uses."""
    return lambda stem="topic": f"{stem}-{uuid.uuid4().hex[:8]}"


@asynccontextmanager
async def administering(address):
    admin = AIOKafkaAdminClient(bootstrap_servers=address)
    await admin.start()
    try:
        yield admin
    finally:
        await admin.close()


async def create_topic(address, name, partitions=1, config=None, replicas=1):
    async with administering(address) as admin:
        answer = await admin.create_topics([NewTopic(name, partitions, replicas, topic_configs=config)])
        assert answer.topic_errors[0][1] == 0, answer

        async def listed():  # the controller answers before the brokers know
            return name in await admin.list_topics()

        await eventually(listed)
    return name


async def delete_topic(address, name):
    async with administering(address) as admin:
        await admin.delete_topics([name])

        async def gone():
            return name not in await admin.list_topics()

        await eventually(gone)


async def delete_before(address, name, offset):
    """Do to partition 0 what retention would."""
    async with administering(address) as admin:
        await admin.delete_records({TopicPartition(name, 0): RecordsToDelete(offset)})


async def move_offset(address, group, name, offset):
    async with AIOKafkaConsumer(bootstrap_servers=address, group_id=group) as consumer:
        consumer.assign([TopicPartition(name, 0)])
        await consumer.commit({TopicPartition(name, 0): offset})


async def produce(address, name, records, **options):
    """Send records, each a value or a dict of `send`'s arguments."""
    async with AIOKafkaProducer(bootstrap_servers=address, enable_idempotence=True, **options) as producer:
        sent = [
            await producer.send(name, **(record if isinstance(record, dict) else {"value": record}))
            for record in records
        ]
        for each in sent:
            await each


async def consume(address, name):
    """Every committed record now in a topic, by partition and offset."""
    options = {"isolation_level": "read_committed", "fetch_max_wait_ms": 50}
    async with AIOKafkaConsumer(bootstrap_servers=address, **options) as consumer:
        async with administering(address) as admin:
            (described,) = await admin.describe_topics([name])
        partitions = [TopicPartition(name, number) for number in range(len(described["partitions"]))]
        consumer.assign(partitions)
        await consumer.seek_to_beginning()
        records = []
        for partition, end in sorted((await consumer.end_offsets(partitions)).items()):
            while await consumer.position(partition) < end:
                records += (await consumer.getmany(partition, timeout_ms=100)).get(partition, [])
        return records


async def eventually(check, seconds=90):
    """Call `check`, which may be async, until it returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        result = check()
        if result := (await result if inspect.isawaitable(result) else result):
            return result
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        await asyncio.sleep(0.1)
