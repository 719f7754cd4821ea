"""The encoder's choice of a template for each shape that the scanner finds."""

import numpy as np

from streamcode.codec.records.batch import Integers
from streamcode.codec.records.memory import reserve
from streamcode.codec.records.names import MARK, name_slots
from streamcode.codec.records.options import Pcm, RecordOptions
from streamcode.codec.records.scanner import MAX_SHAPES, SCANNER, UNSHAPED
from streamcode.codec.records.tables import string
from streamcode.codec.records.templates import Template, Templates
from streamcode.codec.records.tokens import (
    CHUNK,
    CLOCK,
    ENVELOPE,
    LOOP,
    MAX_FIELDS,
    MAX_TEMPLATE_SLOTS,
    OPAQUE,
    OPEN,
    TAG,
    VALUE,
)

_WELCOME = 16  # templates made at first sight; a later shape must come twice
_SPARE = 1  # the opaque template must always fit


class Shapes:
    """Lives from one keyframe to the next."""

    def __init__(self, options: RecordOptions, templates: Templates) -> None:
        self.scanners = reserve(SCANNER)
        self._options, self._templates = options, templates
        self.matched: set[str] = set()  # the fields that the options name and that some template has
        self._chosen = reserve(
            np.int64, MAX_SHAPES + 1
        )  # 1 more than each shape's template; UNSHAPED is the last
        self._counts = reserve(np.int64, MAX_SHAPES + 1)
        self.fields: dict[str, int] = {}
        self._wholes: dict[bytes, int] = {}

    def templates_for(self, shapes: Integers) -> Integers:
        chosen: Integers = self._chosen[shapes] - 1
        if chosen.min() >= 0:
            return chosen
        new, counts = np.unique(shapes[chosen < 0], return_counts=True)
        self._counts[new] += counts
        welcome = (self._counts[new] > 1) | (new < _WELCOME)
        for shape in new[welcome].tolist():
            known = self.scanners[0]["shapes"]
            self._chosen[shape] = 1 + (
                self.whole(None) if shape == UNSHAPED else self._add(string(known, shape))
            )
        chosen = self._chosen[shapes] - 1
        return chosen if welcome.all() else np.where(chosen < 0, self.whole(None), chosen)

    def whole(self, pcm: Pcm | None) -> int:
        """Return the template for chunks of this layout, or for opaque values."""
        text = bytes((CHUNK,)) + str(pcm).encode() if pcm else bytes((OPAQUE,))
        if text not in self._wholes:
            self._wholes[text] = self._add(text)
        return self._wholes[text]

    def _add(self, shape: bytes) -> int:
        """Make a template of a shape or, past the limits, return the opaque one."""
        spare, columns = _SPARE * (shape[0] != OPAQUE), self._options.columns
        parts = MARK.split(shape)
        if len(parts) // 2 > MAX_TEMPLATE_SLOTS or not self._templates.has_room(
            Template(shape, (), ()), spare
        ):
            return self.whole(None)
        names = name_slots(shape, columns)
        if ENVELOPE + len(self.fields) + len(set(names) - self.fields.keys()) + spare > MAX_FIELDS:
            return self.whole(None)
        remaining, depth, roles = iter(names), 0, self._roles(names)
        for index in range(1, len(parts), 2):
            role = parts[index][0]
            name = "" if role == OPEN else next(remaining)
            depth += (role == OPEN) - (role == LOOP)
            if role == TAG and self._options.series_fields:
                role = VALUE
            if role < OPEN and name in roles and not (roles[name] == TAG and depth):
                role = roles[name]
            parts[index] = bytes((role,))
        fields = [self.fields.setdefault(name, ENVELOPE + len(self.fields)) for name in names]
        return self._templates.add(Template(b"".join(parts), fields, columns))

    def _roles(self, names: list[str]) -> dict[str, int]:
        """Find the fields that the options name, in full or by an ending that only one has."""
        roles = {}
        for wanted, role in (
            *((name, TAG) for name in self._options.series_fields),
            (self._options.time_field, CLOCK),
        ):
            found = [wanted] if wanted in names else [name for name in names if name.endswith(f".{wanted}")]
            if wanted and len(found) == 1:
                roles[str(found[0])] = role
                self.matched.add(wanted)
        return roles
