"""A few connections to each broker, which every partition and topic of a process shares.

A broker answers a connection's requests one by one, so a request has a connection to itself until it is
answered. Connections are pooled in lanes, so that long polls, throttled reads and writes never hold up each
other or the short requests. Their number grows with the brokers and groups, and not with the partitions.
"""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import AIOKafkaConnection, collect_hosts, create_conn
from aiokafka.protocol.coordination import FindCoordinatorRequest

from streamcode.service.kafka.failures import raise_for_code
from streamcode.service.kafka.protocol import Metadata, Topic

Address = tuple[str, int]

REQUEST_SECONDS = 25  # Event Hubs wants over 20
PROBE_SECONDS = 5
LANE_CONNECTIONS = 4
GROUP, TRANSACTION = 0, 1  # kinds of coordinator
_IDLE_MS = 180_000  # Azure drops idle connections in silence after 240 s
_NO_TIMEOUT_MS = 1 << 31  # each request has its own
_FAVOURITE_SECONDS = 30
_UNREACHABLE = (errors.KafkaConnectionError, TimeoutError)


@dataclass
class _Lane:
    free: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(LANE_CONNECTIONS))
    idle: list[AIOKafkaConnection] = field(default_factory=list)


class Client(AIOKafkaAdminClient):  # type: ignore[misc]
    """aiokafka's admin client on pooled connections, which also sends any other request.

    Args:
        hosts: The bootstrap servers.
        security: The arguments of `create_conn` for TLS and SASL.
    """

    def __init__(self, hosts: str, security: dict[str, Any]) -> None:
        super().__init__(bootstrap_servers=hosts, request_timeout_ms=REQUEST_SECONDS * 1000)
        self.polls: dict[int, Any] = {}  # the long polls of each broker, which `fetching` keeps here
        self._security = security
        self._bootstrap = [(host, port) for host, port, _ in collect_hosts(hosts)]
        self._nodes: dict[int, Address] = {}
        self._controller = -1
        # One broker answers for a while, since another may not yet know what this one has said.
        self._favourite: tuple[Address | None, float] = None, 0.0
        self._lanes = defaultdict[tuple[Address, str], _Lane](_Lane)
        self._connections: set[AIOKafkaConnection] = set()
        self._topics: dict[str, tuple[float, Topic]] = {}
        self._asking = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def close(self) -> None:
        for polls in self.polls.values():
            polls.stop()
        if closing := [connection.close() for connection in list(self._connections)]:
            await asyncio.wait(closing, timeout=1)

    async def send(
        self, node: int | None, request: Any, lane: str = "", seconds: float = REQUEST_SECONDS
    ) -> Any:
        """Send a request to the broker with this node id, or to the first that answers within `seconds`."""
        if node is not None:
            if node not in self._nodes:
                await self._metadata()
            if node not in self._nodes:
                raise errors.LeaderNotAvailableError(f"broker {node} is not in the cluster")
            return await self._exchange(self._nodes[node], request, lane, seconds)
        favourite, since = self._favourite
        if time.monotonic() - since > _FAVOURITE_SECONDS:
            favourite = None
        known = random.sample(list(self._nodes.values()), len(self._nodes))
        addresses = list(dict.fromkeys(filter(None, [favourite, *known, *self._bootstrap])))
        while True:
            address = addresses.pop(0)
            try:
                response = await self._exchange(address, request, lane, seconds)
            except _UNREACHABLE:
                if not addresses:
                    raise
            else:
                if address != favourite:
                    self._favourite = address, time.monotonic()
                return response

    async def describe(self, topic: str, max_age: float = 0) -> Topic:
        """A topic as it was at most `max_age` seconds ago. Those who ask together share one request."""
        oldest = time.monotonic() - max_age
        if topic not in self._topics or self._topics[topic][0] < oldest:
            async with self._asking[topic]:
                if topic not in self._topics or self._topics[topic][0] < oldest:
                    asked = time.monotonic()
                    ((code, found),) = Metadata.answers(await self._metadata(topic))
                    if code != errors.UnknownTopicOrPartitionError.errno:
                        raise_for_code(code, topic)
                    self._topics[topic] = asked, found
        return self._topics[topic][1]

    def last_described(self, topic: str) -> Topic:
        """What `describe` last found."""
        return self._topics[topic][1]

    async def coordinator(self, kind: int, name: str) -> int:
        """The broker that coordinates a `GROUP` or a `TRANSACTION`."""
        response = await self.send(None, FindCoordinatorRequest(name, kind), "metadata", PROBE_SECONDS)
        raise_for_code(response.error_code, name)
        self._nodes[response.coordinator_id] = response.host, response.port
        return int(response.coordinator_id)

    async def _metadata(self, *topics: str) -> Any:
        response = await self.send(None, Metadata(topics), "metadata", PROBE_SECONDS)
        self._nodes = {node: (host, port) for node, host, port, _ in response.brokers}
        self._controller = response.controller_id
        return response

    async def _send_request(self, request: Any, node_id: int | None = None) -> Any:
        return await self.send(node_id, request)

    async def _send_to_controller(self, request: Any) -> Any:
        await self._metadata()
        with suppress(*_UNREACHABLE, errors.LeaderNotAvailableError):
            return await self.send(self._controller, request)
        return await self.send(None, request)  # without ZooKeeper, any broker passes it on

    async def _exchange(self, address: Address, request: Any, name: str, seconds: float) -> Any:
        lane = self._lanes[address, name]
        await lane.free.acquire()
        try:
            connection, response = await self._ask(lane, address, request, seconds)
        except BaseException:
            lane.free.release()
            raise

        def release() -> None:
            lane.idle.append(connection)
            lane.free.release()

        # Over a quota, the broker answers at once and then ignores the connection for this long (KIP-219).
        _after(getattr(response, "throttle_time_ms", 0) / 1000, release)
        return response

    async def _ask(
        self, lane: _Lane, address: Address, request: Any, seconds: float
    ) -> tuple[AIOKafkaConnection, Any]:
        while lane.idle:
            connection = lane.idle.pop()
            # Brokers hang up on a connection that was idle, or whose SASL session has run out.
            with suppress(errors.KafkaConnectionError):
                return connection, await _answer(connection, request, seconds)
        connection = await self._connect(address)
        return connection, await _answer(connection, request, seconds)

    async def _connect(self, address: Address) -> AIOKafkaConnection:
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                connection = await create_conn(
                    *address,
                    client_id="streamcode",
                    request_timeout_ms=_NO_TIMEOUT_MS,
                    max_idle_ms=_IDLE_MS,
                    on_close=lambda closed, _: self._connections.discard(closed),
                    **self._security,
                )
        except OSError as error:
            raise errors.KafkaConnectionError(f"{address[0]}:{address[1]}") from error
        self._connections.add(connection)
        return connection


async def _answer(connection: AIOKafkaConnection, request: Any, seconds: float) -> Any:
    try:
        async with asyncio.timeout(seconds):
            return await connection.send(request)
    except BaseException:
        connection.close()  # an answer may still be on its way
        raise


def _after(seconds: float, call: Callable[[], None]) -> None:
    if seconds > 0:
        asyncio.get_running_loop().call_later(seconds, call)
    else:
        call()


@dataclass
class Coordinator:
    """Sends requests to the coordinator of a group or a transactional id, and follows it if it moves."""

    client: Client
    kind: int
    name: str
    _node: int | None = None

    async def ask(
        self,
        request: Any,
        code_of: Callable[[Any], int] = lambda response: response.error_code,
        lane: str = "",
        seconds: float = REQUEST_SECONDS,
    ) -> Any:
        """Return the response, or raise the error that `code_of` finds in it."""
        node, self._node = self._node, None
        if node is None:
            node = await self.client.coordinator(self.kind, self.name)
        response = await self.client.send(node, request, lane, seconds)
        code = code_of(response)
        if not errors.for_code(code).retriable:
            self._node = node
        raise_for_code(code, self.name)
        return response
