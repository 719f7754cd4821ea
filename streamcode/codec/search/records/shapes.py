"""The encoder's choice of a template for each shape that the scanner finds."""

import numpy as np

from streamcode.codec.records.batch import Integers
from streamcode.codec.records.limits import MAX_FIELDS
from streamcode.codec.records.memory import reserve
from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.syntaxes import roles
from streamcode.codec.records.tables import string
from streamcode.codec.records.templates.names import name_slots
from streamcode.codec.records.templates.registry import Template, Templates
from streamcode.codec.records.tokens import ENVELOPE, Rows, Tokens
from streamcode.codec.search.records import scanner
from streamcode.inputs.pcm import Pcm

_WELCOME = 16  # templates made at first sight; a later shape must come twice. A heuristic
_SPARE = 1  # the opaque template must always fit
_OPAQUE = bytes((roles.OPAQUE,))


class Shapes:
    """Turns shapes into a segment's `templates`, with the roles that the `options` give their fields."""

    def __init__(self, options: RecordOptions, templates: Templates) -> None:
        self._options, self._templates = options, templates
        self.matched: set[str] = set()  # the fields that the options name and that some template has
        self.fields: dict[str, int] = {}
        self._by_shape: dict[bytes, int] = {}
        self._welcome = _WELCOME
        self._clear()

    def _clear(self) -> None:
        self._scanners = reserve(scanner.ScannerState.dtype)
        # For each shape, 1 more than its template, and how often it came without one. UNSHAPED is the last.
        self._chosen, self._counts = reserve(np.int64, 2 * (scanner.MAX_SHAPES + 1)).reshape(2, -1)

    def scan(self, scanned: scanner.Scanned, most: int) -> tuple[Rows, Tokens]:
        """Scan some records. Shapes that came only once must not keep later ones out for good."""
        known = self._scanners[0]["shapes"]
        count, size = known["count"], known["bounds"][known["count"]]
        if count > scanner.MAX_SHAPES // 2 or size > scanner.MAX_SHAPE_BYTES // 2:
            self._welcome = 0
            self._clear()
        return scanned.scan(self._scanners, most)

    def templates_for(self, shapes: Integers) -> Integers:
        """Return a template for each of these numbered `shapes`, adding those that are due."""
        chosen: Integers = self._chosen[shapes] - 1
        if chosen.min() >= 0:
            return chosen
        new, counts = np.unique(shapes[chosen < 0], return_counts=True)
        self._counts[new] += counts
        known = self._scanners[0]["shapes"]
        welcome = (self._counts[new] > 1) | (new < self._welcome)
        if not self._welcome:  # the shapes were cleared, so a new one may have its template already
            welcome[~welcome] = [string(known, shape) in self._by_shape for shape in new[~welcome].tolist()]
        for shape in new[welcome].tolist():
            text = _OPAQUE if shape == scanner.UNSHAPED else string(known, shape)
            self._chosen[shape] = 1 + self._template(text)
        chosen = self._chosen[shapes] - 1
        return chosen if welcome.all() else np.where(chosen < 0, self.whole(None), chosen)

    def whole(self, pcm: Pcm | None) -> int:
        """Return the template for chunks of this layout, or for opaque values."""
        return self._template(bytes((roles.CHUNK,)) + str(pcm).encode() if pcm else _OPAQUE)

    def _template(self, shape: bytes) -> int:
        if shape not in self._by_shape:
            number = self._add(shape)
            if number is None:
                return self._template(_OPAQUE)
            self._by_shape[shape] = number
        return self._by_shape[shape]

    def _add(self, shape: bytes) -> int | None:
        """Make a template of a shape, unless that would pass a limit."""
        spare, columns = _SPARE * (shape[0] != roles.OPAQUE), self._options.columns
        if not self._templates.has_room(Template(shape, (), ()), spare):
            return None
        parts, names = roles.MARK.split(shape), name_slots(shape, columns)
        if ENVELOPE + len(self.fields) + len(set(names) - self.fields.keys()) + spare > MAX_FIELDS:
            return None
        remaining, depth, named = iter(names), 0, self._roles(names)
        for index in range(1, len(parts), 2):
            role = parts[index][0]
            name = "" if role == roles.OPEN else next(remaining)
            depth += (role == roles.OPEN) - (role == roles.LOOP)
            if role == roles.TAG and self._options.series_fields:
                role = roles.VALUE
            if role < roles.OPEN and name in named and not (named[name] == roles.TAG and depth):
                role = named[name]
            parts[index] = bytes((role,))
        fields = [self.fields.setdefault(name, ENVELOPE + len(self.fields)) for name in names]
        return self._templates.add(Template(b"".join(parts), fields, columns))

    def _roles(self, names: list[str]) -> dict[str, int]:
        """Find the fields that the options name, in full or by an ending that only one has."""
        named = {}
        options = self._options
        for wanted in (*options.series_fields, options.time_field):
            found = [wanted] if wanted in names else [name for name in names if name.endswith(f".{wanted}")]
            if wanted and len(found) == 1:
                named[str(found[0])] = roles.CLOCK if wanted == options.time_field else roles.TAG
                self.matched.add(wanted)
        return named
