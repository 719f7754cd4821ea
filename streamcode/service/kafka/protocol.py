"""The requests that aiokafka lacks: those with topic ids (KIP-516) and leader epochs (KIP-320).

Each class picks the newer version where the broker has it, and otherwise one of aiokafka's.
"""

from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any, NamedTuple

from aiokafka.protocol.api import RequestStruct, Response
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.types import (
    Array,
    Boolean,
    CompactArray,
    CompactBytes,
    CompactString,
    Int8,
    Int16,
    Int32,
    Int64,
    Schema,
    String,
)

Versions = dict[int, tuple[int, int]]

NO_ID = bytes(16)
NO_EPOCH = -1
READ_UNCOMMITTED, READ_COMMITTED = 0, 1
_TEXT = CompactString()


class _Uuid:
    encode = staticmethod(bytes)

    @staticmethod
    def decode(data: BytesIO) -> bytes:
        return data.read(16)


def _flexible(**fields: Any) -> Schema:
    return Schema(*fields.items(), tagged_fields=())


def _list(**fields: Any) -> CompactArray:
    return CompactArray(_flexible(**fields))


def _api(key: int, version: int, request: Schema, response: Schema) -> Any:
    names = {"API_KEY": key, "API_VERSION": version}
    answer = type("Response", (Response,), {**names, "SCHEMA": response})
    return type("Request", (RequestStruct,), {**names, "SCHEMA": request, "RESPONSE_TYPE": answer})


def _offered(api: Any, versions: Versions) -> bool:
    oldest, newest = versions.get(api.API_KEY, (0, -1))
    return bool(oldest <= api.API_VERSION <= newest)


_NODES = CompactArray(Int32)
_METADATA = _api(
    3,
    10,
    _flexible(topics=_list(id=_Uuid, name=_TEXT), create=Boolean, cluster_acls=Boolean, topic_acls=Boolean),
    _flexible(
        throttle_time_ms=Int32,
        brokers=_list(node=Int32, host=_TEXT, port=Int32, rack=_TEXT),
        cluster_id=_TEXT,
        controller_id=Int32,
        topics=_list(
            code=Int16,
            name=_TEXT,
            id=_Uuid,
            internal=Boolean,
            partitions=_list(
                code=Int16, number=Int32, leader=Int32, epoch=Int32, replicas=_NODES, isr=_NODES, down=_NODES
            ),
            acls=Int32,
        ),
        acls=Int32,
    ),
)
_FETCH = _api(
    1,
    13,
    _flexible(
        replica=Int32,
        wait_ms=Int32,
        min_bytes=Int32,
        max_bytes=Int32,
        isolation=Int8,
        session=Int32,
        session_epoch=Int32,
        topics=_list(
            id=_Uuid,
            partitions=_list(
                number=Int32, epoch=Int32, offset=Int64, last_epoch=Int32, start=Int64, max_bytes=Int32
            ),
        ),
        forgotten=_list(id=_Uuid, partitions=_NODES),
        rack=_TEXT,
    ),
    _flexible(
        throttle_time_ms=Int32,
        error_code=Int16,
        session=Int32,
        topics=_list(
            id=_Uuid,
            partitions=_list(
                number=Int32,
                code=Int16,
                high_watermark=Int64,
                end=Int64,
                start=Int64,
                aborted=_list(producer=Int64, first=Int64),
                replica=Int32,
                records=CompactBytes,
            ),
        ),
    ),
)
_EPOCH_END = _api(
    23,
    3,
    Schema(
        ("replica", Int32),
        (
            "topics",
            Array(
                ("name", String()),
                ("partitions", Array(("number", Int32), ("epoch", Int32), ("wanted", Int32))),
            ),
        ),
    ),
    Schema(
        ("throttle_time_ms", Int32),
        (
            "topics",
            Array(
                ("name", String()),
                ("partitions", Array(("code", Int16), ("number", Int32), ("epoch", Int32), ("end", Int64))),
            ),
        ),
    ),
)
_CREATE_TOPICS = _api(
    19,
    5,
    _flexible(
        topics=_list(
            name=_TEXT,
            partitions=Int32,
            replicas=Int16,
            assignments=_list(number=Int32, nodes=_NODES),
            config=_list(name=_TEXT, value=_TEXT),
        ),
        timeout_ms=Int32,
        validate_only=Boolean,
    ),
    _flexible(
        throttle_time_ms=Int32,
        topics=_list(
            name=_TEXT,
            code=Int16,
            message=_TEXT,
            partitions=Int32,
            replicas=Int16,
            config=_list(name=_TEXT, value=_TEXT, read_only=Boolean, source=Int8, sensitive=Boolean),
        ),
    ),
)


class NotOfferedError(Exception):
    """The broker is too old for a request, or is not Apache Kafka."""


class Leader(NamedTuple):
    node: int  # -1 while there is none
    epoch: int
    replicas: int


class Topic(NamedTuple):
    """A topic that does not exist has no `leaders`. Brokers before Kafka 2.8 give `NO_ID` and `NO_EPOCH`."""

    name: str
    id: bytes
    leaders: dict[int, Leader]


class Metadata(NamedTuple):
    """Asks about brokers and `topics`, and never makes the broker create one."""

    topics: Sequence[str] = ()

    def prepare(self, versions: Versions) -> Any:
        if _offered(_METADATA, versions):
            return _METADATA([(NO_ID, name) for name in self.topics], False, False, False)
        return MetadataRequest(list(self.topics), allow_auto_topic_creation=False).prepare(versions)

    @staticmethod
    def answers(response: Any) -> Iterator[tuple[int, Topic]]:
        """Each topic, after its error code."""
        for code, name, *rest in response.topics:
            if response.API_VERSION == _METADATA.API_VERSION:
                leaders = {each[1]: Leader(each[2], each[3], len(each[4])) for each in rest[2]}
                yield code, Topic(name, rest[0], leaders)
            else:
                leaders = {each[1]: Leader(each[2], NO_EPOCH, len(each[3])) for each in rest[1]}
                yield code, Topic(name, NO_ID, leaders)


class Place(NamedTuple):
    """Where to fetch from. The broker refuses if the topic's id, or its leader's epoch, is another."""

    topic: str
    id: bytes
    partition: int
    epoch: int
    offset: int
    max_bytes: int


class Slice(NamedTuple):
    """What a fetch brought from one partition."""

    code: int
    end: int  # the last stable offset
    aborted: Sequence[tuple[int, int]]
    data: bytes


class Fetch(NamedTuple):
    """Reads committed records from `places`, each in a different partition."""

    places: Sequence[Place]
    wait: float
    min_bytes: int
    max_bytes: int

    def prepare(self, versions: Versions) -> Any:
        limits = max(0, round(self.wait * 1000)), self.min_bytes, self.max_bytes, READ_COMMITTED
        if _offered(_FETCH, versions) and all(each.id != NO_ID for each in self.places):
            by_id = [
                (each.id, [(each.partition, each.epoch, each.offset, NO_EPOCH, -1, each.max_bytes)])
                for each in self.places
            ]
            return _FETCH(-1, *limits, 0, -1, by_id, [], "")
        by_name = [(each.topic, [(each.partition, each.offset, each.max_bytes)]) for each in self.places]
        return FetchRequest(*limits, by_name).prepare(versions)

    def answers(self, response: Any) -> list[Slice | None]:
        """A slice for each place. A fetch that a quota throttled has none."""
        found = {
            (topic, number): Slice(code, end, aborted or (), data or b"")
            for topic, partitions in response.topics
            for number, code, _, end, _, aborted, *_, data in partitions
        }
        refusal = Slice(response.error_code, -1, (), b"") if getattr(response, "error_code", 0) else None
        return [
            found.get((each.id, each.partition)) or found.get((each.topic, each.partition), refusal)
            for each in self.places
        ]


class EpochEnd(NamedTuple):
    """OffsetForLeaderEpoch: asks the leader of epoch `current` where the records of epoch `wanted` end."""

    topic: str
    partition: int
    current: int
    wanted: int

    def prepare(self, versions: Versions) -> Any:
        if not _offered(_EPOCH_END, versions):
            raise NotOfferedError
        return _EPOCH_END(-1, [(self.topic, [(self.partition, self.current, self.wanted)])])


class TopicDefaults(NamedTuple):
    """Asks what replication and configuration a new topic would get, without creating it."""

    topic: str

    def prepare(self, versions: Versions) -> Any:
        if not _offered(_CREATE_TOPICS, versions):
            raise NotOfferedError
        return _CREATE_TOPICS([(self.topic, 1, -1, [], [])], 10_000, True)
