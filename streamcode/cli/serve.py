"""streamcode serve"""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from streamcode.cli.config_file import Arguments, read_config
from streamcode.cli.live_options import forecasts_live
from streamcode.cli.log_options import keeps_log
from streamcode.cli.options import takes
from streamcode.cli.service_options import FlushBound, codes_records, connects, option, serves_http
from streamcode.errors import OptionError


@forecasts_live
@codes_records
def _topic(
    coding: Any,
    live: Any,
    output: Annotated[
        str, option("--output", "TOPIC", "The topic of frames; created if it is missing.")
    ] = "{topic}.frames",
    group: Annotated[
        str | None, option("--group", "NAME", "The consumer group; streamcode.INPUT.OUTPUT by default.")
    ] = None,
    flush_interval: FlushBound = None,
    keyframe_interval: Annotated[
        float, option("--keyframe-interval", "SECONDS", "The longest between keyframes.")
    ] = 21600,
    allow_expiry: Annotated[
        bool, option("--allow-expiry", None, "Accept a frames topic whose retention deletes old frames.")
    ] = False,
    allow_weaker: Annotated[
        list[str] | None,
        option(
            "--allow-weaker", "TOPIC", "Accept this topic, though less replicated than the input. Repeatable."
        ),
    ] = None,
    session_timeout: Annotated[
        float, option("--session-timeout", "SECONDS", "How soon a dead worker's partitions move on.")
    ] = 10,
) -> Any:
    """The options that may differ by topic. It returns what makes their settings, given the cluster."""
    from streamcode.service.pipeline import FLUSH_SECONDS, PipelineOptions
    from streamcode.service.worker.settings import ANY_TOPIC, Settings

    if flush_interval is None and live.enabled:  # a forecast that waits is of less use
        flush_interval = FLUSH_SECONDS
    pipeline = PipelineOptions(coding, keyframe_interval=keyframe_interval).flushing(flush_interval)
    live = replace(live, criterion=coding.criterion)
    rest = pipeline, group, allow_expiry, session_timeout, live, tuple(allow_weaker or ())
    return lambda cluster: Settings(cluster, ANY_TOPIC, output, *rest)


@functools.wraps(_topic)
def _as_given(**arguments: Any) -> Arguments:
    return arguments


def _take_defaults(context: typer.Context, path: Path | None) -> Path | None:
    context.default_map = read_config(path and Path(path), serve, _topic).defaults
    return path


_CONFIG = option("--config", "FILE.toml", "Options, and topics with settings of their own.")
_CONFIG.is_eager, _CONFIG.callback = True, _take_defaults


@keeps_log
@connects
@serves_http
@takes("shared", _as_given)
def serve(
    cluster: Any,
    http: tuple[str, int],
    shared: Arguments,
    sources: Annotated[
        list[str] | None, option("--input", "TOPIC", "A topic of records. Repeatable.")
    ] = None,
    patterns: Annotated[
        list[str] | None,
        option("--input-pattern", "REGEX", "Every topic whose whole name matches, new ones too. Repeatable."),
    ] = None,
    config: Annotated[Path | None, _CONFIG] = None,
    model_memory: Annotated[
        int | None,
        option("--model-memory", "MB", "For all partitions' models: 200, or 1000 if there is one topic."),
    ] = None,
) -> None:
    """Code Kafka topics into topics of frames, exactly once.

    Start more workers with the same options, and they share the partitions.

    \b
    streamcode serve --kafka 127.0.0.1:9092 --input sensors --input meters
    streamcode serve --kafka 127.0.0.1:9092 --input-pattern 'plant[.].*' --config topics.toml
    streamcode serve --kafka 127.0.0.1:9092 --input trades --output kept --series-field s --time-field T
    streamcode serve --kafka 127.0.0.1:9092 --input rain --output kept --forecast-input rivals
    """
    from streamcode.service.worker import supervisor
    from streamcode.service.worker.residence import Residence
    from streamcode.service.worker.subscription import Subscription

    tables = read_config(config, serve, _topic)
    usual = functools.cache(lambda: _topic(**shared)(cluster))

    def settings(name: str, table: Arguments | None) -> Any:
        if not table:
            return usual()
        try:
            return _topic(**shared | table)(cluster)
        except OptionError as error:
            raise OptionError(f"{config}, for {name!r}: {error}") from None

    names, wanted = [*(sources or ()), *tables.topics], [*tables.patterns, *(patterns or ())]
    subscription = Subscription(
        [settings(name, tables.topics.get(name)).of(name) for name in names],
        [(text, settings(text, tables.patterns.get(text))) for text in wanted],
    )
    cluster.run(supervisor.serve(subscription, http, Residence(model_memory, subscription.single)))
