"""A segment: all the state from one keyframe or eviction to the next, for either direction."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field

import numpy as np

from streamcode.codec.records.batch import Integers
from streamcode.codec.records.chunks import Chunks
from streamcode.codec.records.coder_state import NO_SOURCE, CoderState
from streamcode.codec.records.eviction import keep_recent
from streamcode.codec.records.fields.literals import Literals
from streamcode.codec.records.limits import MAX_FIELDS, MAX_TEMPLATES
from streamcode.codec.records.memory import reserve
from streamcode.codec.records.settings import Settings
from streamcode.codec.records.syntaxes import roles, spellings
from streamcode.codec.records.tables import string
from streamcode.codec.records.templates.chains import Chains, option_for
from streamcode.codec.records.templates.names import unescape_json
from streamcode.codec.records.templates.registry import Template, Templates, pcm_fields
from streamcode.codec.records.tokens import CHAINED, KEY, TEXT, Rows
from streamcode.codec.versions import WRITTEN, FormatVersion
from streamcode.inputs.pcm import Pcm

SEGMENT_SERIES = 1 << 32  # ids that each segment has for its sources and templates
_BARE = ("(key)", "measurement", "bn")  # tags that a name gives without saying which they are
_READINGS = ("v", "val", "value")  # keys that a name takes the place of
# In version 2, where a series may gain fields, its id holds how many it had, added to this.
_COUNTED = MAX_TEMPLATES // 2
_MAX_DESCRIBED = 1 << 16
_BINARY = spellings.KIND | spellings.PREFIX | spellings.MEANING


@dataclass(frozen=True)
class Series:
    """The records, or parts of records, whose tags agree. One that gains a field gets a new id.

    `tags` holds what identifies it: the key, under "(key)", and the values of any identifying fields.
    """

    name: str
    fields: tuple[str, ...]
    pcm: Pcm | None = None
    tags: dict[str, str] = field(default_factory=dict, compare=False)


class Segment:
    """The models from one keyframe or eviction to the next. Its tables only grow, so reports stay true.

    Args:
        number: Its place among the segments of one encoder or decoder, which goes into its series' ids.
        settings: What its keyframe says.
        enveloped: Whether it holds Kafka records, with keys, headers, timestamps and offsets, or lines.
        version: Its keyframe's format version.
    """

    def __init__(
        self, number: int, settings: Settings, enveloped: bool, version: FormatVersion = WRITTEN
    ) -> None:
        self.number, self.settings, self.enveloped, self.version = number, settings, enveloped, version
        self.states, self.pool = reserve(CoderState.dtype), reserve(np.float64, settings.pool_size() + 8)
        self.state = state = self.states[0]
        state["enveloped"], state["plans"] = enveloped, settings.codes()
        state["max_channels"], state["full"] = settings.channels, settings.full
        state["full_misses"], state["small_misses"] = settings.full_misses, settings.small_misses
        state["chained"], state["counts_misses"] = version.chains_slots, version.counts_misses
        self.templates = Chains(state) if version.chains_slots else Templates(state, settings.keyed)
        self.literals, self.chunks = Literals(version.primes_literals and not enveloped), Chunks(version)
        self.records = 0
        self._described: dict[int, Series] = {}
        self._names: dict[int, str] = {}

    @property
    def sources(self) -> int:
        """The live series, among them those that only the encoder's choice of models tells apart."""
        return int(self.state["series_count"])

    @property
    def memory(self) -> int:
        """Estimate the bytes in use."""
        state, strings = self.state, self.state["strings"]
        models = state["model_index"]["count"] * (state["models"].itemsize + 16)
        text = strings["count"] * 20 + strings["bounds"][strings["count"]]
        models += state["column_index"]["count"] * 40 + state["tag_count"] * state["tags"].itemsize
        return int((4 << 20) + 8 * state["pool_used"] + models + text + self.sources * 40)

    def without_idle(self, number: int, idle: int) -> tuple["Segment", Integers]:
        """Return the segment `number` that goes on from this, and its sources as `keep_recent` does.

        It has none of the sources that were `idle` for so many records.
        """
        after = copy(self)
        after.number, after.states, after._described, after._names = number, reserve(CoderState.dtype), {}, {}
        after.state, after.chunks = after.states[0], Chunks(self.version)
        numbers = keep_recent(self.states, after.states, self.pool, idle, self.templates.field_count)
        assert isinstance(after.templates, Chains)
        after.templates.state = after.state
        return after, numbers

    def series_ids(self, sources: Integers, templates: Integers, columns: int = 0) -> Integers:
        """Return the ids that series had when there were so many `columns` in all."""
        if self.version.chains_slots:
            table, last = self.state["columns"], self.state["sources"]["column"][sources]
            if last.max(initial=0) > columns:
                counts = np.bincount(table["series"][:columns], minlength=int(sources.max()) + 1)[sources]
            else:
                counts = (table["place"][last - 1] + 1) * (last > 0)
            templates = np.where(templates == CHAINED, _COUNTED + counts % _COUNTED, templates)
        return sources.astype(np.int64) * MAX_TEMPLATES + templates + self.number * SEGMENT_SERIES

    def chunk_series(self, rows: Rows) -> Iterator[tuple[int, Pcm, Integers]]:
        """Yield each PCM series, in the order of their ids, with its layout and its rows."""
        if not self.templates.has_chunks:
            return
        chosen = np.flatnonzero(self.templates.wholes(rows["template"]) == roles.CHUNK)
        series = self.series_ids(rows["source"][chosen], rows["template"][chosen])
        order = np.argsort(series, kind="stable")
        ids, starts = np.unique(series[order], return_index=True)
        for number, places in zip(ids.tolist(), np.split(chosen[order], starts[1:]), strict=False):
            pcm = self.templates.layout(number % MAX_TEMPLATES)
            assert pcm
            yield number, pcm, places

    def field_name(self, number: int) -> str:
        return self.templates.field_name(number)

    def describe(self, series: int) -> Series:
        """Name the series of this id."""
        if series not in self._described:
            if len(self._described) > _MAX_DESCRIBED:
                self._described.clear()
            source, template = divmod(series % SEGMENT_SERIES, MAX_TEMPLATES)
            if isinstance(self.templates, Templates):
                layout = self.templates[template]
                fields, pcm = layout.value_names, layout.pcm
            else:
                pcm = self.templates.layout(template) if template < _COUNTED else None
                fields = self._fields(source) if template >= _COUNTED else pcm_fields(pcm)
            name, tags = self._identify(series)
            self._described[series] = Series(name, fields, pcm, tags)
        return self._described[series]

    def series_name(self, series: int) -> str:
        """Give only the name that `describe` would, which is much less work."""
        if series not in self._names:
            if len(self._names) > _MAX_DESCRIBED:
                self._names.clear()
            self._names[series] = self._identify(series)[0]
        return self._names[series]

    def _identify(self, series: int) -> tuple[str, dict[str, str]]:
        """Return the name and the tags of the series of this id."""
        source, template = divmod(series % SEGMENT_SERIES, MAX_TEMPLATES)
        if isinstance(self.templates, Chains):
            return self._identify_chain(source)
        tags, spell = self._template_tags(source, self.templates[template]), self.settings.keyed
        parts = (f"{tag}={value}" if spell and tag not in _BARE else value for tag, value in tags.items())
        return ",".join(parts), tags

    def column_name(self, source: int, field: int) -> str:
        """Name a `field` in a scope of `source`, whose NAME tags go into its path."""
        assert isinstance(self.templates, Chains)
        path = self.templates.path(field)
        if not self.templates.has_names:
            return ".".join(path) or "value"
        names = {
            self.templates.parents[which]: text
            for role, which, text in self._tags(source)[::-1]  # so that a name comes before its alias
            if role == roles.NAME
        }
        if names and path and path[-1] in _READINGS:
            path.pop()
        for parent, text in names.items():
            path.insert(len(self.templates.path(parent)), text)
        return ".".join(path) or "value"

    def _fields(self, source: int) -> tuple[str, ...]:
        names, columns, last = [], self.state["columns"], int(self.state["sources"]["column"][source])
        while last:
            field, scope, _, _, last = columns[last - 1].item()
            names.append(self.column_name(scope, field))
        return tuple(reversed(names))

    def _identify_chain(self, source: int) -> tuple[str, dict[str, str]]:
        """The key and a metric's name come first. A series field that is missing keeps its place."""
        tags: dict[str, str] = {}
        parts: list[str] = []
        for role, which, text in sorted(
            (tag for tag in self._tags(source) if tag[0] != roles.NAME),
            key=lambda tag: (tag[1] != KEY, tag[0] != roles.METRIC, self._option(tag[1])),
        ):
            name = first = self.field_name(which)
            count = 1
            while name in tags:
                name = f"{first}#{(count := count + 1)}"
            tags[name] = text
            bare = not self.settings.keyed or name in _BARE or role == roles.METRIC
            parts += [""] * (self._option(which) - len(parts)) + [text if bare else f"{name}={text}"]
        return ",".join(parts), tags

    def _option(self, field: int) -> int:
        """The place of the series field that names `field`, so that names do not follow a record's order."""
        assert isinstance(self.templates, Chains)
        return max(option_for(self.field_name(field), self.templates.asked[1:]), 0)

    def _tags(self, source: int) -> list[tuple[int, int, str]]:
        """Return the role, field and text of each tag of a source's parents and then of its own."""
        assert isinstance(self.templates, Chains)
        state, found = self.state, []
        sources, tags, slots = state["sources"], state["tags"], state["slots"]
        while 0 <= source < NO_SOURCE:
            last, source = int(sources["tag"][source]), int(sources["parent"][source]) - 1
            while last:
                number, slot, _, last, exponent, kind = tags[last].item()
                spelling, _, _, which, _, role, _ = slots[slot].item()
                if kind > TEXT:
                    found.append((role, which, self.templates.spell(which, spelling, number, exponent)))
                elif kind == TEXT and number:
                    start, length = int(slots["start"][slot]), int(slots["length"][slot])
                    before = b"" if spelling & _BINARY else state["fixed"][start : start + length].tobytes()
                    found.append((role, which, _unquoted(string(state["strings"], number - 1), before)))
        return found[::-1]

    def _template_tags(self, source: int, template: Template) -> dict[str, str]:
        state = self.state
        start, end = state["sources"]["model"][source], state["sources"]["model_end"][source]
        models, keys = state["models"][start:end], state["model_index"]["entries"]["key"][start:end]
        found = zip(keys.tolist(), models["is_tag"].tolist(), models["text"].tolist(), strict=True)
        tags = [
            (key % MAX_FIELDS, string(state["strings"], text - 1)) for key, tag, text in found if tag and text
        ]
        marked = zip(template.pieces, template.roles, strict=False)
        pieces = (piece for piece, role in marked if role != roles.OPEN)
        before = dict(zip(template.fields, pieces, strict=True))
        return {self.field_name(which): _unquoted(text, before.get(which, b"")) for which, text in tags}


def _unquoted(tag: bytes, before: bytes) -> str:
    """A tag without the escapes of the JSON strings that the text `before` it opens."""
    text = tag.decode(errors="backslashreplace")
    for opening in (b'\\"', b'"'):
        text = unescape_json(text) if before.endswith(opening) else text
    return text
