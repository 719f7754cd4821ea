"""OAUTHBEARER on the real broker, with a token server on loopback; and MSK's tokens, from made-up keys."""

import asyncio
import base64
import hashlib
import hmac
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode, urlsplit

import pytest

from streamcode.errors import KafkaError, OptionError
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.kafka.failures import TokenError
from streamcode.service.kafka.tokens import MskIam, Tokens
from tests.support.kafka import SIGNING_KEY, USER, base64url, eventually

SECRET = "made+up: 100%"
KEY_ID, AWS_SECRET = "AKIAMADEUPFORTESTS00", "made-up-for-tests"


class Issuer(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.forms.append(dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())))
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        known = list(map(unquote_plus, login.split(":"))) == [USER, SECRET]
        now = int(time.time())
        claims = {"sub": USER, "aud": "kafka", "iss": "tests", "iat": now, "exp": now + 1 + server.seconds}
        text = ".".join(base64url(json.dumps(x).encode()) for x in ({"alg": "HS256", "kid": "test"}, claims))
        token = f"{text}.{base64url(hmac.digest(server.key, text.encode(), 'sha256'))}"
        answer = (
            {"access_token": token, "expires_in": server.seconds} if known else {"error": "invalid_client"}
        )
        self.send_response(200 if known else 401)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.forms, server.key, server.seconds = [], SIGNING_KEY, 300
        server.url = f"http://127.0.0.1:{server.server_port}/token"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def secured(kafka, **login):
    return Cluster(kafka.addresses["SASL_SSL"], ca_file=kafka.folder / "broker.pem", **login)


def by_oauth(kafka, issuer, password=SECRET, **more):
    return secured(kafka, sasl="oauthbearer", username=USER, password=password, oauth_url=issuer.url, **more)


async def test_a_worker_outlives_its_tokens_with_no_recovery(rig, kafka, issuer):
    issuer.seconds = 1
    await rig.create()
    rig.cluster = by_oauth(kafka, issuer, oauth_scope="a b", oauth_extensions={"logicalCluster": "lkc-1"})
    async with rig.worker() as tally:
        async with rig.load():
            await tally.reaches("records", 1)
            asked = len(issuer.forms)
            await eventually(lambda: len(issuer.forms) >= asked + 2)
        await rig.comes_back()
    assert tally.totals["recovery"] == 1
    assert issuer.forms[0] == {"grant_type": "client_credentials", "scope": "a b"}


async def test_the_command_line_logs_in_with_one_token(rig, kafka, issuer, streamcode, tmp_path):
    (tmp_path / "a.lp").write_text("m v=1\n")
    login = (
        f"--kafka {kafka.addresses['SASL_SSL']} --sasl OAUTHBEARER --username {USER} --oauth-extension a=b"
    )
    options = *login.split(), "--oauth-url", issuer.url, "--tls-ca", kafka.folder / "broker.pem"
    variables = os.environ | {"STREAMCODE_PASSWORD": SECRET}
    streamcode("publish", tmp_path / "a.lp", "--topic", rig.input, *options, env=variables, check=True)
    assert [record[3] for record in await rig.sent()] == [b"m v=1"]
    assert len(issuer.forms) == 1


async def test_a_wrong_secret_and_a_wrong_signature_are_told_apart(kafka, issuer):
    with pytest.raises(KafkaError, match=r"status 401 \(invalid_client\)") as refusal:
        await by_oauth(kafka, issuer, "not-this-one").check()
    assert "not-this-one" not in str(refusal.value)
    issuer.key = b"another key, which the broker does not know"
    with pytest.raises(KafkaError, match="it refused the token"):
        await by_oauth(kafka, issuer).check()


async def test_a_token_serves_to_its_end_while_no_other_can_be_had(monkeypatch):
    class Once(Tokens):
        left = 1

        def issue(self):
            if not self.left:
                raise TokenError("down")
            self.left -= 1
            return "first", 100

    tokens, began = Once(), time.time()
    assert await asyncio.gather(tokens.token(), tokens.token()) == ["first", "first"]
    monkeypatch.setattr(time, "time", lambda: began + 90)
    assert await tokens.token() == "first"
    monkeypatch.setattr(time, "time", lambda: began + 110)
    with pytest.raises(TokenError, match="down"):
        await tokens.token()


@pytest.fixture
def made_up_keys(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "ACCESS_KEY_ID": KEY_ID,
        "SECRET_ACCESS_KEY": AWS_SECRET,
        "EC2_METADATA_DISABLED": "true",
        "ENDPOINT_URL": "http://127.0.0.1:9",
        "CONFIG_FILE": tmp_path / "none",
        "SHARED_CREDENTIALS_FILE": tmp_path / "none",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", str(value))


async def test_an_msk_token_is_a_request_to_connect_under_signature_version_4(made_up_keys):
    url = urlsplit(base64.urlsafe_b64decode(await MskIam("eu-west-1").token() + "==").decode())
    query = dict(parse_qsl(url.query))
    signature, _ = query.pop("X-Amz-Signature"), query.pop("User-Agent")
    key_id, scope = query["X-Amz-Credential"].split("/", 1)
    assert (key_id, query["Action"]) == (KEY_ID, "kafka-cluster:Connect")
    assert scope.endswith("/eu-west-1/kafka-cluster/aws4_request")
    ordered = urlencode(sorted(query.items()), quote_via=quote)
    request = f"GET\n/\n{ordered}\nhost:{url.netloc}\n\nhost\n{hashlib.sha256().hexdigest()}"
    text = f"AWS4-HMAC-SHA256\n{query['X-Amz-Date']}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    key = f"AWS4{AWS_SECRET}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    assert key.hex() == signature


async def test_an_msk_token_reaches_the_broker_which_knows_no_iam(kafka, made_up_keys):
    with pytest.raises(KafkaError, match="it refused the token"):
        await secured(kafka, sasl="AWS_MSK_IAM", aws_region="eu-west-1").check()


def test_the_region_comes_from_the_brokers_names():
    for host in (
        "b-1.x.c2.kafka.eu-west-1.amazonaws.com",
        "boot-x.c1.kafka-serverless.eu-west-1.amazonaws.com",
    ):
        assert Cluster(f"{host}:9098", sasl="aws_msk_iam")._region == "eu-west-1"


OAUTH = {"sasl": "OAUTHBEARER", "username": "a", "password": "b"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sasl": "AWS_MSK_IAM"}, "--aws-region"),
        ({"aws_region": "eu-west-1"}, "needs --sasl AWS_MSK_IAM"),
        ({"oauth_url": "http://127.0.0.1/"}, "need --sasl OAUTHBEARER"),
        (OAUTH, "--oauth-url"),
        (OAUTH | {"oauth_url": "https://a:hunter2@127.0.0.1/"}, "no credentials"),
        (OAUTH | {"oauth_url": "http://127.0.0.1/", "oauth_extensions": {"a": "b\x01"}}, "NAME=VALUE"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, cause):
    with pytest.raises(OptionError, match=cause) as refusal:
        Cluster("127.0.0.1:9", **options)
    assert "hunter2" not in str(refusal.value)
