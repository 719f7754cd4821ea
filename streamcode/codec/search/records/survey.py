"""Looks at a stream's first records, and again when new fields appear, to choose splits and references."""

import msgspec
import numpy as np

from streamcode.codec.records.batch import Batch
from streamcode.codec.records.limits import MAX_EXPONENT, MAX_TOKENS
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.schemas.table import SchemaTable
from streamcode.codec.records.segment import Segment
from streamcode.codec.records.settings import Settings
from streamcode.codec.records.syntaxes import roles
from streamcode.codec.records.tokens import DECIMAL, ROOT
from streamcode.codec.search.records.reader import Findings, Reader
from streamcode.codec.search.records.references import choose_references
from streamcode.codec.search.records.sample import Sample
from streamcode.codec.search.records.scanner import Scanned
from streamcode.codec.search.records.splits import choose_splits

_LOOKS = ((64, 1 << 14), (256, 1 << 16), (2048, 1 << 18), (16384, 1 << 20))  # at so many records, or bytes
_MAX_TOKENS = 1 << 16
_ENOUGH_TOKENS = 1 << 11
_POWERS = 10.0 ** np.r_[: MAX_EXPONENT + 1, -MAX_EXPONENT:0]  # by their exponents
_MAX_KINDS = 4  # of scope
_UNIQUE = 0.9  # keys are taken for unique if so many records have a new one


class Survey:
    """`watch` each batch before it is coded, and `findings` holds the advice."""

    def __init__(self, options: RecordOptions, settings: Settings, schemas: SchemaTable) -> None:
        self.findings = Findings()
        self._options, self._settings, self._schemas = options, settings, schemas
        self._looks = [] if options.pcm else list(_LOOKS)
        self._seen: list[Batch] = []
        self._records = self._bytes = self._fields = 0
        self._rest, self._rested = _LOOKS[2][0], 0  # records that must pass before it starts again, and have

    def note_fields(self, count: int) -> None:
        """Start again if the stream has gained fields since the last look, but ever more rarely."""
        if self._looks or count < self._fields:
            self._fields = count
        elif count > self._fields and self._rested >= self._rest and not self._options.pcm:
            self._looks, self._records, self._bytes = list(_LOOKS[1:]), 0, 0
            self._rest, self._rested = 4 * self._rest, 0

    def watch(self, batch: Batch) -> None:
        self._rested += len(batch)
        start = 0
        while self._looks and start < len(batch):
            (records, size), (most, largest) = self._looks[0], max(self._looks[0], _LOOKS[1])
            lengths = (
                np.maximum(each.lengths[start : start + most - self._records], 0) for each in batch.columns
            )
            sizes = np.cumsum(sum(lengths))
            count = min(int(np.searchsorted(sizes, largest - self._bytes)) + 1, len(sizes))
            if sizes[count - 1] <= 2 * _LOOKS[-1][1]:
                self._seen.append(batch.cut(start, start + count))
            self._records, self._bytes, start = (
                self._records + count,
                self._bytes + int(sizes[count - 1]),
                start + count,
            )
            if self._records >= records or self._bytes >= size:
                sample = Batch.join(self._seen)
                settled = not len(sample) or self._look(sample)
                self._looks = [
                    (n, b) for n, b in self._looks if n > self._records and b > self._bytes and not settled
                ]
                self._seen, self._rested = [sample] if self._looks else [], 0

    def _look(self, batch: Batch) -> bool:
        """Choose anew, and say whether more records are unlikely to change the choice."""
        sample, kinds, reader, segment = self._tabulate(batch)
        if not len(sample.record):
            return True
        paths, records, keys = list(reader.paths), int(sample.record[-1]) + 1, reader.record_sources
        unique = keys > _UNIQUE * records > _LOOKS[0][0] / 2
        splits, diverse, counts = list[int](), False, np.bincount(kinds)
        for kind in np.argsort(-counts)[: min(_MAX_KINDS, np.count_nonzero(counts))].tolist():
            part = sample.take(kinds == kind) if counts[kind] < len(kinds) else sample
            found = choose_splits(part._replace(source=part.source * (not unique)), segment.field_name)
            splits, diverse = [*splits, *found.fields], diverse or found.diverse
            if found.fields:
                sample.source[kinds == kind] = sample.source.max() + 1 + found.groups
        diverse |= 8 * keys > records and not (unique and splits)
        findings = Findings(frozenset(paths[field] for field in splits), unique)
        self._fields = max(self._fields, len(paths))
        for field, each in choose_references(sample).items():
            findings.references[paths[field]] = msgspec.structs.replace(each, other=paths[each.other])
        self.findings = findings
        return len(sample.record) >= _ENOUGH_TOKENS and not diverse

    def _tabulate(self, batch: Batch) -> tuple[Sample, np.ndarray, Reader, Segment]:
        """Read records in a segment of their own. The kind of a token's scope is the field that opens it."""
        segment, notes = Segment(0, self._settings, not batch.lines), np.empty((MAX_TOKENS, 2), np.int64)
        reader = Reader(self._options, segment, self._schemas)
        rows, tokens, taken = reader.read(Scanned(batch, []), len(batch), Findings(), {}, notes)
        rows = rows[: min(taken, max(1, int(np.searchsorted(rows["end"], _MAX_TOKENS))))]
        counts = rows["end"] - rows["token"]
        records = np.repeat(np.arange(len(rows)), counts)
        places = np.arange(len(records)) + (rows["token"] - counts.cumsum() + counts)[records]
        modelled = roles.STRUCTURE >> tokens["role"][places].astype(np.int64) & 1 == 0
        records, places = records[modelled], places[modelled]
        found, scopes = tokens.take(places), notes[places, 0]
        decimals = found["kind"] == DECIMAL
        values = np.where(decimals, found["number"] * _POWERS[found["exponent"] * decimals], np.nan)
        kinds = np.where(tokens["role"][scopes] == roles.OPEN, tokens["field"][scopes], ROOT - 1)
        sources = np.unique(notes[places, 1], return_inverse=True)[1]
        return Sample(found, records, scopes, sources, values), kinds, reader, segment
