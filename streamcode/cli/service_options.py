"""The options that the Kafka commands share. Each is also a variable: --tls-ca is STREAMCODE_TLS_CA."""

import functools
import os
from copy import copy
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from streamcode.cli.options import table_options, takes
from streamcode.errors import OptionError


def _variable(flag: str) -> str:
    return f"STREAMCODE_{flag.removeprefix('--').upper().replace('-', '_')}"


def option(flag: str, metavar: str | None, text: str, *aliases: str) -> Any:
    return typer.Option(flag, *aliases, metavar=metavar, help=text, envvar=_variable(flag))


FlushInterval = Annotated[
    float, option("--flush-interval", "SECONDS", "The longest that a record waits to be written.")
]
FlushBound = Annotated[
    float | None,
    option(
        "--flush-interval",
        "SECONDS",
        "The longest that a record waits to be written. By default 5, and up to 60 in a quiet partition.",
    ),
]
Json = Annotated[bool, option("--json", None, "Print JSON, for scripts.")]
_REGISTRY_PASSWORD = "STREAMCODE_SCHEMA_REGISTRY_PASSWORD"
_HTTP = "127.0.0.1:9464"


def _address(
    text: Annotated[str, option("--http", "HOST:PORT", "Where to serve /, /metrics and /healthz.")] = _HTTP,
) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdecimal() and int(port) < 1 << 16):
        raise OptionError(f"--http is HOST:PORT, such as {_HTTP}, not {text!r}")
    return host.strip("[]") or "127.0.0.1", int(port)


def _with_variable(parameter: Parameter) -> Parameter:
    kind, declared = get_args(parameter.annotation)
    declared = copy(declared)
    declared.envvar = _variable(parameter.name)
    return parameter.replace(annotation=Annotated[kind, declared])


def _password(file: Path | None, variable: str) -> str | None:
    if file:
        return file.read_text(encoding="utf-8-sig", errors="replace").rstrip("\r\n")
    return os.environ.get(variable)


def _cluster(
    kafka: Annotated[str, option("--kafka", "HOSTS", "Brokers, as HOST:PORT with commas between.")],
    tls: Annotated[bool, option("--tls", None, "Connect with TLS.")] = False,
    ca: Annotated[Path | None, option("--tls-ca", "PEM", "Use TLS, and trust this authority.")] = None,
    cert: Annotated[
        Path | None, option("--tls-cert", "PEM", "Use TLS, with this client certificate.")
    ] = None,
    key: Annotated[Path | None, option("--tls-key", "PEM", "The client certificate's key.")] = None,
    sasl: Annotated[
        str | None,
        option("--sasl", "NAME", "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM."),
    ] = None,
    username: Annotated[
        str | None, option("--username", "NAME", "The SASL user, or the OAuth client id.")
    ] = None,
    password_file: Annotated[
        Path | None, option("--password-file", "FILE", "Holds the SASL password; or set STREAMCODE_PASSWORD.")
    ] = None,
    oauth_url: Annotated[
        str | None, option("--oauth-url", "URL", "The token endpoint, for OAUTHBEARER.")
    ] = None,
    oauth_scope: Annotated[str | None, option("--oauth-scope", "SCOPE", "The scope to ask it for.")] = None,
    oauth_extensions: Annotated[
        list[str] | None, option("--oauth-extension", "NAME=VALUE", "Sent along with the token. Repeatable.")
    ] = None,
    aws_region: Annotated[
        str | None, option("--aws-region", "NAME", "For AWS_MSK_IAM, if the brokers' names do not show it.")
    ] = None,
) -> object:
    from streamcode.service.kafka.cluster import Cluster

    extensions = dict(each.partition("=")[::2] for each in oauth_extensions or ())
    if len(extensions) < len(oauth_extensions or ()):
        raise OptionError("--oauth-extension gives a name twice")
    tokens = oauth_url, oauth_scope, extensions, aws_region
    password = _password(password_file, "STREAMCODE_PASSWORD")
    return Cluster(kafka, tls, ca, cert, key, sasl, username, password, *tokens)


@functools.wraps(_cluster)
def _cluster_if_named(**options: Any) -> object:
    return None if options["kafka"] is None else _cluster(**options)


def _optional(parameter: Parameter) -> Parameter:
    return parameter.replace(default=None) if parameter.default is parameter.empty else parameter


def _coding(
    level: Annotated[str, option("--level", "NAME", "fast, default or max.")] = "default",
    criterion: Annotated[str, option("--criterion", "NAME", "information or squared-error.")] = "information",
    series_fields: Annotated[
        list[str] | None,
        option(
            "--series-field", "FIELD", "A field that identifies a series, in place of the key. Repeatable."
        ),
    ] = None,
    time_field: Annotated[
        str | None,
        option("--time-field", "FIELD", "The field with the time: epoch in any unit, or ISO 8601."),
    ] = None,
    columns: Annotated[str, option("--columns", "A,B,...", "Names for the fields of CSV lines.")] = "",
    pcm: Annotated[
        str | None, option("--pcm", "TYPE,CHANNELS[,RATE]", "Values are raw samples, such as int16,2,48000.")
    ] = None,
    max_series: Annotated[
        int, option("--max-series", "N", "The most series with a model, in each partition.")
    ] = 200_000,
    schemas: Annotated[
        list[str] | None, option("--schema", "[ID=]FILE", "An Avro schema or a .proto file. Repeatable.")
    ] = None,
    registry: Annotated[
        str | None, option("--schema-registry", "URL", "Where to get Avro and Protobuf schemas by id.")
    ] = None,
    registry_username: Annotated[
        str | None, option("--schema-registry-username", "NAME", "The registry's user.")
    ] = None,
    registry_password_file: Annotated[
        Path | None,
        option(
            "--schema-registry-password-file", "FILE", f"Holds its password; or set {_REGISTRY_PASSWORD}."
        ),
    ] = None,
    registry_ca: Annotated[
        Path | None, option("--schema-registry-ca", "PEM", "The authority to trust for the registry.")
    ] = None,
    registry_cert: Annotated[
        Path | None, option("--schema-registry-cert", "PEM", "A client certificate for the registry.")
    ] = None,
    registry_key: Annotated[
        Path | None, option("--schema-registry-key", "PEM", "That certificate's key.")
    ] = None,
) -> object:
    from streamcode.codec.records.options import RecordOptions
    from streamcode.inputs.pcm import Pcm
    from streamcode.service.schemas.catalog import Catalog
    from streamcode.service.schemas.registry import Registry

    tls, client = (registry_ca, registry_cert, registry_key), None
    if registry:
        client = Registry(
            registry, registry_username, _password(registry_password_file, _REGISTRY_PASSWORD), *tls
        )
    elif registry_username or registry_password_file or any(tls):
        raise OptionError("a user or certificates for the schema registry need --schema-registry")
    return RecordOptions(
        level,
        criterion,
        series_fields=tuple(series_fields or ()),
        time_field=time_field,
        pcm=Pcm.parse(pcm) if pcm else None,
        columns=tuple(columns.split(",")) if columns else (),
        max_series=max_series,
        schemas=Catalog(schemas or (), client) if schemas or client else None,
    )


def _schemas(**options: Any) -> object:
    return _coding(**options).schemas  # type: ignore[attr-defined]


_schemas.__signature__ = Signature(  # type: ignore[attr-defined]
    [each for name, each in signature(_coding).parameters.items() if name.startswith(("schemas", "registry"))]
)

serves_http = takes("http", _address)
connects = takes("cluster", _cluster)
may_connect = takes("cluster", _cluster_if_named, _optional)
knows_schemas = takes("schemas", _schemas)
codes_records = takes("coding", _coding)
reads_table = takes("table_options", table_options, _with_variable)
