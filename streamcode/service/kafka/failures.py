"""What brokers and the network can cause: which failures pass, trying again, and plain words for them."""

import asyncio
import errno
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiokafka import errors

Result = TypeVar("Result")

RETRY_SECONDS = 30
KAFKA_ERRORS = (errors.KafkaError, TimeoutError, ConnectionError)
ACL_ERRORS = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
)
_PASSING = (
    TimeoutError,
    ConnectionError,
    errors.KafkaConnectionError,
    errors.ConcurrentTransactions,
    errors.CorruptRecordException,
    errors.ReplicaNotAvailableError,
)
# Fenced or unknown leader epoch, offset not available, unknown or inconsistent topic id: aiokafka lacks them.
_STALE_METADATA_CODES = (74, 75, 78, 100, 103)


class TopicGoneError(errors.KafkaError):  # type: ignore[misc]
    """The topic that was being read has been deleted, though another may have its name by now."""


class TokenError(errors.KafkaError):  # type: ignore[misc]
    """No token could be had. The message holds no secret."""

    retriable = True


def raise_for_code(code: int, *details: object) -> None:
    """Raise aiokafka's exception for a response's error code, unless that is 0."""
    if code:
        kind = errors.NotLeaderForPartitionError if code in _STALE_METADATA_CODES else errors.for_code(code)
        raise kind(*filter(None, details))


def may_pass(error: BaseException) -> bool:
    """Whether the same request may succeed later."""
    return isinstance(error, _PASSING) or getattr(error, "retriable", False)


async def retrying(attempt: Callable[[], Awaitable[Result]], seconds: float = RETRY_SECONDS) -> Result:
    """Repeat `attempt` with exponential backoff, for as long as its failures may pass and `seconds` last."""
    deadline, backoff = time.monotonic() + seconds, 0.01
    while True:
        try:
            return await attempt()
        except KAFKA_ERRORS as error:
            if not may_pass(error) or time.monotonic() >= deadline:
                raise
        await asyncio.sleep(backoff)
        backoff = min(2 * backoff, 0.5)


def in_words(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if getattr(error.__cause__, "errno", None) in (errno.EMFILE, errno.ENFILE):
        return "this process may open no more files; raise `ulimit -n`"
    if isinstance(error, errors.NodeNotReadyError | errors.KafkaConnectionError):
        return "no connection to a broker"
    if type(error) in (errors.KafkaError, TopicGoneError, TokenError):
        return str(error.args[0])
    return " ".join(str(error.__cause__ or error).split()) or type(error).__name__
