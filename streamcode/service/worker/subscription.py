"""Which topics a process serves, by name or by pattern, and with what settings.

A pattern never takes a topic that the process writes, or might: that would archive the archive without end.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from streamcode.errors import OptionError
from streamcode.service.worker.settings import ANY_TOPIC, DEFAULT_OUTPUT, Settings


class Subscription:
    """Settings for each topic, of which no two share a topic or a group.

    Args:
        listed: Those of topics that are named.
        patterns: Regular expressions for whole names, each with settings whose input is `ANY_TOPIC`.
            The first that matches counts.
    """

    def __init__(self, listed: Sequence[Settings], patterns: Sequence[tuple[str, Settings]] = ()) -> None:
        if not (listed or patterns):
            raise OptionError("name the topics with --input, --input-pattern or --config")
        self.listed = {each.input: each for each in listed}
        self.patterns = [(_compiled(text), settings) for text, settings in patterns]
        self.every = [*self.listed.values(), *(settings for _, settings in patterns)]
        for text, settings in patterns:
            for name in (*settings.own_topics, settings.group):
                if ANY_TOPIC not in name:
                    raise OptionError(f"every topic that matches {text!r} would share {name!r}; {_ADVICE}")
        topics = [name for each in self.listed.values() for name in (each.input, *each.own_topics)]
        for kind, names in (("topic", topics), ("group", [each.group for each in self.listed.values()])):
            for name, uses in Counter(names).items():
                if uses > 1:
                    advice = "what is written cannot be an input too" if name in self.listed else _ADVICE
                    raise OptionError(f"the {kind} {name!r} is given {uses} jobs; {advice}")

    @property
    def single(self) -> bool:
        """Whether there is one topic, and no pattern that could bring another."""
        return len(self.listed) == 1 and not self.patterns

    def __str__(self) -> str:
        if self.single:
            return self.every[0].title
        return ", ".join([*self.listed, *(pattern.pattern for pattern, _ in self.patterns)])

    def matching(self, topic: str) -> Settings | None:
        """The settings of the first pattern that matches a topic, whether or not it `is_output`."""
        if topic.startswith("__"):  # Kafka's own
            return None
        return next((each for pattern, each in self.patterns if pattern.fullmatch(topic)), None)

    def is_output(self, topic: str) -> bool:
        """Whether the name is one that this process would write to, or any process by default."""
        return bool(self._outputs.fullmatch(topic))

    @cached_property
    def _outputs(self) -> re.Pattern[str]:
        names = {DEFAULT_OUTPUT, f"{DEFAULT_OUTPUT}.state"}
        names.update(name for each in self.every for name in each.own_topics)
        return re.compile("|".join(".+".join(map(re.escape, name.split(ANY_TOPIC))) for name in names))


_ADVICE = f"put {ANY_TOPIC} in that name, or give each topic its own in --config"


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise OptionError(f"{pattern!r} is no regular expression: {error}") from None
