"""What a worker is told to do."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from streamcode.errors import OptionError
from streamcode.service.kafka.cluster import Cluster
from streamcode.service.live.options import LiveOptions
from streamcode.service.pipeline import PipelineOptions

ANY_TOPIC = "{topic}"  # in a name, stands for the input; no topic can have braces
DEFAULT_OUTPUT = f"{ANY_TOPIC}.frames"


@dataclass(frozen=True)
class Settings:
    """The options of `serve`, which docs/service.md describes. `input` and `output` are topics."""

    cluster: Cluster
    input: str
    output: str
    pipeline: PipelineOptions = field(default_factory=PipelineOptions)
    named_group: str | None = None
    allow_expiry: bool = False
    session_timeout: float = 10.0
    live: LiveOptions = field(default_factory=LiveOptions)
    allow_weaker: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.input == self.output:
            raise OptionError(
                f"--input and --output are both {self.input!r}; frames need a topic of their own"
            )
        if not 1 <= self.session_timeout <= 3600:
            raise OptionError("--session-timeout is from 1 to 3600 seconds")
        if self.live.enabled:
            self.live.keep_apart(self.input, self.output, self.state_topic)

    def of(self, topic: str) -> Self:
        """These settings, whose input is `ANY_TOPIC`, with `topic` in its place in every name."""

        def named(holder: object, *fields: str) -> dict[str, Any]:
            return {
                each: (name := getattr(holder, each)) and name.replace(ANY_TOPIC, topic) for each in fields
            }

        live = replace(self.live, **named(self.live, "forecast_output", "forecast_input", "score_output"))
        weaker = tuple(name.replace(ANY_TOPIC, topic) for name in self.allow_weaker)
        return replace(self, live=live, allow_weaker=weaker, **named(self, "input", "output", "named_group"))

    @property
    def title(self) -> str:
        return f"{self.input} -> {self.output}"

    @property
    def own_topics(self) -> set[str]:
        """Those that serve this input alone."""
        live = self.live
        others = self.state_topic, live.score_topic, live.forecast_output, live.forecast_input
        return {self.output, *filter(None, others if live.enabled else ())}

    @property
    def state_topic(self) -> str:
        return f"{self.output}.state"

    @property
    def group(self) -> str:
        return self.named_group or f"streamcode.{self.input}.{self.output}"

    @property
    def owner_group(self) -> str:
        """Has no members. Its offset in the output says which input that is for."""
        return f"streamcode.{self.output}.owner"

    def transactional_id(self, partition: int) -> str:
        """Named for what it writes, so that two groups with one output fence each other."""
        return f"streamcode.{self.output}.{partition}"
