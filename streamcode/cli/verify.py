"""streamcode verify"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamcode.cli.output import note, print_json, print_table, say
from streamcode.cli.service_options import Json, may_connect, option
from streamcode.errors import DataError, OptionError

if TYPE_CHECKING:
    from streamcode.service.archive.verify import Verdict

ONLY_GAPS = 3  # the exit status if nothing is wrong but gaps that the frames themselves tell of
_OUTCOMES = ("same", "erased", "different", "missing", "waiting")
_WORDS = {"different": "differ from their copy", "missing": "have no copy", "waiting": "have no copy yet"}
_LISTED = 10  # runs of bad records, for each partition


@may_connect
def verify(
    cluster: Any,
    source: Annotated[
        str | None, option("--input", "TOPIC", "The topic of records, to compare with.")
    ] = None,
    frames: Annotated[str | None, option("--frames", "TOPIC", "The topic of frames.")] = None,
    archive: Annotated[str | None, option("--from", "FOLDER_OR_URL", "What `offload` wrote.")] = None,
    wait: Annotated[
        float, option("--wait", "SECONDS", "How long a worker may take to commit the input's last records.")
    ] = 70.0,  # a quiet partition commits once a minute
    as_json: Json = False,
) -> None:
    """Check that every record can be restored, and say how far the input may expire.

    It decodes every frame, lists the gaps, and compares the records with those that the input still holds.

    \b
    streamcode verify --kafka 127.0.0.1:9092 --input sensors --frames sensors.frames
    streamcode verify --from s3://bucket/sensors
    """
    if not (frames or archive):
        raise OptionError(
            "name what to check: the topic of frames, with --frames, or an archive, with --from"
        )
    if (source or frames) and not cluster:
        raise OptionError(f"{'--input' if source else '--frames'} needs --kafka")
    if "" in (source, frames, archive):
        raise OptionError("--input, --frames and --from cannot be empty")

    from streamcode.service.archive import background
    from streamcode.service.archive.verify import Verification
    from streamcode.service.running import stop_on_signals

    async def run() -> Any:
        return await Verification(cluster, source, frames, archive, wait).run(stop_on_signals())

    verdicts, findings = background.run(cluster if source or frames else None, run())
    runs = [run for verdict in verdicts for each in verdict.compared for run in each.problems]
    counts = {
        words: sum(run.records for run in runs if run.outcome == name) for name, words in _WORDS.items()
    }
    problems = [
        f"{count:,} record(s) {words}" for words, count in counts.items() if count
    ] + findings.problems()
    if as_json:
        print_json({"ok": not problems, "problems": problems, "partitions": list(map(_plain, verdicts))})
    else:
        _print(verdicts)
    if runs or findings.damaged:
        raise DataError("; ".join(problems))
    if problems:
        note(f"streamcode: {'; '.join(problems)}")
        raise typer.Exit(ONLY_GAPS)
    if not as_json:
        compared = ", and every record that was compared is the same" if source else ""
        say(f"All {sum(each.records for each in verdicts):,} records decode{compared}.")


def _plain(verdict: "Verdict") -> dict[str, object]:
    return vars(verdict) | {
        "gaps": [gap._asdict() for gap in verdict.gaps],
        "generations": [generation._asdict() for generation in verdict.generations],
    }


def _print(verdicts: list["Verdict"]) -> None:
    compared = [(verdict.partition, each) for verdict in verdicts for each in verdict.compared]
    if compared:
        rows = (
            [
                each.topic,
                number,
                *(each.counts.get(name, 0) for name in _OUTCOMES),
                str(each.may_expire_before),
            ]
            for number, each in sorted(compared, key=lambda pair: pair[1].topic)
        )
        print_table(["topic", "partition", *_OUTCOMES, "may expire before offset"], rows)
    for number, each in compared:
        for run in each.problems[:_LISTED]:
            offsets = f"offsets {run.first} to {run.last}"
            say(f"{each.topic}/{number}, {offsets}: {run.records:,} record(s) {_WORDS[run.outcome]}.")
        if len(each.problems) > _LISTED:
            say(f"{each.topic}/{number} has {len(each.problems) - _LISTED:,} more runs; --json lists all.")
    for verdict in verdicts:
        for gap in verdict.gaps:
            say(f"Gap in partition {verdict.partition}: {gap}.")
        for generation in verdict.generations:
            say(f"Gap of unknown size in partition {verdict.partition}: {generation}.")
        for erasure in verdict.erasures:
            if erasure.records:
                what = f"{erasure.records:,} records of {', '.join(erasure.series)}"
                say(f"Erased from partition {verdict.partition} at {erasure.time}: {what}.")
