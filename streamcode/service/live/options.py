"""The options of live forecasts. This module is light: the service reads it whether or not they are on."""

from dataclasses import dataclass

from streamcode.errors import OptionError

LONGEST_HORIZON = 1000  # samples


@dataclass(frozen=True)
class LiveOptions:
    forecast_output: str | None = None  # the topic for our forecasts
    forecast_input: str | None = None  # the topic of others' forecasts
    score_output: str | None = None  # the topic for scores and alarms
    horizons: tuple[int, ...] = (1,)
    vocabulary: str | None = None
    criterion: str = "information"
    max_series: int = 10_000  # fields of series with a model, in each partition
    max_waiting: int = 100_000  # forecasts that wait for their outcome, in each partition

    def __post_init__(self) -> None:
        if not self.horizons or not all(1 <= horizon <= LONGEST_HORIZON for horizon in self.horizons):
            raise OptionError(f"--forecast-horizon must be from 1 to {LONGEST_HORIZON} samples")
        if min(self.max_series, self.max_waiting) < 1:
            raise OptionError("--forecast-series and --forecast-waiting must be 1 or more")
        if not self.enabled and (self.score_output or self.vocabulary or self.horizons != (1,)):
            raise OptionError("the other forecast options need --forecast-output or --forecast-input")

    def keep_apart(self, *taken: str) -> None:
        """Our messages must not come back as samples or as bad forecasts, nor mix with frames or state."""
        topics = [*taken, self.score_topic, *filter(None, {self.forecast_input, self.forecast_output})]
        if shared := [topic for topic in topics if topics.count(topic) > 1]:
            raise OptionError(
                f"the topic {shared[0]!r} is given two jobs; forecasts and scores need their own"
            )

    @property
    def enabled(self) -> bool:
        return bool(self.forecast_output or self.forecast_input)

    @property
    def score_topic(self) -> str:
        return self.score_output or f"{self.forecast_input or self.forecast_output}.scores"
