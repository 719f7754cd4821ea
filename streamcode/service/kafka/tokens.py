"""Bearer tokens for SASL OAUTHBEARER: by OAuth 2's client credentials grant (RFC 6749), or signed for MSK.

A token is kept for most of its life. A broker hangs up when a connection's token runs out, and the next
connection then logs in with a newer one.
"""

import asyncio
import base64
import http.client
import json
import re
import ssl
import threading
import time
import urllib.error
import urllib.request
from abc import abstractmethod
from collections.abc import Mapping
from urllib.parse import quote_plus, urlencode

from aiokafka.abc import AbstractTokenProvider

from streamcode.errors import OptionError
from streamcode.service.kafka.failures import TokenError

_USED_SHARE = 0.75  # of a token's life
_UNSTATED_SECONDS = 60
_RETRY_SECONDS = 1.0
_ANSWER_SECONDS, _ANSWER_BYTES = 10, 1 << 20


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Gives the present token to every connection, on any event loop. A subclass says how to `issue` one."""

    def __init__(self, extensions: Mapping[str, str] | None = None) -> None:
        self._extensions = dict(extensions or {})
        self._lock = threading.Lock()
        self._token, self._failure = "", ""
        self._renew_at = self._expires_at = -float("inf")

    @abstractmethod
    def issue(self) -> tuple[str, float]:
        """A new token, and the seconds that it lasts. It may block, and raises `TokenError`."""

    async def token(self) -> str:
        return await asyncio.to_thread(self._present)

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def _present(self) -> str:
        # While one thread renews, the others go on with a token that still holds.
        if self._lock.acquire(blocking=time.time() >= self._expires_at):
            try:
                self._renew_if_due()
            finally:
                self._lock.release()
            if self._failure and time.time() >= self._expires_at:
                raise TokenError(self._failure)
        return self._token

    def _renew_if_due(self) -> None:
        if (asked := time.time()) >= self._renew_at:
            try:
                self._token, seconds = self.issue()
            except TokenError as error:
                self._failure, self._renew_at = error.args[0], time.time() + _RETRY_SECONDS
            else:
                self._failure = ""
                self._renew_at, self._expires_at = asked + _USED_SHARE * seconds, asked + seconds


class ClientCredentials(Tokens):
    """Asks the token endpoint at `url`, as the client with this id and secret."""

    def __init__(
        self,
        url: str,
        client: str,
        secret: str,
        scope: str | None,
        extensions: Mapping[str, str],
        trusted: ssl.SSLContext,
    ) -> None:
        super().__init__(extensions)
        self._url, self._trusted = url, trusted
        self._login = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
        self._form = urlencode({"grant_type": "client_credentials"} | ({"scope": scope} if scope else {}))

    def issue(self) -> tuple[str, float]:
        request = urllib.request.Request(self._url, self._form.encode(), {"Accept": "application/json"})
        request.add_unredirected_header("Authorization", f"Basic {self._login}")
        try:
            with urllib.request.urlopen(request, timeout=_ANSWER_SECONDS, context=self._trusted) as response:
                body = response.read(_ANSWER_BYTES)
        except urllib.error.HTTPError as error:
            with error:
                code = re.search(rb'"error"\s*:\s*"(\w{1,40})"', error.read(_ANSWER_BYTES))
            why = f" ({code[1].decode()})" if code else ""
            raise TokenError(f"{self._url} gave no token, but status {error.code}{why}") from None
        except (OSError, http.client.HTTPException) as error:
            raise TokenError(
                f"cannot get a token from {self._url}: {getattr(error, 'reason', error)}"
            ) from None
        try:
            answer = json.loads(body)
            return answer["access_token"].strip(), float(answer.get("expires_in") or _UNSTATED_SECONDS)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise TokenError(
                f"{self._url} answered with no access_token; is it the token endpoint?"
            ) from None


class MskIam(Tokens):
    """Signs tokens for Amazon MSK in `region`, with the credentials that AWS's own tools would find."""

    def __init__(self, region: str) -> None:
        super().__init__()
        try:
            from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
        except ImportError:
            raise OptionError("--sasl AWS_MSK_IAM needs `pip install 'streamcode[msk]'`") from None
        self._region, self._sign = region, MSKAuthTokenProvider.generate_auth_token

    def issue(self) -> tuple[str, float]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            token, expiry_ms = self._sign(self._region)
        except (AttributeError, ValueError):  # what the signer makes of having none
            raise TokenError("no AWS credentials were found") from None
        except (BotoCoreError, ClientError) as error:
            raise TokenError(f"no AWS credentials: {error}") from None
        # A role's keys are renewed shortly before they expire, and the token dies with them.
        return token, min(expiry_ms / 1000 - time.time(), _UNSTATED_SECONDS)
