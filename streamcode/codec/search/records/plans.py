"""The settings that a record encoder writes in its keyframes."""

from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.settings import Settings
from streamcode.codec.search.plans import Model

# The first few channels come early and get the full plan. A topic with more has so many series that memory
# and the CPU's cache matter, so later ones are small and must be earned. The figures are heuristics.
_POLICY = {"small_prior": 5, "full": 128, "full_misses": 4, "small_misses": 64}


def choose_settings(options: RecordOptions, topic: str) -> Settings:
    """Return the settings for records of `topic` under these `options`."""
    model = Model(options.level, options.criterion)
    plans = [model.plan(*use)._replace(near=0) for use in ((1, False), (3, False), (1, True))]
    channels = 0 if options.level == "fast" else options.max_channels
    return Settings(topic, options.columns, not options.series_fields, plans, channels=channels, **_POLICY)
