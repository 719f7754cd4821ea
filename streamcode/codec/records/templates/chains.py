"""What version 2 has in place of templates: a tree of named fields, and slots that records chain together.

A body defines those that are new to it, before its records.
"""

from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamcode.codec.records import limits
from streamcode.codec.records.batch import Integers
from streamcode.codec.records.fields.references import PAIRED
from streamcode.codec.records.syntaxes import roles, spellings
from streamcode.codec.records.tokens import HEADERS, ROOT, UNREAD
from streamcode.codec.wire import Cursor, sized
from streamcode.errors import DamagedError, OptionError
from streamcode.inputs.pcm import Pcm

MAX_NAME_BYTES = 1023
_MAX_DEPTH = 255
_FIXED_NAMES = ("(timestamp)", "(key)", "(headers)", "", "(opaque)", "(pcm)", "measurement", "time")

_Field = Annotated[int, msgspec.Meta(ge=0, lt=limits.MAX_FIELDS)]
_Power = Annotated[int, msgspec.Meta(ge=-limits.MAX_EXPONENT, le=limits.MAX_EXPONENT)]
_Size = Annotated[int, msgspec.Meta(ge=0, lt=spellings.LIMIT)]
_Signed = Annotated[int, msgspec.Meta(gt=-spellings.LIMIT, lt=spellings.LIMIT)]


class Reference(msgspec.Struct, array_like=True, frozen=True):
    """See fields/references.py. The guess is the other number times ten to the `shift`, plus the `offset`."""

    field: _Field
    other: _Field
    kind: Annotated[int, msgspec.Meta(ge=0, le=PAIRED)]
    ladder: bool
    shift: _Power
    scale: _Power
    offset: _Signed


class Definitions(msgspec.Struct, array_like=True):
    """What is new in a body, column by column, which suits zstd. docs/format-records.md has the details."""

    idle: _Size = 0
    layouts: list[bytes] = []
    parents: list[_Field] = []
    names: list[bytes | _Size] = []
    texts: list[bytes] = []
    roles: bytes = b""
    spellings: list[_Size] = []
    fields: list[Annotated[int, msgspec.Meta(gt=-limits.MAX_FIELDS, lt=limits.MAX_FIELDS)]] = []
    references: list[Reference] = []
    asked: list[str] = []

    @classmethod
    def read(cls, cursor: Cursor) -> "Definitions":
        try:
            return msgspec.msgpack.decode(packed, type=cls) if (packed := cursor.sized()) else _NOTHING
        except msgspec.DecodeError:
            raise DamagedError("a frame is damaged: its definitions cannot be read") from None

    def write(self) -> bytes:
        return sized(b"" if self == _NOTHING else msgspec.msgpack.encode(self))


_NOTHING = Definitions()


def first_texts(first: int, count: int, fields: Sequence[int], texts: Sequence[bytes]) -> list[bytes]:
    """For `count` fields from `first` on, the text of the first slot whose field is no earlier, if any."""
    reached = np.maximum.accumulate(np.array([0, *fields]))[1:]
    padded = [*texts, b""]
    return [padded[at] for at in np.searchsorted(reached, np.arange(first, first + count)).tolist()]


def option_for(name: str, asked: Sequence[str]) -> int:
    """The place among those `asked` of a field's whole `name`, or else of its longest ending, or -1."""
    endings = not name.startswith("(headers)")
    fitting = [each for each in asked if name == each or (endings and name.endswith(f".{each}"))]
    return asked.index(max(fitting, key=len)) if fitting else -1


class Chains:
    """The fields, slots and PCM layouts since the last keyframe, laid out in `state`."""

    def __init__(self, state: Any) -> None:
        self.state = state
        self.parents, self.names = [-1] * (ROOT + 3) + [ROOT] * 2, list(_FIXED_NAMES)
        self.layouts: list[Pcm] = []
        self.asked: list[str] = []  # the encoder's time field, or "", and then its series fields
        self.has_clocks = self.has_series = self.has_names = self.has_unplaced = False
        self._depths = [1] * len(self.names)
        self._field_names: dict[int, str] = {}
        self._symbols: dict[tuple[int, str], str] = {}
        state["slot_count"], state["template_count"] = 1, UNREAD + 1
        state["templates"]["whole"][UNREAD] = roles.OPAQUE

    @property
    def field_count(self) -> int:
        return len(self.names)

    @property
    def has_chunks(self) -> bool:
        return bool(self.layouts)

    def wholes(self, numbers: Integers) -> NDArray[np.uint8]:
        """For each of these templates, OPAQUE, CHUNK or 0."""
        return np.asarray(self.state["templates"]["whole"][numbers])

    def layout(self, template: int) -> Pcm | None:
        return self.layouts[template - UNREAD - 1] if template > UNREAD else None

    def path(self, field: int) -> list[str]:
        """The names that lead to `field`, without the empty ones."""
        steps = []
        while field >= 0:
            steps.append(self.names[field])
            field = self.parents[field]
        return [step for step in reversed(steps) if step]

    def field_name(self, field: int) -> str:
        if field not in self._field_names:
            self._field_names[field] = ".".join(self.path(field)) or "value"
        return self._field_names[field]

    def spell(self, field: int, spelling: int, number: int, exponent: int) -> str:
        """Put a binary decimal in words: as a number, a truth value or an enum's symbol."""
        text, meaning = f"{Decimal(number).scaleb(exponent):f}", spelling & spellings.MEANING
        if meaning == spellings.BOOLEAN:
            return "true" if exponent == 0 and number & 1 else "false"
        return self._symbols.get((field, text), text) if meaning == spellings.SYMBOL else text

    def add_field(self, parent: int, name: str) -> None:
        if not 0 <= parent < len(self.names) < limits.MAX_FIELDS or self._depths[parent] == _MAX_DEPTH:
            raise DamagedError("a frame is damaged: its fields make no sense")
        if "=" in name:
            number, _, symbol = name.partition("=")
            self._symbols[parent, number] = symbol
        self.parents.append(parent)
        self.names.append(name)
        self._depths.append(self._depths[parent] + 1)

    def add_layout(self, pcm: Pcm) -> None:
        if len(self.layouts) == limits.MAX_LAYOUTS:
            raise DamagedError("a frame is damaged: it has too many layouts")
        self.layouts.append(pcm)
        self.state["templates"]["whole"][UNREAD + len(self.layouts)] = roles.CHUNK
        self.state["template_count"] += 1

    def heed(self, new: Definitions) -> None:
        """Take up the references of a body, and note what its slots may do, as both directions must."""
        if not (new.references or new.roles or new.asked):
            return
        fields = self.state["fields"]
        for each in new.references:
            fields["reference"][each.field] = (
                each.offset,
                each.other,
                each.shift,
                each.scale,
                each.kind,
                each.ladder,
            )
            fields["refers"][each.field] = each.kind or each.ladder
        self.has_clocks |= any(roles.CLOCKS >> role & 1 for role in set(new.roles))
        self.asked = new.asked or self.asked
        self.has_names |= roles.NAME in new.roles
        self.has_unplaced |= any(spelling & spellings.UNPLACED for spelling in new.spellings)
        self.has_series |= any(spelling & spellings.SERIES for spelling in new.spellings)

    def define(self, new: Definitions) -> None:
        """Add all that a decoder has read, after checking it."""
        if new is _NOTHING:
            return
        fields = list(accumulate(new.fields))
        try:
            for layout in new.layouts:
                self.add_layout(Pcm.parse(layout))
            texts = first_texts(len(self.names), len(new.names), fields, new.texts)
            for back, name, text in zip(new.parents, new.names, texts, strict=True):
                if isinstance(name, int):
                    start, length = divmod(name, MAX_NAME_BYTES + 1)
                    name = text[-start:][:length]
                self.add_field(len(self.names) - back, name[:MAX_NAME_BYTES].decode(errors="replace"))
            self._add_slots(new, fields)
        except (OptionError, ValueError, IndexError):
            raise DamagedError("a frame is damaged: its definitions make no sense") from None
        self.heed(new)

    def _add_slots(self, new: Definitions, fields: list[int]) -> None:
        state, lengths = self.state, np.array(list(map(len, new.texts)), np.int64)
        for field, role, spelling, _ in zip(fields, new.roles, new.spellings, new.texts, strict=True):
            outside = field < HEADERS or spelling & spellings.IN_HEADERS
            misplaced = outside and (roles.STRUCTURE >> role & 1 or role == roles.CHUNK)
            if misplaced or not 0 <= field < len(self.names) or role == roles.LOOP or role >= roles.COUNT:
                raise ValueError
        first, at, text = int(state["slot_count"]), int(state["fixed_used"]), b"".join(new.texts)
        if first + len(fields) > limits.MAX_SLOTS or at + len(text) > limits.MAX_FIXED_BYTES:
            raise ValueError
        slots = state["slots"][first : first + len(fields)]
        slots["start"], slots["length"], slots["field"] = at + lengths.cumsum() - lengths, lengths, fields
        slots["role"], slots["spelling"] = list(new.roles), new.spellings
        state["fixed"][at : at + len(text)] = np.frombuffer(text, np.uint8)
        state["slot_count"], state["fixed_used"] = first + len(fields), at + len(text)
