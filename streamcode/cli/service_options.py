"""The options that the Kafka commands share. Each is also a variable: --tls-ca is STREAMCODE_TLS_CA."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from streamcode.errors import OptionError

Command = Callable[..., None]


def option(flag: str, metavar: str | None, text: str, *aliases: str) -> Any:
    variable = f"STREAMCODE_{flag.removeprefix('--').upper().replace('-', '_')}"
    return typer.Option(flag, *aliases, metavar=metavar, help=text, envvar=variable)


Http = Annotated[str, option("--http", "HOST:PORT", "Where to serve /, /metrics and /healthz.")]
FlushInterval = Annotated[
    float, option("--flush-interval", "SECONDS", "The longest that a record waits to be written.")
]
Json = Annotated[bool, option("--json", None, "Print JSON, for scripts.")]
DEFAULT_HTTP = "127.0.0.1:9464"
DEFAULT_FLUSH_INTERVAL = 5.0


def host_and_port(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdecimal() and int(port) < 1 << 16):
        raise OptionError(f"--http is HOST:PORT, such as {DEFAULT_HTTP}, not {text!r}")
    return host.strip("[]") or "127.0.0.1", int(port)


def takes(name: str, build: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command the options of `build`. It gets what `build` makes of them as `name`."""

    def decorate(command: Command) -> Command:
        added = inspect.signature(build).parameters
        own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
        # The prefix keeps these apart from the command's own parameters.
        every = own + [each.replace(name=f"{name}_{each.name}") for each in added.values()]

        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            built = build(**{each: arguments.pop(f"{name}_{each}") for each in added})
            command(**arguments, **{name: built})

        run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in every])  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in every}
        return run

    return decorate


def _cluster(
    kafka: Annotated[str, option("--kafka", "HOSTS", "Brokers, as HOST:PORT with commas between.")],
    tls: Annotated[bool, option("--tls", None, "Connect with TLS.")] = False,
    ca: Annotated[Path | None, option("--tls-ca", "PEM", "Use TLS, and trust this authority.")] = None,
    cert: Annotated[
        Path | None, option("--tls-cert", "PEM", "Use TLS, with this client certificate.")
    ] = None,
    key: Annotated[Path | None, option("--tls-key", "PEM", "The client certificate's key.")] = None,
    sasl: Annotated[str | None, option("--sasl", "NAME", "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.")] = None,
    username: Annotated[str | None, option("--username", "NAME", "The SASL user.")] = None,
    password_file: Annotated[
        Path | None, option("--password-file", "FILE", "Holds the SASL password; or set STREAMCODE_PASSWORD.")
    ] = None,
) -> object:
    from streamcode.service.kafka.cluster import Cluster

    password = os.environ.get("STREAMCODE_PASSWORD")
    if password_file:
        password = password_file.read_text(encoding="utf-8-sig", errors="replace").rstrip("\r\n")
    return Cluster(kafka, tls, ca, cert, key, sasl, username, password)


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
    columns: Annotated[str, option("--columns", "A,B,...", "Names for the cells of CSV lines.")] = "",
    pcm: Annotated[
        str | None, option("--pcm", "TYPE,CHANNELS[,RATE]", "Values are raw samples, such as int16,2,48000.")
    ] = None,
    max_series: Annotated[
        int, option("--max-series", "N", "The most series with a model, in each partition.")
    ] = 200_000,
) -> object:
    from streamcode.codec.records.options import Pcm, RecordOptions

    return RecordOptions(
        level,
        criterion,
        series_fields=tuple(series_fields or ()),
        time_field=time_field,
        pcm=Pcm.parse(pcm) if pcm else None,
        columns=tuple(columns.split(",")) if columns else (),
        max_series=max_series,
    )


connects = takes("cluster", _cluster)
codes_records = takes("coding", _coding)
