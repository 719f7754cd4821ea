"""The names of a template's slots. They are not stored: its syntax works them out from the fixed text."""

from collections import Counter
from collections.abc import Sequence

from streamcode.codec.records.syntaxes import roles
from streamcode.codec.records.syntaxes.registry import SYNTAXES

_WHOLE_NAMES = {roles.OPAQUE: "(opaque)", roles.CHUNK: "(pcm)"}


def name_slots(shape: bytes, columns: Sequence[str] = ()) -> list[str]:
    """Name each slot that takes a token. No two names are the same, and a loop's ends in `[]`.

    Args:
        shape: Fixed text, with a mark for each slot.
        columns: Names for the columns of delimited lines.
    """
    text = shape.decode("utf-8-sig", "replace")
    if ord(text[0]) in _WHOLE_NAMES:
        return [_WHOLE_NAMES[ord(text[0])]]
    names = next(found for syntax in SYNTAXES if (found := syntax.name_slots(text, columns)) is not None)
    counts, unique = Counter[str](), []
    for name in names:
        counts[name] += 1
        unique.append(name if counts[name] == 1 else f"{name}#{counts[name]}")
    # A text that only looks like its syntax may have hidden some marks.
    marks = sum(mark[0] != roles.OPEN for mark in roles.MARK.findall(shape))
    return unique if len(set(unique)) == len(unique) == marks else [str(index) for index in range(marks)]
