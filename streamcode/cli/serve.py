"""streamcode serve"""

from dataclasses import replace
from typing import Annotated, Any

from streamcode.cli.live_options import forecasts_live
from streamcode.cli.service_options import FlushBound, codes_records, connects, option, serves_http


@forecasts_live
@codes_records
@connects
@serves_http
def serve(
    cluster: Any,
    coding: Any,
    live: Any,
    http: tuple[str, int],
    source: Annotated[str, option("--input", "TOPIC", "The topic of records.")],
    output: Annotated[str, option("--output", "TOPIC", "The topic of frames; created if it is missing.")],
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
) -> None:
    """Code a Kafka topic into a topic of frames, exactly once.

    Start more workers with the same options, and they share the partitions.

    \b
    streamcode serve --kafka 127.0.0.1:9092 --input sensors --output sensors.frames
    streamcode serve --kafka 127.0.0.1:9092 --input trades --output kept --series-field s --time-field T
    streamcode serve --kafka 127.0.0.1:9092 --input rain --output kept --forecast-input rivals
    """
    from streamcode.service.pipeline import FLUSH_SECONDS, PipelineOptions
    from streamcode.service.worker import member
    from streamcode.service.worker.settings import Settings

    if flush_interval is None and live.enabled:  # a forecast that waits is of less use
        flush_interval = FLUSH_SECONDS
    pipeline = PipelineOptions(coding, keyframe_interval=keyframe_interval).flushing(flush_interval)
    live = replace(live, criterion=coding.criterion)
    weaker = tuple(allow_weaker or ())
    settings = Settings(cluster, source, output, pipeline, group, allow_expiry, session_timeout, live, weaker)
    cluster.run(member.serve(settings, http))
