"""Columns of dates and times, as people and spreadsheets write them.

Formats are chosen for a whole column, since only its other rows can tell 03/04 from 04/03. Arrow parses ISO
8601, and DuckDB's strptime the rest. It is apart from `times` because both are slow to import.
"""

import contextlib
from datetime import date
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamcode.errors import OptionError
from streamcode.inputs.zones import DAY, MINUTE, Ticks, Times, Zone

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NUMBERED = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{4}[-/]\d\d|\d\d?[-/]\d{4}"
_NAMED = rf"(\d\d?[- /]?)?{_MONTH}\.?[- /]?(\d\d?,? )?\d{{2,4}}|\d{{4}}[- ]{_MONTH}([- ]\d\d?)?"
_PERIOD = r"\d{4}[- /]?(q[1-4]|m\d\d?|w\d\d)|q[1-4][- /]?\d{4}"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
DATE = rf"({_WEEKDAY})?({_NUMBERED}|{_NAMED})([T, ].*)?|{_PERIOD}|\d{{8}}[T ]\d\d:?\d\d.*"
_OFFSET = r"(?i)(:\d\d(?:[.,]\d+)?|T\d{4,6}| [AP]M) ?(?:Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?)$"

# Spellings that strptime lacks, and what they are rewritten to.
_REWRITES = (
    (f"^{_WEEKDAY}", ""),
    (r"\bsept\b", "Sep"),
    (r"^(q[1-4])[- /]?(\d{4})$", r"\2\1"),
    *((rf"^(\d{{4}})[- /]?q{quarter + 1}$", rf"\1-{3 * quarter + 1:02}") for quarter in range(4)),
    (r"^(\d{4})[- /]?m(\d\d?)$", r"\1-\2"),
    (r"^(\d{4})[- /]?w(\d\d)$", r"\1-W\2-1"),
)
_END_OF_DAY = r"([T ])24(:00(?::00(?:\.0+)?)?)$"


def _spelt(*dates: str) -> tuple[str, ...]:
    return tuple(each.replace("%Y", year) for each in dates for year in ("%y", "%Y"))


# Each group is one way to read a date. Text that two groups read differently is ambiguous.
_DATES = (
    _spelt("%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"),
    _spelt("%m/%d/%Y", "%m-%d-%Y"),
    (
        *_spelt("%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%b-%Y", "%b %Y", "%B %Y", "%B-%Y"),
        *("%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%m/%Y", "%m-%Y"),
    ),
    ("%y-%m-%d", "%y/%m/%d"),
)
_YEAR_FIRST = (
    (
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%Y-%m",
        "%Y/%m",
        "%Y%m%d",
        "%Y-%b-%d",
        "%Y-%b",
        "%Y %b",
        "%G-W%V-%u",
    ),
)
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%n", "%H:%M:%S,%n", "%I:%M %p", "%I:%M:%S %p", "%H%M%S", "%H%M")
_TIMES = ("", *map("".join, product((" ", "T", ", "), _CLOCKS)))


class Reading(NamedTuple):
    """A column as times.

    Attributes:
        instants: In UTC if there is a zone, with NaT for text that is no time.
        doubt: A row that could be read otherwise, and how to settle that.
        guess: What was taken for granted.
    """

    instants: NDArray[np.datetime64]
    zone: Zone | None = None
    doubt: tuple[int, str] | None = None
    guess: str | None = None


def read_iso(fields: Any) -> Reading | None:
    """Read an Arrow array of text that is all in ISO 8601, the quick and usual case."""
    for unit, zone in product(("us", "ns"), (None, "UTC")):
        with contextlib.suppress(pa.ArrowInvalid):
            fields[:256].cast(pa.timestamp(unit, zone))  # a cast goes on past its first failure, slowly
            instants = _ticks(fields.cast(pa.timestamp(unit, zone))).view(f"M8[{unit}]").copy()
            if zone is None:
                return Reading(instants)
            return Reading(instants, Zone.stated(Times(instants).instants.view(np.int64), _offsets(fields)))
    return None


def read_times(fields: Any, given: str | None, century: int | None) -> Reading | None:
    """Read an Arrow array of text as times, or return None if no format fits any of it.

    Args:
        fields: Trimmed, with no gaps.
        given: A strptime format. By default it is found.
        century: That of the earliest year, if years have two digits.
    """
    if given is None and (iso := read_iso(fields)):
        return iso
    zoned, offsets = _matches(fields, _OFFSET), np.zeros(len(fields), np.int64)
    texts = fields
    if zoned.any():
        offsets = _offsets(fields) * zoned
        texts = pc.replace_substring_regex(fields, _OFFSET, r"\1")
    next_day = _matches(texts, _END_OF_DAY)
    if next_day.any():
        texts = pc.replace_substring_regex(texts, _END_OF_DAY, r"\100\2")
    if given is None and _matches(texts[:256], "(?i)[a-su-z]").any():
        for pattern, replacement in _REWRITES:
            texts = pc.replace_substring_regex(texts, "(?i)" + pattern, replacement)
    if given is not None and zoned.any():
        given = given.removesuffix("%z").removesuffix("%Z").removesuffix("Z").removesuffix("UTC").rstrip()
    import duckdb

    with duckdb.connect() as database:
        database.execute("set TimeZone = 'UTC'")
        try:
            orders = [[given]] if given else _guess_formats(database, texts)
            ways = {formats[0]: _strptime(database, texts, formats) for formats in orders}
        except duckdb.Error:
            raise OptionError(
                f"--date-format {given!r} is no strptime format; try '%d/%m/%Y %H:%M'"
            ) from None
    if (reading := _choose(ways, century, given is None)) is None:
        return None
    instants = reading.instants + (next_day * DAY - offsets).view("m8[us]")
    if zoned.any() and not zoned.all() and not reading.doubt and not np.isnat(instants).any():
        return Reading(
            instants, doubt=(int(zoned.argmin()), "with no offset, where other rows have one; mend it")
        )
    zone = Zone.stated(instants.view(np.int64), offsets) if zoned.any() else None
    return reading._replace(instants=instants, zone=zone)


def _choose(ways: dict[str, NDArray[np.datetime64]], century: int | None, guessed: bool) -> Reading | None:
    """Take the one format that fits every row, or else the one that fits most."""
    whole = {
        form: _in_century(form, each, century) for form, each in ways.items() if not np.isnat(each).any()
    }
    if not whole:
        return min(map(Reading, ways.values()), key=lambda each: np.isnat(each.instants).sum(), default=None)
    for form, each in list(whole.items()) if guessed else ():
        ordered = _is_ordered(each.instants)
        if form.startswith("%d.%m.%y") and not ordered:  # as likely the numbers of versions
            del whole[form]
        elif form.startswith("%y") and len(whole) > 1:  # a rare order, which counts if it brings dates closer
            span = np.ptp(each.instants)
            rivals = [other.instants for other in whole.values() if other is not each]
            if not ordered or any(np.ptp(other) <= span and _is_ordered(other) for other in rivals):
                del whole[form]
    if not whole:
        return None
    (form, first), *others = whole.items()
    for _, other in others:
        if (differing := first.instants != other.instants).any():
            advice = f"day or month first; pass --date-format {' or '.join(map(repr, whole))}"
            return first._replace(doubt=(int(differing.argmax()), advice))
    if guessed and form[:2] in ("%b", "%B") and form[3:5] == "%y" and _may_be_days(first.instants):
        return first._replace(
            doubt=(0, f"which may be a day with no year; add the years, or pass --date-format {form!r}")
        )
    if guessed and form in ("%Y-%m", "%Y/%m") and _may_be_years(first.instants):
        advice = f"give each its first year alone, or pass --date-format {form!r}"
        return first._replace(doubt=(0, f"which may be a financial year; {advice}"))
    return first


def _may_be_years(times: NDArray[np.datetime64]) -> bool:
    """Whether the 05 of 2004-05 is always the next year's number."""
    years, months = np.divmod(times.astype("M8[M]").view(np.int64), 12)
    return bool(np.ptp(years) and ((years + 70) % 100 == months).all())


def _is_ordered(times: NDArray[np.datetime64]) -> bool:
    steps = np.diff(times.view(np.int64))
    return bool(10 * min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)) <= len(steps))


def _may_be_days(times: NDArray[np.datetime64]) -> bool:
    """Whether the 23 of Apr-23 could be a day: it is never above 31, and changes as often as the month."""
    years, months = np.divmod(times.astype("M8[M]").view(np.int64), 12)
    numbers = (years + 70) % 100
    changes = np.count_nonzero(np.diff(numbers)), np.count_nonzero(np.diff(months))
    return bool(1 <= numbers.min() <= numbers.max() <= 31 and changes[0] >= changes[1])


def _in_century(form: str, times: NDArray[np.datetime64], century: int | None) -> Reading:
    """Put years of two digits in the shortest run that holds them all, and that in its century."""
    if "%y" not in form:
        return Reading(times)
    months = times.astype("M8[M]")
    years = months.view(np.int64) // 12 + 1970
    seen = np.unique(years % 100)
    first = int(seen[np.argmax(np.diff(seen, prepend=seen[-1] - 100))])
    run = first + (years - first) % 100
    latest = date.today().year + 1
    start = century if century is not None else 2000 if 2000 + run.max() <= latest else 1900
    moved = (months + 12 * (start + run - years)).astype("M8[us]") + (times - months)
    last = start + int(run.max())
    if century is not None or 2000 <= last <= latest:
        return Reading(moved)
    if first >= 69 and last < 2000:  # as POSIX has it
        return Reading(
            moved, guess=f"the years are taken for {start + first} to {last}; --century changes that"
        )
    return Reading(moved, doubt=(0, "whose century is open; pass --century 1900 or --century 2000"))


def _ticks(array: Any) -> Ticks:
    return np.frombuffer(array.buffers()[1], np.int64, len(array), 8 * array.offset)


def _matches(fields: Any, pattern: str) -> NDArray[np.bool_]:
    return np.from_dlpack(pc.match_substring_regex(fields, pattern).cast(pa.uint8())).astype(bool)


def _offsets(fields: Any) -> Ticks:
    """The offsets at the ends of times. They are few, so each is parsed once."""
    if len(fields) and pc.all(pc.ends_with(fields, "Z")).as_py():
        return np.zeros(len(fields), np.int64)
    coded = pc.binary_slice(fields.cast(pa.large_binary()), -6, 1 << 30).dictionary_encode()
    minutes = []
    for end in coded.dictionary.to_pylist():
        at = max(end.rfind(b"+"), end.rfind(b"-"))
        digits = end[at + 1 :].replace(b":", b"").ljust(4, b"0")
        size = 60 * int(digits[:2]) + int(digits[2:]) if at >= 0 and digits.isdigit() else 0
        minutes.append(-size if end[at : at + 1] == b"-" else size)
    return np.asarray(np.array(minutes, np.int64)[np.from_dlpack(coded.indices).astype(int)] * MINUTE)


def _literal(value: object) -> str:
    """Quote text for DuckDB. Passing it as a parameter would import pandas."""
    return "'" + str(value).replace("'", "''") + "'"


def _guess_formats(database: Any, fields: Any) -> list[list[str]]:
    """For each order of day, month and year that fits some of a sample, find its formats, commonest first."""
    places = [*range(0, len(fields), max(1, len(fields) // 50)), min(1, len(fields) - 1), len(fields) - 1]
    sample = [fields[at].as_py() for at in places]
    year_first = 2 * sum(text[:4].isdigit() for text in sample) > len(sample)
    marks = set("".join(sample))
    times = [each for each in _TIMES if marks.issuperset(set(each) & set(" T,:."))]
    found = []
    for dates in _YEAR_FIRST if year_first else _DATES:
        formats = [
            day + time for day in dates if marks.issuperset(set(day) & set("-/., W")) for time in times
        ]
        tries = ", ".join(f"try_strptime(text, {_literal(each)}) is not null" for each in formats)
        texts = ", ".join(map(_literal, sample))
        rows = database.execute(f"select [{tries}] from unnest([{texts}]) as sample(text)").fetchall()
        if chosen := [formats[fits.index(True)] for (fits,) in rows if True in fits]:
            found.append(sorted(dict.fromkeys(chosen), key=lambda each: -chosen.count(each)))
    return found


def _strptime(database: Any, fields: Any, formats: list[str]) -> NDArray[np.datetime64]:
    """Parse text by the first of the formats that fits each, or else to NaT."""
    tries = ", ".join(f"try_strptime(text, {_literal(each)})::timestamp" for each in formats)
    database.register("fields", pa.table({"text": fields}))
    times = Times.from_arrow(
        database.sql(f"select coalesce({tries}) from fields").to_arrow_table()[0]
    ).instants
    return np.where(times < np.datetime64("1000"), np.datetime64("NaT"), times)  # %Y takes 1/2 for the year 2
