"""A segment: all the state from one keyframe to the next, for either direction."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from streamcode.codec.records.batch import Integers
from streamcode.codec.records.chunks import Chunks
from streamcode.codec.records.coder_state import CoderState
from streamcode.codec.records.fields.literals import Literals
from streamcode.codec.records.limits import MAX_FIELDS, MAX_TEMPLATES
from streamcode.codec.records.memory import reserve
from streamcode.codec.records.settings import Settings
from streamcode.codec.records.syntaxes import roles
from streamcode.codec.records.tables import string
from streamcode.codec.records.templates.registry import Templates
from streamcode.codec.records.tokens import HEADERS, KEY, TIMESTAMP, Rows
from streamcode.codec.versions import WRITTEN, FormatVersion
from streamcode.inputs.pcm import Pcm

SEGMENT_SERIES = 1 << 32  # ids that each segment has for its sources and templates
_BARE = ("(key)", "measurement")  # tags that a name gives without saying which they are
_MAX_DESCRIBED = 1 << 16


@dataclass(frozen=True)
class Series:
    """A source with one of its templates.

    `tags` holds what identifies it: the key, under "(key)", and the values of any identifying fields.
    """

    name: str
    fields: tuple[str, ...]
    pcm: Pcm | None = None
    tags: dict[str, str] = field(default_factory=dict, compare=False)


class Segment:
    """The models of a stream between two keyframes. Its tables only grow, so reports on it stay true.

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
        self.templates = Templates(state, settings.keyed)
        self.literals, self.chunks = Literals(), Chunks(version)
        self.records = 0
        self._field_names = {TIMESTAMP: "(timestamp)", KEY: "(key)", HEADERS: "(headers)"}
        self._named = 0
        self._described: dict[int, Series] = {}

    @property
    def sources(self) -> int:
        return int(self.state["source_count"])

    @property
    def memory(self) -> int:
        """Estimate the bytes in use."""
        state, strings = self.state, self.state["strings"]
        models = state["model_index"]["count"] * (state["models"].itemsize + 16)
        text = strings["count"] * 20 + strings["bounds"][strings["count"]]
        return int((4 << 20) + 8 * state["pool_used"] + models + text + self.sources * 40)

    def series_of(self, rows: Rows) -> Integers:
        """Return the id of each row's series."""
        return self.series_number(rows["source"].astype(np.int64), rows["template"])

    def series_number(self, sources: Integers, templates: Integers) -> Integers:
        return sources * MAX_TEMPLATES + templates + self.number * SEGMENT_SERIES

    def chunk_series(self, rows: Rows) -> Iterator[tuple[int, Pcm, Integers]]:
        """Yield each PCM series, in the order of their ids, with its layout and its rows."""
        if not self.templates.has_chunks:
            return
        chosen = np.flatnonzero(self.templates.wholes(rows["template"]) == roles.CHUNK)
        series = self.series_of(rows)[chosen]
        order = np.argsort(series, kind="stable")
        ids, starts = np.unique(series[order], return_index=True)
        for number, places in zip(ids.tolist(), np.split(chosen[order], starts[1:]), strict=False):
            pcm = self.templates[number % MAX_TEMPLATES].pcm
            assert pcm
            yield number, pcm, places

    def field_name(self, number: int) -> str:
        while number not in self._field_names and self._named < len(self.templates):
            template, self._named = self.templates[self._named], self._named + 1
            for known, name in zip(template.fields, template.names, strict=True):
                self._field_names.setdefault(known, name)
        return self._field_names.get(number, "")

    def describe(self, series: int) -> Series:
        """Name the series of this id."""
        if series not in self._described:
            if len(self._described) > _MAX_DESCRIBED:
                self._described.clear()
            source, template = divmod(series % SEGMENT_SERIES, MAX_TEMPLATES)
            tags, layout = self._tags(source), self.templates[template]
            spell = self.settings.keyed
            parts = (f"{tag}={value}" if spell and tag not in _BARE else value for tag, value in tags.items())
            self._described[series] = Series(",".join(parts), layout.value_names, layout.pcm, tags)
        return self._described[series]

    def _tags(self, source: int) -> dict[str, str]:
        state = self.state
        start, end = state["sources"]["model"][source], state["sources"]["model_end"][source]
        models, keys = state["models"][start:end], state["model_index"]["entries"]["key"][start:end]
        found = zip(keys.tolist(), models["is_tag"].tolist(), models["text"].tolist(), strict=True)
        tags = [
            (key % MAX_FIELDS, string(state["strings"], text - 1)) for key, tag, text in found if tag and text
        ]
        return {self.field_name(which): text.decode(errors="backslashreplace") for which, text in tags}
