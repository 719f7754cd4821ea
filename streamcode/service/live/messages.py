"""The JSON form of a forecast, ours or anyone's, and the reading of others' messages."""

import contextlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import timedelta
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import msgspec

from streamcode.errors import DataError
from streamcode.inputs.times import EPOCH, SECOND, parse_time
from streamcode.scoring.baselines import NAIVE
from streamcode.scoring.leads import horizon_of, seconds_of
from streamcode.scoring.statements import Vocabulary
from streamcode.service.live.forms import Form, forecast_of, shape_of

OURS = "streamcode"
LARGEST_MESSAGE = 65_536
_LATEST = 2**62  # the year 2116

Outgoing = tuple[bytes, bytes | None]  # a record's key and value


class Offered(NamedTuple):
    """A record of the forecast topic."""

    value: bytes | None
    timestamp: int  # ms
    partition: int = 0
    offset: int = 0


class Message(msgspec.Struct, omit_defaults=True):
    forecaster: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    series: str
    field: str
    issued: str | int | float
    valid: str | int | float
    forecast: Form
    window: str | None = None
    tolerance: str | None = None
    statement: str | None = None


class Submission(msgspec.Struct, frozen=True):
    """A message that has been checked, with its times and lengths in nanoseconds."""

    forecaster: str
    series: str
    field: str
    issued: int
    valid: int
    window: int
    tolerance: int | None
    form: Form
    recorded: int  # the record's timestamp, in ms
    size: int  # bytes
    place: tuple[int, int] = (0, 0)  # the record's partition and offset

    @property
    def horizon(self) -> str:
        return horizon_of((self.valid - self.issued) / SECOND)

    def report(self, status: str, **details: Any) -> Outgoing:
        about = {"forecaster": self.forecaster, "series": self.series, "field": self.field}
        times = {"issued": iso(self.issued), "valid": iso(self.valid), "horizon": self.horizon}
        window = {"window": f"{self.window / SECOND:.15g}s"} if self.window else {}
        return outgoing(self.series, {"status": status} | about | times | window | details)


_DECODER = msgspec.json.Decoder(Message)


def read_submissions(records: Sequence[Offered], vocabulary: Vocabulary | None) -> list[Submission | str]:
    """For each record its submission, or what is wrong with it."""
    read = [_read(record) for record in records]
    shapes: dict[Hashable, dict[int, Form]] = defaultdict(dict)
    for place, submission in enumerate(read):
        if isinstance(submission, Submission):
            shapes[shape_of(submission.form)][place] = submission.form
    for forms in shapes.values():
        with contextlib.suppress(DataError):
            forecast_of(list(forms.values()), vocabulary)
            continue
        for place, form in forms.items():
            try:
                forecast_of([form], vocabulary)
            except DataError as error:
                read[place] = str(error).removeprefix("row 1: ")
    return read


def outgoing(series: str, message: object) -> Outgoing:
    return series.encode(), msgspec.json.encode(message)


@lru_cache(maxsize=256)  # the fields of a series share their times
def iso(time: int) -> str:
    return (EPOCH + timedelta(microseconds=time // 1000)).isoformat().replace("+00:00", "Z")


def _read(record: Offered) -> Submission | str:
    if not record.value or len(record.value) > LARGEST_MESSAGE:
        return f"a message must have from 1 to {LARGEST_MESSAGE:,} bytes"
    try:
        message = _DECODER.decode(record.value)
        name = f"{message.forecaster} (rival)" if message.forecaster in (OURS, NAIVE) else message.forecaster
        return Submission(
            name,
            message.series,
            message.field,
            _time(message.issued),
            _time(message.valid),
            _length(message.window) or 0,
            _length(message.tolerance),
            message.forecast,
            record.timestamp,
            len(record.value),
            (record.partition, record.offset),
        )
    except (msgspec.DecodeError, DataError, ValueError, OverflowError, RecursionError) as error:
        return str(error)


def _time(given: str | float) -> int:
    if abs(time := parse_time(given)) >= _LATEST:
        raise ValueError(f"the time {given!r} is not between the years 1824 and 2116")
    return time


def _length(given: str | None) -> int | None:
    if given is None:
        return None
    seconds = seconds_of(given)
    if seconds is None or seconds * SECOND >= _LATEST:
        raise ValueError(f"{given!r} is not a length of time such as 90s, 15m, 6h or 3d")
    return round(seconds * SECOND)
