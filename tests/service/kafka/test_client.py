"""Quotas, SASL sessions and ACLs on a real broker, and the connections that many partitions share."""

import asyncio
import os
import resource

import pytest
from aiokafka import errors
from aiokafka.protocol.admin import CreateAclsRequest
from aiokafka.protocol.types import Array, Boolean, Float64, Int32, Schema, String

from streamcode.codec.records.batch import Record
from streamcode.service.estimate import estimate_topic
from streamcode.service.kafka import protocol
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.live.options import LiveOptions
from streamcode.service.pipeline import PipelineOptions
from streamcode.service.publish.publication import Publication
from tests.support.kafka import BRIEF, LIMITED, PASSWORD, THROTTLED, consume, eventually
from tests.support.rig import reading

TOPIC, GROUP, TRANSACTIONAL_ID = 2, 3, 5
LITERAL, PREFIXED, ALLOW = 3, 4, 3
READ, WRITE, CREATE, DESCRIBE_CONFIGS = 3, 4, 5, 10


def as_user(kafka, name):
    return Cluster(kafka.addresses["SASL_PLAINTEXT"], sasl="PLAIN", username=name, password=PASSWORD)


class FetchQuota:
    """AlterClientQuotas, which aiokafka lacks."""

    def __init__(self, user, rate):
        self._entry = [("user", user)], [("consumer_byte_rate", rate, False)]

    def prepare(self, versions):
        entity = Array(("type", String()), ("name", String()))
        changes = Array(("key", String()), ("value", Float64), ("remove", Boolean))
        request = Schema(("entries", Array(("entity", entity), ("changes", changes))), ("check", Boolean))
        return protocol._api(49, 0, request, Schema(("throttle_time_ms", Int32)))([self._entry], False)


async def test_a_quota_slows_reading_and_breaks_nothing(rig, kafka, monkeypatch):
    answers, throttled = protocol.Fetch.answers, []

    def counting(self, response):
        throttled.append(not response.topics)
        return answers(self, response)

    monkeypatch.setattr(protocol.Fetch, "answers", counting)
    async with rig.cluster.connect() as client:
        await client.send(None, FetchQuota(THROTTLED, 100_000))
    await rig.create()
    await rig.send(3000)
    rig.cluster = as_user(kafka, THROTTLED)
    async with rig.worker() as tally:
        assert (await estimate_topic(rig.cluster, rig.input, PipelineOptions(), 10**6)).records == 3000
        await rig.comes_back()
    assert any(throttled)
    assert tally.totals["recovery"] == 1


async def test_sasl_sessions_that_run_out_cost_no_recovery_and_no_alarm(rig, kafka, caplog):
    await rig.create(2)
    rig.cluster = as_user(kafka, BRIEF)
    async with rig.worker() as tally:
        await tally.reaches("recovery", 2)
        caplog.clear()
        async with rig.load():
            await asyncio.sleep(2.5)
        await rig.comes_back()
    assert (tally.totals["recovery"], tally.totals["abort"], tally.totals["rebalance"]) == (2, 0, 1)
    assert not [each for each in caplog.records if each.name == "streamcode" and each.levelname != "INFO"]


async def test_each_command_works_with_the_acls_that_the_manual_lists(rig, kafka, streamcode, tmp_path):
    admin, rig.cluster = rig.cluster, as_user(kafka, LIMITED)

    async def allow(kind, name, *operations, pattern=LITERAL):
        async with admin.connect() as client:
            for operation in operations:
                request = CreateAclsRequest(kind, name, pattern, f"User:{LIMITED}", "*", operation, ALLOW)
                assert (await client.send(None, request)).creation_responses[0][0] == 0
        await asyncio.sleep(0.1)  # the broker hears of it from the controller

    def publish():
        return Publication(rig.cluster, rig.input).run(iter([[Record(b"a", b"1.5")] * 9]), asyncio.Event())

    with pytest.raises(errors.TopicAuthorizationFailedError):
        await publish()
    await allow(TOPIC, rig.input, CREATE, WRITE, DESCRIBE_CONFIGS)
    await publish()

    await allow(TOPIC, rig.input, READ)
    assert (await estimate_topic(rig.cluster, rig.input, PipelineOptions(), 100)).records == 9

    await allow(TOPIC, rig.output, CREATE, READ, WRITE, DESCRIBE_CONFIGS)
    await allow(GROUP, rig.group, READ)
    await allow(GROUP, f"streamcode.{rig.output}.owner", READ)
    await allow(TRANSACTIONAL_ID, f"streamcode.{rig.output}.", WRITE, pattern=PREFIXED)
    async with rig.worker() as tally:
        await eventually(lambda: tally.totals["records"] or tally.task.done())
    assert await rig.restored() == await rig.sent()

    login = ("--kafka", rig.cluster.hosts, "--sasl", "PLAIN", "--username", LIMITED)
    for command in (
        ("verify", "--input", rig.input, "--frames", rig.output),
        ("offload", "--input", rig.output, "--to", tmp_path / "kept", "--until-end"),
    ):
        done = streamcode(*command, *login, env=os.environ | {"STREAMCODE_PASSWORD": PASSWORD})
        assert done.returncode == 0, done.stderr

    live = LiveOptions(forecast_output=f"{rig.input}.forecasts")
    await allow(TOPIC, f"{rig.output}.state", CREATE, READ, WRITE, DESCRIBE_CONFIGS)
    for name in filter(None, (live.forecast_output, live.score_topic)):
        await allow(TOPIC, name, CREATE, WRITE, DESCRIBE_CONFIGS)
    await publish()
    async with rig.worker(live=live) as tally:
        await eventually(lambda: tally.totals["records"] or tally.task.done())

    copy = f"{rig.input}.copy"
    await allow(TOPIC, copy, CREATE, READ, WRITE, DESCRIBE_CONFIGS)
    await allow(GROUP, "streamcode-restore.", READ, pattern=PREFIXED)
    await allow(TRANSACTIONAL_ID, "streamcode-restore.", WRITE, pattern=PREFIXED)
    await rig.restore(copy)

    async def copied():
        return len(await consume(rig.address, copy)) == 18

    await eventually(copied)


async def test_a_worker_with_only_the_acls_of_the_first_release_still_works(rig, kafka):
    await rig.create()
    await rig.send(10)
    grants = [(TOPIC, rig.input, READ), (GROUP, rig.group, READ)]
    grants += [(TRANSACTIONAL_ID, f"streamcode.{rig.output}.0", WRITE)]
    grants += [(TOPIC, rig.output, each) for each in (CREATE, READ, WRITE, DESCRIBE_CONFIGS)]
    async with rig.cluster.connect() as client:
        for kind, name, operation in grants:
            await client.send(
                None, CreateAclsRequest(kind, name, LITERAL, f"User:{LIMITED}", "*", operation, ALLOW)
            )
    await asyncio.sleep(0.1)
    rig.cluster = as_user(kafka, LIMITED)
    async with rig.worker():
        await rig.comes_back()


async def test_two_hundred_partitions_fit_in_a_hundred_descriptors(rig):
    await rig.create(200)
    await rig.send([{**reading(number), "partition": number % 200} for number in range(400)])
    with rig.process(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))) as served:
        metrics = await served.reaches("records_total", 400)
    assert (metrics["recoveries_total"], metrics["aborts_total"]) == (200, 0)
