"""Where the brokers are, and how to log in to them."""

import asyncio
import logging
import re
import ssl
from collections import Counter
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from aiokafka import errors
from aiokafka.conn import collect_hosts, create_conn

from streamcode.errors import KafkaError, OptionError
from streamcode.service.kafka.client import PROBE_SECONDS, Client
from streamcode.service.kafka.failures import ACL_ERRORS, KAFKA_ERRORS, TokenError, in_words
from streamcode.service.kafka.protocol import Metadata
from streamcode.service.kafka.tokens import ClientCredentials, MskIam, Tokens

__all__ = ["ACL_ERRORS", "KAFKA_ERRORS", "Client", "Cluster", "in_words"]

Result = TypeVar("Result")
log = logging.getLogger("streamcode")

MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM")


@dataclass(frozen=True)
class Cluster:
    """`hosts` are the bootstrap servers. The rest are the TLS and SASL options of docs/service.md."""

    hosts: str
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    sasl: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    oauth_url: str | None = None
    oauth_scope: str | None = None
    oauth_extensions: Mapping[str, str] = field(default_factory=dict, hash=False)
    aws_region: str | None = None
    _clients: dict[object, Client] = field(default_factory=dict, init=False, repr=False, compare=False)
    _users: Counter[object] = field(default_factory=Counter, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if "@" in self.hosts:  # not quoted, since it may hold a password
            raise OptionError("--kafka takes no credentials: use --sasl, --username and STREAMCODE_PASSWORD")
        if not _are_addresses(self.hosts):
            raise OptionError(f"--kafka is HOST:PORT, or several with commas, not {self.hosts!r}")
        self._check_login()
        if self.key_file and not self.cert_file:
            raise OptionError("--tls-key needs --tls-cert")

    def _check_login(self) -> None:
        mechanism = self._mechanism
        if mechanism and mechanism not in MECHANISMS:
            raise OptionError(f"--sasl is one of {', '.join(MECHANISMS)}, not {self.sasl!r}")
        if mechanism == "AWS_MSK_IAM":
            if self.username:
                raise OptionError("--sasl AWS_MSK_IAM takes no --username: it uses AWS's credentials")
            if not self._region:
                raise OptionError("--sasl AWS_MSK_IAM needs --aws-region, as the brokers' names show none")
        elif self.aws_region:
            raise OptionError("--aws-region needs --sasl AWS_MSK_IAM")
        elif mechanism and not (self.username and self.password):
            raise OptionError("--sasl needs --username, and STREAMCODE_PASSWORD or --password-file")
        if self.username and not mechanism:
            raise OptionError(f"--username needs --sasl: one of {', '.join(MECHANISMS[:-1])}")
        if mechanism != "OAUTHBEARER":
            if self.oauth_url or self.oauth_scope or self.oauth_extensions:
                raise OptionError("the --oauth options need --sasl OAUTHBEARER")
        elif not re.fullmatch(r"https?://[^/@\s]+(/[!-~]*)?", self.oauth_url or ""):
            raise OptionError(
                "--sasl OAUTHBEARER needs --oauth-url, as https://HOST/PATH with no credentials"
            )
        for name, value in self.oauth_extensions.items():  # as RFC 7628 has them
            if name == "auth" or not re.fullmatch("[A-Za-z]+", name) or not re.fullmatch("[ -~]+", value):
                raise OptionError(f"--oauth-extension is NAME=VALUE, with a name of letters; see {name!r}")

    @property
    def _mechanism(self) -> str:
        return (self.sasl or "").upper()

    @property
    def _region(self) -> str | None:
        named = re.search(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com", self.hosts)
        return self.aws_region or (named[1] if named else None)

    @cached_property
    def _tokens(self) -> Tokens | None:
        if self._mechanism == "AWS_MSK_IAM":
            return MskIam(self._region or "")
        if not self.oauth_url:
            return None
        trusted = ssl.create_default_context()  # the token server is seldom under the brokers' authority
        if self.ca_file:
            trusted.load_verify_locations(self.ca_file)
        client, secret = self.username or "", self.password or ""
        return ClientCredentials(
            self.oauth_url, client, secret, self.oauth_scope, self.oauth_extensions, trusted
        )

    @cached_property
    def _security(self) -> dict[str, Any]:
        options: dict[str, Any] = {"security_protocol": "PLAINTEXT"}
        if self.tls or self.ca_file or self.cert_file or self._mechanism == "AWS_MSK_IAM":
            try:
                context = ssl.create_default_context(cafile=self.ca_file)
                if self.cert_file:
                    context.load_cert_chain(self.cert_file, self.key_file)
            except OSError as error:
                files = ", ".join(str(path) for path in (self.ca_file, self.cert_file, self.key_file) if path)
                raise OptionError(f"cannot use {files} for TLS: {error}") from None
            options = {"security_protocol": "SSL", "ssl_context": context}
        if self.sasl:
            options |= {
                "security_protocol": f"SASL_{options['security_protocol']}",
                "sasl_mechanism": "OAUTHBEARER" if self._tokens else self._mechanism,
                "sasl_plain_username": self.username,
                "sasl_plain_password": self.password,
                "sasl_oauth_token_provider": self._tokens,
            }
        return options

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Client]:
        """The client that all on this event loop share. The last to leave closes it."""
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            self._clients[loop] = Client(self.hosts, self._security)
        self._users[loop] += 1
        try:
            yield self._clients[loop]
        finally:
            self._users[loop] -= 1
            if not self._users[loop]:
                del self._users[loop]
                await self._clients.pop(loop).close()

    async def check(self) -> None:
        """Raise the reason why no broker lets us in, which aiokafka's own clients only log."""
        reasons, tokens = [], self._security.get("sasl_oauth_token_provider")
        try:
            if tokens:
                await tokens.token()
        except TokenError as error:
            raise KafkaError(in_words(error)) from None
        for host, port, _ in collect_hosts(self.hosts, randomize=False):
            connection = None
            try:
                async with asyncio.timeout(PROBE_SECONDS):
                    connection = await create_conn(host, port, **self._security)
                    try:
                        if not (await connection.send(Metadata())).brokers and tokens:
                            raise errors.SaslAuthenticationFailed
                    finally:
                        connection.close()
                return
            except (errors.KafkaError, OSError, OverflowError) as error:
                # A broker's objection to a token comes as a challenge, which aiokafka takes for a welcome.
                refused = tokens and (connection or isinstance(error, errors.SaslAuthenticationFailed))
                reasons.append(
                    f"{host}:{port}: {'it refused the token' if refused else _why_shut_out(error)}"
                )
        raise KafkaError(f"cannot connect to Kafka at {'; '.join(reasons)}")

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Check the connection and run `work`, with any failure as one line."""
        logging.getLogger("aiokafka").addHandler(logging.NullHandler())

        async def guarded() -> Result:
            # aiokafka leaves failed futures behind when a connection breaks; the failure is raised too.
            asyncio.get_running_loop().set_exception_handler(lambda _, context: log.debug("%s", context))
            try:
                await self.check()
                return await work
            except BrokenPipeError:
                raise
            except KAFKA_ERRORS as error:
                raise KafkaError(f"Kafka at {self.hosts}: {in_words(error)}") from error
            finally:
                work.close()

        return asyncio.run(guarded())


def _are_addresses(hosts: str) -> bool:
    try:
        collect_hosts(hosts)
    except ValueError:
        return False
    return all(re.fullmatch(r"[^/:][^/]*", host.strip()) for host in hosts.split(","))


def _why_shut_out(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); name its authority with --tls-ca"
    if isinstance(error, ConnectionRefusedError):
        return "nothing listens there"
    if isinstance(error, errors.SaslAuthenticationFailed):
        return "it refused the username or password"
    if isinstance(error, errors.KafkaConnectionError | ssl.SSLError | ConnectionError | TimeoutError):
        return "it hung up or did not answer; check the address, --tls, --tls-cert and --sasl"
    return in_words(error)
