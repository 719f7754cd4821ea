"""Schemas from files and from a stand-in for the registry, with the bytes of Confluent's own serializers."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from streamcode.cli.service_options import _coding
from streamcode.codec.records.batch import Batch
from streamcode.codec.records.encoder import RecordEncoder
from streamcode.errors import OptionError
from streamcode.service.schemas import registry
from streamcode.service.schemas.catalog import Catalog
from streamcode.service.schemas.registry import Registry
from tests.codec.records.binary import AVRO, FULL_DATUM, FULL_READING, PROTO, Reading, avro_schema, framed, pb
from tests.codec.records.kit import decode_all, named_samples, records_of, round_trip

ANSWERS = {
    "/schemas/ids/1": {"schema": AVRO},
    "/schemas/ids/2": {"schema": PROTO, "schemaType": "PROTOBUF"},
    "/schemas/ids/3": {
        "schema": avro_schema(v="geo.Point"),
        "references": [{"subject": "a/b", "version": 4}],
    },
    "/subjects/a%2Fb/versions/4": {"schema": avro_schema(x="int").replace('"Reading"', '"geo.Point"')},
    "/schemas/ids/4": {"schema": "{}", "schemaType": "JSON"},
    "/schemas/ids/5": {"schema": '"Nothing"'},
}


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.answer(ANSWERS.get(self.path.partition("?")[0]))

    def do_POST(self):
        given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(given | {"id": 2 if given.get("schemaType") == "PROTOBUF" else 1})

    def answer(self, body):
        refused = self.headers["Authorization"] != self.server.authorization
        self.send_response(503 if self.server.down else 401 if refused else 200 if body else 404)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def stand_in(login=None, tls=None):
    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.asked, server.down = [], False
        server.authorization = login and f"Basic {base64.b64encode(login).decode()}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_what_confluents_serializers_write_is_modelled_and_needs_no_registry_to_be_read():
    with stand_in() as server:
        client, context = (
            SchemaRegistryClient({"url": server.url}),
            SerializationContext("t", MessageField.VALUE),
        )
        values = [
            AvroSerializer(client, AVRO)(FULL_DATUM, context),
            ProtobufSerializer(Reading, client)(FULL_READING, context),
        ]
        records = records_of(values * 2 + [framed(3, b"\x0e"), framed(4, b'{"j":1}')])
        server.asked.clear()
        encoder = RecordEncoder(_coding(registry=server.url, series_fields=["device"]))
        report = encoder.encode(Batch.of(records))
        encoder.encode(Batch.of(records))
    assert len(server.asked) == 5
    assert decode_all(report.frames) == records
    found = named_samples(report)
    assert (found["p1", "level"], found["", "v.x"], found["", "j"]) == ([21.37] * 4, [7], [1])


def test_while_it_is_down_records_are_archived_and_it_is_not_waited_for(caplog, monkeypatch):
    batch, clock = Batch.of(records_of([framed(3, b"\x0e")])), [100.0]
    monkeypatch.setattr(registry.time, "monotonic", lambda: clock[0])
    with stand_in() as server:
        server.down, encoder = True, RecordEncoder(schemas=Catalog([], Registry(server.url)))
        reports = [encoder.encode(batch) for _ in range(3)]
        assert len(server.asked) == 1
        server.down, clock[0] = False, 100 + registry.RETRY
        reports.append(encoder.encode(batch))
    assert [report.opaque for report in reports] == [1, 1, 1, 0]
    assert decode_all([frame for report in reports for frame in report.frames]) == batch.records() * 4
    assert caplog.text.count("cannot be read") == 1


def test_unknown_ids_and_bad_schemas_lose_nothing_and_cost_few_requests(caplog):
    with stand_in() as server:
        records = records_of([framed(5, b"\xff")] * 2 + [framed(100 + n, b"\xff") for n in range(500)])
        assert round_trip(records, schemas=Catalog([], Registry(server.url))).opaque == 502
    assert len(server.asked) < 40
    assert "it has no type Nothing" in caplog.text
    assert caplog.text.count("has no schema") == 1


def test_basic_authentication_over_tls(tmp_path, caplog, monkeypatch):
    authority, tls, ca = (
        trustme.CA(),
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH),
        tmp_path / "ca.pem",
    )
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(ca)
    with stand_in(b"app:p@ss", tls) as server:
        monkeypatch.setenv("STREAMCODE_SCHEMA_REGISTRY_PASSWORD", "p@ss")
        assert _coding(registry=server.url, registry_username="app", registry_ca=ca).schemas.get(1) == [AVRO]
        assert Registry(server.url.replace("//", "//app:p%40ss@"), ca=ca).get(1) == [AVRO]
        assert Registry(server.url.replace("//", "//app:secret@"), ca=ca).get(1) is None
        assert Registry(server.url, "app", "p@ss").get(1) is None
    assert "refused the user and password (401)" in caplog.text
    assert "CERTIFICATE_VERIFY_FAILED" in caplog.text
    assert "secret" not in caplog.text


def test_files_come_first_and_bring_their_imports(tmp_path):
    (tmp_path / "unit.proto").write_text("package geo; message Point { optional int32 x = 1; }")
    (tmp_path / "a.proto").write_text(
        '\ufeffimport "unit.proto";\r\nmessage A { optional geo.Point at = 1; }'
    )
    (tmp_path / "b.avsc").write_text(avro_schema(v="int"))
    with stand_in() as server:
        options = _coding(
            schemas=[str(tmp_path / "a.proto"), f"1={tmp_path / 'b.avsc'}"], registry=server.url
        )
        report = round_trip(records_of([pb(1, pb(1, 5)), framed(1, b"\x02")]), schemas=options.schemas)
    assert (named_samples(report), server.asked) == ({("k", "at.x"): [5], ("k", "v"): [1]}, [])


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"registry": "registry:8081"}, "an address such as"),
        ({"registry": "file:///x"}, "an address such as"),
        ({"registry": "http://127.0.0.1", "registry_ca": "ca.pem"}, "https"),
        ({"registry": "https://127.0.0.1", "registry_ca": "missing.pem"}, "cannot be read"),
        ({"registry_username": "app"}, "need --schema-registry"),
        ({"schemas": ["missing.avsc"]}, "missing.avsc: No such file"),
        ({"schemas": [__file__]}, "neither Avro nor Protobuf"),
    ],
)
def test_mistaken_options_are_refused(options, problem):
    with pytest.raises(OptionError, match=problem):
        _coding(**options)
