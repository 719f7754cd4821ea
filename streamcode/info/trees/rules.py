"""The rules that a decision tree amounts to, and how they print."""

from dataclasses import dataclass, replace
from typing import Any

from streamcode.info.tables import spell

_LISTED = 8


@dataclass(frozen=True)
class Condition:
    """A feature is `among` some categories, is `missing`, or is `above` one bound and `at_most` another."""

    feature: Any
    among: tuple[Any, ...] | None = None
    above: float | None = None
    at_most: float | None = None
    missing: bool = False

    def narrowed(self, later: "Condition") -> "Condition":
        """Both this and a condition on the same feature from further down the tree."""
        if self.among and later.among:
            return replace(self, among=tuple(value for value in later.among if value in self.among))
        return replace(self, **{key: value for key, value in vars(later).items() if value is not None})

    def __str__(self) -> str:
        if self.among and len(self.among) == 1:
            return f"{self.feature} = {spell(self.among[0])}"
        if self.among:
            more = f" and {len(self.among) - _LISTED} more" if len(self.among) > _LISTED else ""
            return f"{self.feature} in {{{', '.join(map(spell, self.among[:_LISTED]))}{more}}}"
        if self.at_most is not None:
            lower = "" if self.above is None else f"{spell(self.above)} < "
            return f"{lower}{self.feature} <= {spell(self.at_most)}"
        if self.above is not None:
            return f"{self.feature} > {spell(self.above)}"
        return f"{self.feature} is {'missing' if self.missing else 'known'}"


@dataclass(frozen=True)
class Rule:
    """The path to one leaf, the `rows` that took it while the tree grew, and how many it had `right`."""

    conditions: tuple[Condition, ...]
    label: Any
    rows: int
    right: int

    @property
    def premise(self) -> str:
        return " and ".join(map(str, self.conditions)) or "always"

    def __str__(self) -> str:
        verdict = f"{spell(self.label)} ({self.right:,} of {self.rows:,})"
        return f"if {self.premise} then {verdict}" if self.conditions else f"always {verdict}"
