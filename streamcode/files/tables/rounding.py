"""`--max-error` on text: rewrites the bounded numbers where they stand, and leaves every other byte.

Numbers move to multiples of a step of one digit, which the codec of lines then finds. It takes one pass, so
a live pipe goes through too. Whatever is not plainly a number in a bounded column stays as it is.
"""

import codecs
import re
from collections.abc import Mapping
from decimal import ROUND_DOWN, Context, Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamcode.codec.dataframes.buffers import as_arrow, as_binary, as_mask, as_numpy
from streamcode.errors import DataError, OptionError, describe_unknown
from streamcode.files.formats.detection import HEAD_BYTES, format_of_head
from streamcode.files.tables import numbers
from streamcode.files.tables.arrow import lengths, matching, select
from streamcode.files.tables.options import TableOptions
from streamcode.files.tables.spans import DelimitedSpans, JsonSpans, Spans
from streamcode.files.tables.time_parts import names_part
from streamcode.files.tables.timeline import names_time

_ONE_DIGIT = Context(1, ROUND_DOWN)
_SURE_ROWS = 100  # after so many rows of whole numbers, a live table is taken to have no fractions
_MOST_WAITING = 1 << 24
_BOM_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class TextRounder:
    """Rounds one text, as its lines arrive.

    Args:
        bounds: One for all columns of fractions (or for all, if there are none), or one for each by name.
        options: How to read the text.
    """

    def __init__(self, bounds: float | Mapping[str, float], options: TableOptions) -> None:
        self._bounds, self._options = bounds, options
        self._finder: DelimitedSpans | JsonSpans | None = None
        self._decoder: codecs.IncrementalDecoder | None = None
        self._encoding, self._opening, self._rest = "", b"", b""
        self._places: dict[str, int] = {}  # the most decimal places seen in each column of numbers
        self._mark, self._rows = options.decimal, 0
        self._seen: dict[str, None] = {}
        self._has_fractions = False

    def round(self, data: bytes, last: bool) -> bytes:
        """Return the next bytes with their numbers rounded. An unfinished line waits for its end."""
        if self._decoder is None:
            self._encoding = _BOM_ENCODINGS.get(data[:2], codecs.lookup(self._options.encoding).name)
            self._encoding = self._encoding.removesuffix("-sig")
            self._decoder = codecs.getincrementaldecoder(self._encoding)("surrogateescape")
        if self._encoding == "utf-8":
            return self._lines(data, last)
        try:
            text = self._lines(self._decoder.decode(data, last).encode(errors="surrogateescape"), last)
        except UnicodeError:
            raise DataError(f"it is not {self._encoding} text; pass --encoding") from None
        return text.decode(errors="surrogateescape").encode(self._encoding, "surrogateescape")

    def _lines(self, data: bytes, last: bool) -> bytes:
        data = self._rest + data
        end = (
            len(data) if last or len(data) > _MOST_WAITING else max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        )
        text, self._rest = data[:end], data[end:]
        if self._finder is None:
            # Lines that come before the table's shape is plain go on as they are.
            before, self._opening = len(self._opening), self._opening + text
            if not self._begin(self._opening, last or len(self._opening) > _MOST_WAITING):
                return text
            assert self._finder
            spans = self._finder.find(self._opening)
            self._opening, kept = b"", spans.starts >= before
            spans = Spans(
                spans.starts[kept] - before, spans.ends[kept] - before, spans.columns[kept], spans.names
            )
        else:
            spans = self._finder.find(text)
        self._seen |= dict.fromkeys(spans.names)
        rounded = self._rewrite(text, spans, last) if len(spans.starts) else text
        if isinstance(self._bounds, Mapping) and (last or isinstance(self._finder, DelimitedSpans)):
            self._check_names(self._bounds, last)
        return rounded

    def _begin(self, opening: bytes, final: bool) -> bool:
        if format_of_head(opening[:HEAD_BYTES]) == "jsonl":
            self._finder = JsonSpans(quoted=isinstance(self._bounds, Mapping))
            return True
        try:
            finder = DelimitedSpans(opening, self._options)
        except DataError:
            if final and opening:
                raise
            return False
        if finder.layout.kinds or final:
            self._finder = finder
        return self._finder is not None

    def _check_names(self, bounds: Mapping[str, float], last: bool) -> None:
        for name, bound in bounds.items():
            if name not in self._seen:
                raise OptionError(f"--max-error: {describe_unknown(name, list(self._seen))}")
            if last and bound and name not in self._places and self._rows:
                raise OptionError(f"--max-error names {name!r}, but only plain numbers can be rounded")

    def _rewrite(self, text: bytes, spans: Spans, last: bool) -> bytes:
        """Cut the text into fields and what lies between them, and replace some of the fields."""
        cuts = np.concatenate([[0], np.column_stack([spans.starts, spans.ends]).ravel(), [len(text)]])
        pieces = pa.Array.from_buffers(
            pa.large_binary(), len(cuts) - 1, [None, *map(pa.py_buffer, (cuts, text))]
        )
        asked = np.array([self._bound(name) > 0 or self._is_plain for name in spans.names])
        at = np.flatnonzero(asked[spans.columns])
        self._rows += int(np.bincount(spans.columns).max())
        entries = pieces.take(as_arrow(2 * at + 1, pa.int64()))
        chosen = matching(entries, r"-?(0|[1-9]\d*)?([.,]\d+)?(e[-+]?\d+)?") & (lengths(entries) > 0)
        at, entries = at[chosen], select(entries, chosen).cast(pa.large_string())
        chosen = self._fitting(entries)
        at, entries = at[chosen], select(entries, chosen)
        has_comma, entries = (
            as_mask(pc.match_substring(entries, ",")),
            pc.replace_substring(entries, ",", "."),
        )
        values, columns = as_numpy(entries.cast(pa.float64()), np.float64), spans.columns[at]
        self._note_places(entries, columns, spans.names)
        steps = [self._step(name, last or self._rows >= _SURE_ROWS) for name in spans.names]
        bounds, units, places = np.array(steps).T[:, columns]
        counts, moved = _nearest_within(values, bounds, units, places)
        if self._mark == ",":  # a new comma, outside quotes, might part the field
            moved &= has_comma | (places == 0)
        for word in self._options.missing:
            if re.fullmatch(r"-?\d+([.,]\d+)?", word):
                gap = float(word.replace(",", "."))
                moved &= (values != gap) & (counts / 10**places != gap)
        if not moved.any():
            return text
        replaced = np.zeros(len(pieces), bool)
        replaced[2 * at[moved] + 1] = True
        spelt = _spell(counts[moved].astype(np.int64), places[moved].astype(np.int64), self._mark or ".")
        pieces = pc.replace_with_mask(pieces, as_arrow(replaced, pa.bool_()), spelt.cast(pa.large_binary()))
        return bytes(pieces.buffers()[2][: np.frombuffer(pieces.buffers()[1], np.int64)[len(pieces)]])

    @property
    def _is_plain(self) -> bool:
        return not isinstance(self._bounds, Mapping)

    def _bound(self, name: str) -> float:
        if isinstance(self._bounds, Mapping):
            return self._bounds.get(name, 0.0)
        timed = name == "t" or names_time(name) or names_part(name)
        return 0.0 if timed or name in self._options.text else self._bounds

    def _fitting(self, entries: Any) -> NDArray[np.bool_]:
        """Which entries are numbers under the table's decimal mark. While that is open, 1.234 is not."""
        assert self._finder
        if self._mark is None and len(entries):
            sample = entries.take(as_arrow(np.arange(0, len(entries), 1 + len(entries) // 999), pa.int64()))
            self._mark = numbers.proven_mark(sample.to_pylist())
        mark = self._mark or self._finder.usual_decimal
        fits = ~as_mask(pc.starts_with(pc.utf8_ltrim(entries, "-"), "e", ignore_case=True))
        fits &= lengths(pc.utf8_ltrim(entries, "-")) > 0
        for other in ".,".replace(mark or "?", ""):
            fits &= ~as_mask(pc.match_substring(entries, other))
        return fits

    def _note_places(self, entries: Any, columns: NDArray[np.int64], names: list[str]) -> None:
        point = as_numpy(pc.find_substring(entries, ".").cast(pa.int64()), np.int64)
        places = np.where(point < 0, 0, lengths(entries) - point - 1)
        places[as_mask(pc.or_(pc.match_substring(entries, "e"), pc.match_substring(entries, "E")))] = 22
        most = np.full(len(names), -1)
        np.maximum.at(most, columns, places)
        for name, count in zip(names, most.tolist(), strict=True):
            if count >= 0:
                self._places[name] = max(count, self._places.get(name, 0))
        self._has_fractions = any(self._places.values())

    def _step(self, name: str, sure: bool) -> tuple[float, float, int]:
        """A column's bound, its step in units of its last place, and its places. Zeros leave it be."""
        bound, had = self._bound(name), self._places.get(name, 0)
        if not bound or (self._is_plain and not had and (self._has_fractions or not sure)):
            return 0, 0, 0
        step = _ONE_DIGIT.create_decimal(2 * Decimal(repr(bound))) if had else Decimal(2 * int(bound) + 1)
        if step <= Decimal(10) ** -min(had, 22):  # the numbers are that coarse already
            return 0, 0, 0
        places = max(-step.adjusted(), 1) if had else 0
        return bound, float(step.scaleb(places)), places


def _nearest_within(
    values: NDArray[Any], bounds: NDArray[Any], units: NDArray[Any], places: NDArray[Any]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The nearest multiples, in units of the last place, and which are within bounds as floats too."""
    with np.errstate(all="ignore"):
        scales = 10**places
        steps = values * scales / units
        counts = np.rint(steps) * units
        # A number half-way between two may be just too far from one of them.
        other = counts + np.sign(steps - np.rint(steps)) * units
        other = np.where(other == counts, counts + units, other)
        counts = np.where(np.abs(counts / scales - values) <= bounds, counts, other)
        return counts, (np.abs(counts / scales - values) <= bounds) & (np.abs(counts) < 1e14)


def _spell(counts: NDArray[np.int64], places: NDArray[np.int64], mark: str) -> Any:
    """Write counts of the last decimal place as decimals."""
    order, parts = np.argsort(places, kind="stable"), []
    signs = as_binary([b"", b"-"]).cast(pa.large_string())
    for count in np.unique(places).tolist():
        these = counts[places == count]
        digits = pc.ascii_lpad(as_arrow(np.abs(these), pa.int64()).cast(pa.large_string()), count + 1, "0")
        digits = pc.binary_replace_slice(digits, -count, -count, mark) if count else digits
        minus = signs.take(as_arrow((these < 0).astype(np.int8), pa.int8()))
        parts.append(pc.binary_join_element_wise(minus, digits, signs[0]))
    return (
        parts[0] if len(parts) == 1 else pa.concat_arrays(parts).take(as_arrow(np.argsort(order), pa.int64()))
    )
