"""Runs the scanner and `assign` for one segment, and writes the definitions of what they add to it."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from streamcode.codec.records.batch import Integers
from streamcode.codec.records.limits import MAX_LAYOUTS
from streamcode.codec.records.memory import reserve
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.schemas.table import SchemaTable
from streamcode.codec.records.segment import Segment
from streamcode.codec.records.syntaxes import lexer as lex
from streamcode.codec.records.tables import add_all
from streamcode.codec.records.templates.chains import (
    MAX_NAME_BYTES,
    Chains,
    Definitions,
    Reference,
    first_texts,
    option_for,
)
from streamcode.codec.records.templates.names import LONGEST_NAME, unescape_json, unescape_pair
from streamcode.codec.records.tokens import FIXED_FIELDS, UNREAD, Rows, Tokens
from streamcode.codec.search.records.assign import Assigner, assign, index_strings
from streamcode.codec.search.records.scanner import Scanned
from streamcode.inputs.pcm import Pcm

_KEPT = 0.75  # the share of the sources that an eviction keeps
_NO_NOTES = np.zeros((0, 2), np.int64)


@dataclass(frozen=True, eq=False)
class Findings:
    """What a survey advises. A field is given by the hash of its path, which is the same in every segment.

    Attributes:
        splits: The fields that tell sources apart, though they are no tags.
        detaches: Keys hardly ever come again, so those fields alone should pick a new key's models.
        references: By field. Their own `field` is not used, and their `other` is a path too.
    """

    splits: frozenset[int] = frozenset()
    detaches: bool = False
    references: dict[int, Reference] = field(default_factory=dict)


class Reader:
    """Turns records into the tokens of `segment`, with the roles that the `options` give their fields."""

    def __init__(self, options: RecordOptions, segment: Segment, schemas: SchemaTable) -> None:
        assert isinstance(segment.templates, Chains)
        self._options, self._segment, self._chains, self._schemas = (
            options,
            segment,
            segment.templates,
            schemas,
        )
        self._wanted = [*options.series_fields, *filter(None, [options.time_field])]
        self._lexers, self._assigners = reserve(lex.Lexer.dtype), self._new_assigner()
        self._lexers["keyed"], self._lexers["asks"] = segment.settings.keyed, bool(self._wanted)
        segment.state["max_series"] = options.max_series
        self.full = False  # only a keyframe can make room for the next record
        self.paths: dict[int, int] = {}  # the fields, by the hashes of their paths
        self._findings = Findings()
        self._references: dict[int, Reference] = {}
        self._new = Definitions(asked=[options.time_field or "", *options.series_fields] * bool(self._wanted))
        self._fields_written, self._slots_written = FIXED_FIELDS, 1

    def _new_assigner(self) -> np.ndarray:
        assigners = reserve(Assigner.dtype)
        assigners["options"], assigners["keyed"] = (1 << len(self._wanted)) - 1, self._segment.settings.keyed
        assigners["time_option"] = bool(self._options.time_field) << len(self._options.series_fields)
        return assigners

    @property
    def matched(self) -> set[str]:
        """The fields that the options name, and that some record has had."""
        honoured = int(self._assigners[0]["honoured"])
        return {name for bit, name in enumerate(self._wanted) if honoured >> bit & 1}

    @property
    def record_sources(self) -> int:
        """How many sets of tags the records have had."""
        return int(self._assigners[0]["source_index"]["count"])

    def read(
        self,
        scanned: Scanned,
        most: int,
        findings: Findings,
        chunks: dict[Pcm, Integers],
        notes: Integers = _NO_NOTES,
    ) -> tuple[Rows, Tokens, int]:
        """Scan at most so many records. Return their rows and tokens, and how many the segment has room for.

        `chunks` gives the places of the batch's PCM, and `notes` is as for `assign`.
        """
        rows, tokens = scanned.scan(self._lexers, self._schemas, most)
        self.full = bool(self._lexers[0]["full"])
        if self._name_fields() or findings is not self._findings:
            self._follow(findings)
        rows = self._choose_layouts(rows, chunks, scanned.done)
        taken = assign(self._segment.states, self._assigners, rows, tokens, scanned.text, notes)
        if taken < len(rows):
            self.full = bool(self._assigners[0]["full"])
        return rows, tokens, taken

    def _choose_layouts(self, rows: Rows, chunks: dict[Pcm, Integers], first: int) -> Rows:
        layouts = self._chains.layouts
        for pcm, records in sorted(chunks.items(), key=lambda each: each[1][each[1] >= first][:1].tolist()):
            places = records[(records >= first) & (records < first + len(rows))] - first
            if len(places) and pcm not in layouts and len(layouts) == MAX_LAYOUTS:
                rows, self.full = rows[: places[0]], True
            elif len(places):
                if pcm not in layouts:
                    self._chains.add_layout(pcm)
                    self._new.layouts.append(str(pcm).encode())
                rows["template"][places] = UNREAD + 1 + layouts.index(pcm)
        return rows

    def _name_fields(self) -> bool:
        """Name the fields that the scanner has added, and say whether there were any."""
        lexer, chains, columns = self._lexers[0], self._chains, self._options.columns
        first, count = len(self.paths), int(lexer["index"]["count"])
        if first == count:
            return False
        self.paths.update(
            zip(lexer["index"]["entries"]["key"][first:count].tolist(), range(first, count), strict=True)
        )
        names = lexer["names"].data
        for number, _, parent, length, _, kind, *_ in lexer["nodes"][chains.field_count : count].tolist():
            if kind == lex.AGAIN:
                parent, name = chains.parents[parent], f"{chains.names[parent][:LONGEST_NAME]}#{number}"
            elif kind == lex.COLUMN and max(number, 0) < len(columns):
                name = columns[max(number, 0)]
            elif kind >= lex.HIDDEN:
                name = "" if kind == lex.HIDDEN or (kind == lex.COLUMN and number < 0) else str(number)
            else:
                name = str(names[number : number + length], "utf-8", "replace")
                if "\\" in name and kind != lex.KEY:
                    name = unescape_json(name) if kind == lex.JSON_KEY else unescape_pair(name)
            chains.add_field(parent, name[: LONGEST_NAME + 8].encode(errors="replace").decode())
        fields = self._segment.state["fields"]
        for number in range(max(first, FIXED_FIELDS - 2), count) if self._wanted else ():
            name = chains.field_name(number)
            if (option := option_for(name, self._wanted)) >= 0:
                fields["asked"][number], fields["exactly"][number] = option + 1, name == self._wanted[option]
        return True

    def _follow(self, findings: Findings) -> None:
        paths, splits = self.paths, self._segment.state["fields"]["splits"]
        for chosen, each in ((False, self._findings), (True, findings)):
            splits[[paths[path] for path in each.splits if path in paths]] = chosen
        self._findings, self._assigners["detaches"] = findings, findings.detaches
        wanted = {
            paths[path]: msgspec.structs.replace(each, field=paths[path], other=paths[each.other])
            for path, each in findings.references.items()
            if path in paths and each.other in paths
        }
        self._new.references += [
            each for number, each in wanted.items() if self._references.get(number) != each
        ]
        self._new.references += [
            Reference(number, 0, 0, False, 0, 0, 0) for number in self._references.keys() - wanted
        ]
        self._references = wanted
        self._chains.heed(self._new)

    def define(self) -> bytes:
        """Write the definitions that a decoder lacks."""
        state, chains, new = self._segment.state, self._chains, self._new
        first, slots = self._fields_written, state["slots"][self._slots_written : state["slot_count"]]
        if len(slots) or first < chains.field_count:
            fixed, fields = state["fixed"].data, slots["field"].tolist()
            new.texts = [bytes(fixed[at : at + length]) for at, length in slots[["start", "length"]].tolist()]
            new.roles, new.spellings = slots["role"].tobytes(), slots["spelling"].tolist()
            new.fields = np.diff(slots["field"], prepend=0).tolist()
            new.parents = [number - chains.parents[number] for number in range(first, chains.field_count)]
            texts = first_texts(first, len(new.parents), fields, new.texts)
            new.names = list(map(_refer, map(str.encode, chains.names[first:]), texts))
        chains.heed(new)
        return new.write()

    def sent(self) -> None:
        """Note that a body has carried what `define` gave."""
        self._fields_written, self._slots_written = (
            self._chains.field_count,
            int(self._segment.state["slot_count"]),
        )
        self._new = Definitions()

    def evict(self, number: int) -> Segment:
        """Go on in the segment `number`, without the sources that were used least recently."""
        old, before = self._segment.state, self._assigners[0]
        used = old["sources"]["used"][: old["source_count"]]
        self._new.idle = max(1, int(old["record"] - np.sort(used)[-1 - int(_KEPT * len(used))]))
        self._segment, numbers = self._segment.without_idle(number, self._new.idle)
        self._assigners = assigners = self._new_assigner()
        assigners["honoured"], assigners["detaches"] = before["honoured"], before["detaches"]

        def keys(name: str, count: int) -> Integers:
            return np.array(before[name]["entries"]["key"][:count])

        count = before["source_index"]["count"]
        sources = np.concatenate(([0], numbers))[old["record_sources"][:count]]
        add_all(assigners["source_index"], keys("source_index", count)[sources > 0])
        self._segment.state["record_sources"][: np.count_nonzero(sources)] = sources[sources > 0]
        add_all(assigners["label_index"], keys("label_index", old["label_count"]))
        add_all(assigners["slot_index"], keys("slot_index", old["slot_count"] - 1))
        index_strings(self._segment.states)
        return self._segment


def _refer(name: bytes, text: bytes) -> bytes | int:
    """Give a name by its place in a slot's text, if it is there."""
    at = text.rfind(name)
    return (len(text) - at) * (MAX_NAME_BYTES + 1) + len(name) if at >= 0 and len(name) > 1 else name
