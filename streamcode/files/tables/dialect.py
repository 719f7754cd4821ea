"""How delimited text is split into fields: finds the delimiter, and splits lines with the `csv` module.

That suits a file's first and last lines, and uneven rows. Arrow splits the rest, many times as fast.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from streamcode.errors import DataError
from streamcode.files.tables.entries import VALUES, kind_of

ALIGNED = " "  # as a delimiter: any run of spaces
UNSPLIT = "\x1f"  # the delimiter of a table of one column
_DELIMITERS = "\t;|,"  # the comma comes last, as it also turns up inside numbers and text
_JUDGED_ROWS, _JUDGED_ENTRIES = 300, 40
_BLANK = re.compile(r'[\s,;|]*|("",)+""\s*|```\w*\s*')
# A field among spaces. The time of day after a date belongs to it.
WORD = r'"[^"\r\n]*"|[^\s"]\S*'
DATED_WORD = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4} \d\d?:\d\d\S*(?: [AP]M\b)?|" + WORD
_ESCAPING_FIELD = re.compile(rb'(?<![^\r\n,;|\t])"(?:[^"\\]|\\.)*+"(?![^\r\n,;|\t])', re.DOTALL)

csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))


class Row(NamedTuple):
    start: int  # its first line, from 0
    stop: int
    entries: list[str]

    @property
    def is_comment(self) -> bool:
        return self.entries[0].startswith("#")


class Dialect(NamedTuple):
    delimiter: str
    padded: bool = False  # whether spaces follow the delimiters
    word: str = WORD  # what a field is, in aligned text

    def rows(self, text: str, strict: bool = False) -> Iterator[Row]:
        """Split text into rows, without the blank ones."""
        lines = io.StringIO(text, newline="")
        if self.delimiter == ALIGNED:
            find = re.compile(self.word).findall
            for number, line in enumerate(lines):
                if not _BLANK.fullmatch(line):
                    yield Row(number, number + 1, [word.strip('"') for word in find(line)])
            return
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.padded, strict=strict)
        start = 0
        try:
            for entries in reader:
                if not is_blank(entries):
                    yield Row(start, reader.line_num, entries)
                start = reader.line_num
        except csv.Error:
            line = next(islice(io.StringIO(text, newline=""), start, None)).strip()
            raise DataError(f"a quote is left open in the line {line[:60]!r}; mend it") from None


def is_blank(entries: list[str]) -> bool:
    """Whether a row holds nothing. A lone `""` is a gap in a table of one column."""
    if len(entries) == 1:
        return bool(entries[0] and _BLANK.fullmatch(entries[0]))
    return not any(map(str.strip, entries))


def sniff(head: str, given: str | None) -> Dialect:
    """Choose the delimiter that gives the longest run of rows of one width, with values in them."""
    marks = [given] if given else [*(each for each in _DELIMITERS if each in head), ALIGNED]
    scores = {Dialect(mark): _score(Dialect(mark), head) for mark in marks}
    best = max(scores, key=scores.__getitem__)
    if best.delimiter == ALIGNED and (dated := Dialect(ALIGNED, word=DATED_WORD)):
        best = max(dated, best, key=lambda each: _score(each, head))
        alone = all(len(row.entries) == 1 for row in islice(dated.rows(head), 1, 9))
        if given or (_score(best, head)[1] and not alone):
            return best
        return Dialect(UNSPLIT)
    if not (given or scores[best][1]):
        return Dialect(UNSPLIT)
    last = [row.entries for row in islice(best.rows(head), _JUDGED_ROWS)][-3:]
    spaced = [entry.startswith(" ") for entries in last for entry in entries[1:] if entry]
    return best._replace(padded=len(spaced) > 0 and all(spaced))


def _score(dialect: Dialect, head: str) -> tuple[bool, int]:
    rows = list(islice(dialect.rows(head), _JUDGED_ROWS))
    rows = [row for row in rows if not row.is_comment] or rows
    runs = [list(run) for width, run in groupby((row.entries for row in rows), len) if width > 1]
    longest = max(reversed(runs), key=len, default=[])
    run, later = len(longest), longest[len(longest) // 2 :]
    sample = later[:: 1 + len(later) // 10]
    values = [kind_of(entry) in VALUES for entries in sample for entry in entries[:_JUDGED_ENTRIES]]
    mostly = runs and (len(rows[0].entries) > 1 or 2 * sum(map(len, runs)) >= len(rows))
    if not (mostly or (run > 2 and any(values))):
        return False, 0
    if dialect.delimiter == ALIGNED:
        # Spaces are also found in words and dates, and after other delimiters.
        whole = any(
            kind_of(" ".join(entries)) == "time" and kind_of(entries[0]) != "time" for entries in sample
        )
        other = any(re.search(r"[;|]|,(\D|$)|\D,|,.*[,.]|[.:-]\d+,", entry) for entry in sample[0])
        if whole or other or (2 * sum(values) <= len(values) and not (any(values) and run == len(rows) > 2)):
            return False, 0
    return any(values), run


def with_doubled_quotes(text: bytes, dialect: Dialect) -> bytes:
    """Respell quoted fields that escape their quotes with backslashes. Other backslashes are plain text."""
    if b"\\" not in text or b'\\"' not in text:
        return text
    try:
        for _ in dialect.rows(text.decode(errors="replace"), strict=True):
            pass
    except DataError:
        return _ESCAPING_FIELD.sub(_doubled, text)
    return text


def _doubled(field: re.Match[bytes]) -> bytes:
    return re.sub(rb'\\(["\\])', lambda found: b'""' if found[1] == b'"' else b"\\", field[0])
