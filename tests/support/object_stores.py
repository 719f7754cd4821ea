"""Takes an archive through every command on a local object store, with writers killed and raced.

    python -m tests.support.object_stores s3 azure gcs

They need `weed` (or else moto), `azurite-blob` and `fake-gcs-server` on the PATH. Each listens on loopback,
and its client is given the endpoint and made-up keys.
"""

import asyncio
import base64
import hmac
import http.client
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlencode

import streamcode as sc
from deploy.kafka.broker import Broker
from streamcode.errors import StreamcodeError
from streamcode.service.archive.offloaded.layout import Partition
from streamcode.service.archive.offloaded.stores import open_store
from tests.support import archive
from tests.support.kafka import create_topic
from tests.support.rig import Rig

PARTITIONS, RECORDS, KILLS = 2, 9000, 3
_AZURE_KEY = b"made up for this server"


def _ask(port, method, path, body=None, headers=()):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path, body, dict(headers))
        answer = connection.getresponse()
        return answer.status, answer.getheaders(), answer.read()
    finally:
        connection.close()


@contextmanager
def _running(command, folder, create_bucket, **variables):
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log, cwd=folder)
    try:
        while True:
            assert server.poll() is None, (folder / "server.log").read_text()
            with suppress(ConnectionError):
                status, _, body = create_bucket()
                assert status < 300, body
                break
            time.sleep(0.2)
        yield
    finally:
        server.kill()
        server.wait()


@contextmanager
def s3(folder):
    with archive.serving_s3(folder) as endpoint:
        yield "s3://archive/plant", {**archive.KEYS, "AWS_ENDPOINT_URL": endpoint}


@contextmanager
def azure(folder):
    (port,), key = archive.free_ports(1), base64.b64encode(_AZURE_KEY).decode()

    def create_container():
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
        signed = ["PUT", *[""] * 11, *map(":".join, headers.items()), "/tester/tester/archive"]
        signature = hmac.digest(_AZURE_KEY, "\n".join([*signed, "restype:container"]).encode(), "sha256")
        headers["Authorization"] = f"SharedKey tester:{base64.b64encode(signature).decode()}"
        return _ask(port, "PUT", "/tester/archive?restype=container", headers=headers)

    command = f"azurite-blob --blobHost 127.0.0.1 --blobPort {port} --disableTelemetry --silent".split()
    variables = {"ACCOUNT_NAME": "tester", "ACCOUNT_KEY": key, "ENDPOINT": f"http://127.0.0.1:{port}/tester"}
    with _running(command, folder, create_container, AZURITE_ACCOUNTS=f"tester:{key}"):
        yield "az://archive/plant", {f"AZURE_STORAGE_{name}": value for name, value in variables.items()}


class _XmlUploads(BaseHTTPRequestHandler):
    """fake-gcs-server lacks the XML API's upload, which obstore uses. This restates it in the JSON API."""

    def forward(self):
        method, path = self.command, self.path
        body = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        if len(body) < length:  # the client was killed
            return
        if method == "PUT":
            _, bucket, name = path.split("/", 2)
            query = {"uploadType": "media", "name": unquote(name)}
            if generation := self.headers.get("x-goog-if-generation-match"):
                query["ifGenerationMatch"] = generation
            method, path = "POST", f"/upload/storage/v1/b/{unquote(bucket)}/o?{urlencode(query)}"
        status, headers, answer = _ask(self.server.behind, method, path, body)
        headers = {name.lower(): value for name, value in headers if name != "Transfer-Encoding"}
        if method == "POST" and status == 200:
            stored, answer = json.loads(answer), b""
            headers |= {"etag": stored["etag"], "x-goog-generation": stored["generation"]}
        with suppress(ConnectionError):
            self.send_response_only(status)
            for name, value in (headers | {"content-length": len(answer)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer)

    do_GET = do_PUT = do_DELETE = forward


@contextmanager
def gcs(folder):
    (port,) = archive.free_ports(1)
    command = f"""fake-gcs-server -scheme http -backend memory -host 127.0.0.1 -port {port}
        -public-host 127.0.0.1:{port} -log-level error""".split()
    with (
        _running(command, folder, lambda: _ask(port, "POST", "/storage/v1/b", b'{"name":"archive"}')),
        ThreadingHTTPServer(("127.0.0.1", 0), _XmlUploads) as front,
    ):
        front.behind, endpoint = port, f"http://127.0.0.1:{front.server_port}"
        threading.Thread(target=front.serve_forever, daemon=True).start()
        key = dict.fromkeys(("private_key", "private_key_id", "client_email"), "")
        key = json.dumps(key | {"gcs_base_url": endpoint, "disable_oauth": True})
        yield "gs://archive/plant", {"GOOGLE_BASE_URL": endpoint, "GOOGLE_SERVICE_ACCOUNT_KEY": key}
        front.shutdown()


def _start(*arguments):
    command = [sys.executable, "-m", "streamcode", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def _finish(process, status=0):
    out, said = process.communicate()
    assert process.returncode == status, out[-2000:] + said
    return out or said


def _kill_midway(process, store):
    def version():
        with suppress(StreamcodeError):
            return Partition(store, 0).load().version
        return 1

    before = version()
    while version() < before + 3:
        assert process.poll() is None, process.communicate()
    process.kill()
    process.communicate()


def check(rig, url, records):
    def restored():
        lines = map(json.loads, _finish(_start("restore", "--from", url)).splitlines())
        return sorted((line["partition"], line["offset"], line["value"].encode()) for line in lines)

    def race(*arguments):
        for process in [_start(*arguments), _start(*arguments)]:
            _finish(process)

    def verify():
        topics = "--kafka", rig.address, "--input", rig.input, "--frames", rig.output
        _finish(_start("verify", "--from", url, *topics))

    store = open_store(url)
    whole = [(number, each.offset, each.value) for number in range(PARTITIONS) for each in records]
    offload = "offload", "--kafka", rig.address, "--input", rig.output, "--until-end", "--to"
    for _ in range(KILLS):
        _kill_midway(_start(*offload, url), store)
    assert set() < set(restored()) < set(whole)
    race(*offload, url)
    verify()
    assert restored() == whole
    table = sc.scan(url, series="pump-1").read_all()
    assert sorted(table["n"].to_pylist()) == sorted([*range(1, RECORDS, 3)] * PARTITIONS)

    erase = *offload, url, "--erase", "pump-1"
    _kill_midway(_start(*erase), store)
    race(*erase)
    verify()
    assert restored() == [each for each in whole if b"pump-1" not in each[2]]
    for number in range(PARTITIONS):  # nothing is left that could hold the series
        files = Partition(store, number).load()
        assert sorted(store.names(f"{number}/segments")) == [each.name for each in files.index.segments]

    missing = url.replace("archive", "missing")
    for command in (("restore", "--from", missing), ("restore", "--from", f"{url}/else")):
        print(f"  {_finish(_start(*command), 1).strip()}")
    return len(whole)


async def _fill(rig, records):
    await create_topic(rig.address, rig.input, PARTITIONS, {"retention.ms": "-1"})
    for number in range(PARTITIONS):
        await archive.write(rig, records, number, rig.input)
    await archive.fill(rig, *[archive.frames_of(records)] * PARTITIONS)


def main(*kinds):
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_"))]:
        del os.environ[name]
    os.environ["NO_PROXY"] = "127.0.0.1"
    records = archive.records_of(archive.plant(RECORDS, step=900))
    with tempfile.TemporaryDirectory() as name:
        broker = Broker(folder := Path(name))
        broker.start()
        try:
            asyncio.run(_fill(rig := Rig(broker, "plant", folder), records))
            for kind in kinds:
                (folder / kind).mkdir()
                with {"s3": s3, "azure": azure, "gcs": gcs}[kind](folder / kind) as (url, variables):
                    os.environ.update(variables)
                    print(f"{kind}: all {check(rig, url, records):,} records came back.", flush=True)
        finally:
            broker.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
