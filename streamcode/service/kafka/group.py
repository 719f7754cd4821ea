"""Consumer groups: their committed offsets, and membership by the classic protocol with range assignment.

A member here only holds partitions, and fetches nothing. It goes on holding them through a rebalance, so its
user needs another means, such as transactional ids, to keep a former owner from writing.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import errors
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment as Assignment
from aiokafka.coordinator.protocol import ConsumerProtocolMemberMetadata as Subscription
from aiokafka.protocol.commit import OffsetCommitRequest, OffsetFetchRequest
from aiokafka.protocol.group import HeartbeatRequest, JoinGroupRequest, LeaveGroupRequest, SyncGroupRequest

from streamcode.service.kafka.client import GROUP, PROBE_SECONDS, REQUEST_SECONDS, Client, Coordinator
from streamcode.service.kafka.failures import (
    ACL_ERRORS,
    KAFKA_ERRORS,
    RETRY_SECONDS,
    in_words,
    may_pass,
    retrying,
)

log = logging.getLogger("streamcode")

HEARTBEAT_SECONDS = 0.5
GROUP_REFUSALS = (*ACL_ERRORS, errors.InvalidSessionTimeoutError, errors.InconsistentGroupProtocolError)
_REJOIN = (errors.RebalanceInProgressError, errors.IllegalGenerationError, errors.UnknownMemberIdError)
_RECOUNT_SECONDS = 2  # how soon a new partition is noticed


async def committed_offset(
    client: Client, group: str, topic: str, partition: int, seconds: float = RETRY_SECONDS
) -> tuple[int | None, str]:
    """The group's offset in a partition, if it has one, and the metadata that was committed with it."""

    def code_of(response: Any) -> int:
        return int(getattr(response, "error_code", 0) or response.topics[0][1][0][3])

    coordinator = Coordinator(client, GROUP, group)
    request = OffsetFetchRequest(group, [(topic, [partition])])
    _, offset, metadata, _ = (await retrying(lambda: coordinator.ask(request, code_of), seconds)).topics[0][
        1
    ][0]
    return None if offset < 0 else offset, metadata or ""


async def commit_offset(
    client: Client, group: str, topic: str, partition: int, offset: int, metadata: str = ""
) -> None:
    """Commit an offset for a group that has no members."""
    coordinator = Coordinator(client, GROUP, group)
    request = OffsetCommitRequest(group, -1, "", -1, [(topic, [(partition, offset, metadata)])])
    await retrying(lambda: coordinator.ask(request, lambda response: response.topics[0][1][0][1]))


class Member:
    """A member of `group`, whose members share the partitions of `topic`.

    Args:
        client: The connections.
        group: The group's name.
        topic: The topic. If it is deleted, its partitions stay assigned.
        session_timeout: The seconds of silence after which the group drops a member.
        assigned: Called with this member's partitions after each rebalance.
    """

    def __init__(
        self,
        client: Client,
        group: str,
        topic: str,
        session_timeout: float,
        assigned: Callable[[set[int]], None],
    ) -> None:
        self._client, self._group, self._topic, self._assigned = client, group, topic, assigned
        self._coordinator = Coordinator(client, GROUP, group)
        self._session_timeout = session_timeout
        self._id, self._generation, self._leads, self._partitions = "", -1, False, 0
        self._confirmed = -float("inf")  # when the last request that succeeded was sent
        self._heard = asyncio.Event()
        self._holding: tuple[int, set[int]] = -1, set()  # the last assignment, with its generation

    async def run(self) -> None:
        """Join, and stay until cancelled. Only `GROUP_REFUSALS` end it."""
        joined = False
        while True:
            try:
                if not joined:
                    await self._join()
                    joined = True
                joined = await self._beat()
            except GROUP_REFUSALS:
                raise
            except _REJOIN as error:
                joined = False
                if isinstance(error, errors.UnknownMemberIdError):
                    self._id = ""
                continue
            except KAFKA_ERRORS as error:
                level = logging.DEBUG if may_pass(error) else logging.WARNING
                log.log(level, "Consumer group: %s.", in_words(error))
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def confirm(self) -> None:
        """Wait until the coordinator shows that the last assignment still holds."""
        now = time.monotonic()
        while self._confirmed < now:
            await self._heard.wait()

    async def commit(self, offsets: Mapping[int, tuple[int, str]]) -> None:
        """Commit an offset and its metadata for each of these partitions that is still this member's."""

        def code_of(response: Any) -> int:
            return next((code for _, code in response.topics[0][1] if code), 0)

        async def ask() -> None:
            generation, held = self._holding
            if ours := [(number, *offset) for number, offset in offsets.items() if number in held]:
                request = OffsetCommitRequest(self._group, generation, self._id, -1, [(self._topic, ours)])
                try:
                    await self._coordinator.ask(request, code_of)
                except _REJOIN:
                    raise TimeoutError from None  # which passes: `run` is rejoining

        await retrying(ask)

    async def leave(self) -> None:
        """Hand the partitions on at once, if the coordinator can be told."""
        if self._id:
            with suppress(*KAFKA_ERRORS):
                await self._ask(LeaveGroupRequest(self._group, self._id))

    async def _beat(self) -> bool:
        """Return whether the assignment covers every partition, which is the leader's to see to."""
        sent = time.monotonic()
        await self._ask(HeartbeatRequest(self._group, self._generation, self._id), PROBE_SECONDS)
        self._confirmed = sent
        self._heard.set()
        self._heard.clear()
        if not self._leads:
            return True
        with suppress(*KAFKA_ERRORS):  # a broker that hangs must not delay the next heartbeat
            async with asyncio.timeout(HEARTBEAT_SECONDS):
                topic = await self._client.describe(self._topic, _RECOUNT_SECONDS)
                return len(topic.leaders) <= self._partitions
        return True

    async def _join(self) -> None:
        timeout = round(self._session_timeout * 1000)
        protocols = [("range", Subscription(0, [self._topic], b"").encode())]
        patience = self._session_timeout + REQUEST_SECONDS  # the others have that long to join too

        def code_of(response: Any) -> int:
            self._id = response.member_id or self._id
            return 0 if response.error_code == errors.MemberIdRequired.errno else int(response.error_code)

        response = None
        while response is None or response.error_code:
            request = JoinGroupRequest(self._group, timeout, timeout, self._id, None, "consumer", protocols)
            response = await self._coordinator.ask(request, code_of, self._group, patience)
        self._generation, self._leads = response.generation_id, response.leader_id == self._id
        shares = await self._share_out(response.members) if self._leads else []
        synced = await self._ask(
            SyncGroupRequest(self._group, self._generation, self._id, None, shares), patience
        )
        ours = Assignment.decode(synced.member_assignment).partitions() if synced.member_assignment else []
        self._holding = self._generation, {number for topic, number in ours if topic == self._topic}
        self._assigned(self._holding[1])

    async def _share_out(self, members: list[Any]) -> list[tuple[str, bytes]]:
        """Give each topic's members a range of its partitions."""
        wishes = {member[0]: Subscription.decode(member[-1]).subscription for member in members}
        shares: dict[str, list[tuple[str, list[int]]]] = {member: [] for member in wishes}
        for topic in {topic for topics in wishes.values() for topic in topics}:
            count = len((await self._client.describe(topic)).leaders)
            if topic == self._topic:
                count = self._partitions = max(count, self._partitions)
            takers = sorted(member for member in wishes if topic in wishes[member])
            for place, member in enumerate(takers):
                first, end = (-(-count * each // len(takers)) for each in (place, place + 1))
                shares[member].append((topic, list(range(first, end))))
        return [(member, Assignment(0, share, b"").encode()) for member, share in shares.items()]

    async def _ask(self, request: Any, seconds: float = REQUEST_SECONDS) -> Any:
        return await self._coordinator.ask(request, lane=self._group, seconds=seconds)
