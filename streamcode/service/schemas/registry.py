"""A client of the Confluent Schema Registry's REST interface, for schemas by id.

It never raises once it is made, and seldom waits: a record whose schema cannot be had is archived without it.
"""

import base64
import logging
import ssl
import time
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

import msgspec

from streamcode.codec.records.schemas.table import compile_schema
from streamcode.errors import OptionError

log = logging.getLogger("streamcode")

TIMEOUT = 3.0  # seconds, for a request
RETRY = 10.0  # seconds until a registry that failed, or an id that it lacked, is tried again
_MOST_MISSES = 32  # unknown ids in that time. Values that only look framed may have any number
_MOST_REFERENCES = 100
_MOST_BYTES = 1 << 24


class _Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class _Schema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None


class Registry:
    """Gives the schemas of the registry at `url`, which may hold a user and a password.

    Args:
        url: Its address, with http or https.
        username, password: For basic authentication, in place of the address's own.
        ca: The authority to trust, in place of the system's.
        cert, key: A client certificate, and its key if that is in another file.
    """

    def __init__(
        self,
        url: str,
        username: str | None = None,
        password: str | None = None,
        ca: Path | None = None,
        cert: Path | None = None,
        key: Path | None = None,
    ) -> None:
        try:
            parts = urlsplit(url)
            sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            sound = False
        if not sound:
            raise OptionError("--schema-registry is an address such as https://registry:8081")
        if parts.scheme == "http" and (ca or cert or key):
            raise OptionError("certificates for the schema registry need an https address")
        if key and not cert:
            raise OptionError("--schema-registry-key needs --schema-registry-cert")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        username, password = (
            username or unquote(parts.username or ""),
            password or unquote(parts.password or ""),
        )
        if password and not username:
            raise OptionError("a password for the schema registry needs --schema-registry-username")
        self._credentials = base64.b64encode(f"{username}:{password}".encode()).decode() if username else None
        try:
            self._tls = ssl.create_default_context(cafile=ca) if parts.scheme == "https" else None
            if self._tls and cert:
                self._tls.load_cert_chain(cert, key)
        except OSError as error:
            raise OptionError(f"the schema registry's certificates cannot be read: {error}") from None
        self._schemas: dict[int, list[str] | None] = {}
        self._misses: set[int] = set()
        self._forget_at = self._retry_at = 0.0
        self._warned: set[str] = set()

    def get(self, schema_id: int) -> list[str] | None:
        """Return a schema and those that it refers to, or None if it cannot be had now or is of no use."""
        if schema_id in self._schemas:
            return self._schemas[schema_id]
        if time.monotonic() >= self._forget_at:
            self._misses, self._forget_at = set(), time.monotonic() + RETRY
        if (
            time.monotonic() < self._retry_at
            or schema_id in self._misses
            or len(self._misses) >= _MOST_MISSES
        ):
            return None
        try:
            self._schemas[schema_id] = self._fetch(schema_id)
        except (OSError, HTTPException, msgspec.DecodeError) as error:
            self._note_failure(schema_id, error)
            return None
        if self._retry_at:
            log.info("The schema registry at %s answers again.", self.url)
            self._retry_at, self._warned = 0.0, set()
        return self._schemas[schema_id]

    def _fetch(self, schema_id: int) -> list[str] | None:
        schemas, seen = [self._ask(f"schemas/ids/{schema_id}")], set[_Reference]()
        if schemas[0].schema_type not in ("AVRO", "PROTOBUF"):  # JSON shows its own names
            return None
        for schema in schemas:
            for each in schema.references or ():
                if each not in seen and len(seen) < _MOST_REFERENCES:
                    seen.add(each)
                    path = f"subjects/{quote(each.subject, safe='')}/versions/{each.version}?deleted=true"
                    schemas.append(self._ask(path))
        texts = [schema.schema for schema in schemas]
        try:
            compile_schema(texts)
        except OptionError as error:
            log.warning("Records of schema %d are archived without its names, as %s.", schema_id, error)
            return None
        return texts

    def _ask(self, path: str) -> _Schema:
        request = Request(f"{self.url}/{path}", headers={"Accept": "application/vnd.schemaregistry.v1+json"})
        if self._credentials:
            request.add_unredirected_header("Authorization", f"Basic {self._credentials}")
        with urlopen(request, timeout=TIMEOUT, context=self._tls) as response:
            return msgspec.json.decode(response.read(_MOST_BYTES), type=_Schema)

    def _note_failure(self, schema_id: int, error: Exception) -> None:
        status = error.code if isinstance(error, HTTPError) else None
        if isinstance(error, HTTPError):
            error.close()
        if status == HTTPStatus.NOT_FOUND:
            self._misses.add(schema_id)
            kind, problem = "unknown", f"has no schema {schema_id}"
        else:
            self._retry_at = time.monotonic() + RETRY
            refused = status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
            kind = "refused" if refused else "down"
            problem = f"refused the user and password ({status})" if refused else f"cannot be read ({error})"
        if kind not in self._warned:
            self._warned.add(kind)
            outcome = "Records are archived whole, but without the fields that only their schema shows"
            log.warning("The schema registry at %s %s. %s.", self.url, problem, outcome)
