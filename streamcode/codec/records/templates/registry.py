"""The templates of version 1, each a whole value's slots: their bytes in a body, and their layout."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records import limits
from streamcode.codec.records.batch import Integers
from streamcode.codec.records.coder_state import ALONE, IN_ARRAY, IN_ROW
from streamcode.codec.records.syntaxes import roles
from streamcode.codec.records.templates.names import name_slots
from streamcode.codec.records.tokens import ENVELOPE, HEADERS, KEY, TIMESTAMP
from streamcode.codec.wire import Cursor
from streamcode.errors import DamagedError, OptionError
from streamcode.inputs.pcm import Pcm

_ARRAY = [roles.OPEN, roles.VALUE, roles.LOOP]


def pcm_fields(pcm: Pcm | None) -> tuple[str, ...]:
    """Name the channels of a layout."""
    return tuple(map(str, range(pcm.channels if pcm else 0)))


class Template:
    """A value's fixed text, with slots in it.

    Args:
        text: The fixed text, with a mark for each slot.
        fields: The field of each slot that takes a token.
        columns: Names for the columns of delimited lines.
    """

    def __init__(self, text: bytes, fields: Sequence[int], columns: Sequence[str]) -> None:
        self.text, self.fields, self._columns = text, fields, columns
        parts = roles.MARK.split(text)
        self.pieces, self.roles = parts[::2], [mark[0] for mark in parts[1::2]]
        self.whole = text[0] if text[0] in (roles.OPAQUE, roles.CHUNK) else 0
        self.pcm = Pcm.parse(text[1:]) if self.whole == roles.CHUNK else None

    @classmethod
    def read(cls, cursor: Cursor, columns: Sequence[str]) -> "Template":
        text = bytes(cursor.sized(limits.MAX_TEMPLATE_BYTES))
        try:
            template = cls(text, (), columns)
        except (IndexError, OptionError):
            raise DamagedError("a frame is damaged: a template makes no sense") from None
        marks = template.roles
        most = limits.MAX_TEMPLATE_FIELDS - ENVELOPE - 1
        template.fields = [cursor.varint(most) + ENVELOPE for role in marks if role != roles.OPEN]
        depths = np.cumsum([0] + [(role == roles.OPEN) - (role == roles.LOOP) for role in marks])
        strays = {roles.END, roles.OPAQUE, roles.CHUNK} & set(marks) and marks != [template.whole or None]
        if strays or depths.min() < 0 or depths[-1]:
            raise DamagedError("a frame is damaged: a template makes no sense")
        return template

    @cached_property
    def names(self) -> list[str]:
        """A name for each of `fields`."""
        return name_slots(self.text, self._columns)

    @cached_property
    def value_names(self) -> tuple[str, ...]:
        """The names of the slots that may hold samples."""
        if self.pcm:
            return pcm_fields(self.pcm)
        marks = (role for role in self.roles if role != roles.OPEN)
        return tuple(name for name, role in zip(self.names, marks, strict=True) if role == roles.VALUE)


class Templates(list[Template]):
    """The templates since the last keyframe, laid out in `state`. `keyed` makes a record's key a tag."""

    def __init__(self, state: Any, keyed: bool) -> None:
        self._state, self._slots, self._fixed, self._named = state, 0, 0, 0
        self._field_names = {TIMESTAMP: "(timestamp)", KEY: "(key)", HEADERS: "(headers)"}
        self._envelope = [
            (0, 0, 0, field, 0, roles.TAG if keyed and field == KEY else roles.VALUE, ALONE)
            for field in range(ENVELOPE * state["enveloped"])
        ]
        self.field_count, self.has_chunks, self.has_clocks = ENVELOPE, False, False

    def wholes(self, numbers: Integers) -> NDArray[np.uint8]:
        """For each of these templates, OPAQUE, CHUNK or 0."""
        return np.asarray(self._state["templates"]["whole"][numbers])

    def read_new(self, cursor: Cursor, columns: Sequence[str]) -> None:
        """Add the templates that lie at `cursor`. `columns` is as for `Template`."""
        for _ in range(cursor.varint(limits.MAX_TEMPLATES)):
            self.add(Template.read(cursor, columns))

    def field_name(self, number: int) -> str:
        while number not in self._field_names and self._named < len(self):
            template, self._named = self[self._named], self._named + 1
            for known, name in zip(template.fields, template.names, strict=True):
                self._field_names.setdefault(known, name)
        return self._field_names.get(number, "")

    def layout(self, template: int) -> Pcm | None:
        return self[template].pcm

    def _has_room(self, template: Template) -> bool:
        return (
            len(self) < limits.MAX_TEMPLATES
            and len(template.roles) <= limits.MAX_TEMPLATE_SLOTS
            and self._slots + len(template.roles) + ENVELOPE + 2 <= limits.MAX_SLOTS
            and self._fixed + len(template.text) <= limits.MAX_FIXED_BYTES
        )

    def add(self, template: Template) -> int:
        """Lay out a template's slots, and return its number."""
        if not self._has_room(template):
            raise DamagedError("a frame is damaged: it has too many templates, or too large a one")
        slots = self._envelope.copy()
        pieces = [b"", b""] if template.whole else template.pieces
        in_row = template.roles.count(roles.VALUE) + template.roles.count(roles.CLOCK) > 2
        fields, opened, values, at = iter(template.fields), [], 0, self._fixed
        for index, (piece, role) in enumerate(zip(pieces, [*template.roles, roles.END], strict=True)):
            if role == roles.OPEN:
                opened.append(len(slots))
            column = len(slots) - opened.pop() if role == roles.LOOP else values
            field = 0 if role in (roles.OPEN, roles.END) else next(fields)
            in_array = template.roles[index - 1 : index + 2] == _ARRAY
            placement = IN_ARRAY if in_array else IN_ROW if in_row else ALONE
            slots.append((0, at, len(piece), field, column, role, placement))
            values, at = values + (role == roles.VALUE), at + len(piece)
        state = self._state
        state["slots"][self._slots : self._slots + len(slots)] = slots
        state["fixed"][self._fixed : at] = np.frombuffer(b"".join(pieces), np.uint8)
        state["templates"][len(self)] = self._slots, template.whole
        self._slots, self._fixed = self._slots + len(slots), at
        self.field_count = max(self.field_count, max(template.fields, default=0) + 1)
        self.has_chunks |= template.whole == roles.CHUNK
        self.has_clocks |= roles.CLOCK in template.roles
        self.append(template)
        state["template_count"] = len(self)
        return len(self) - 1
