"""The settings that a record encoder writes in its keyframes."""

from streamcode.codec.records.options import RecordOptions
from streamcode.codec.records.settings import Settings
from streamcode.codec.search.plans import Model

# The first few channels come early and get the full plan. A topic with more has so many series that memory
# and the CPU's cache matter, so later ones are small and must be earned. The figures are heuristics.
_POLICY = {"small_prior": 5, "full": 128, "full_misses": 4, "small_misses": 64}
# What parking leaves of a channel, as measured on telemetry: of a lean one, and at most of any other.
_LEAN_SHARE, _SHARE = 0.35, 0.5


def choose_settings(options: RecordOptions, topic: str) -> Settings:
    """Return the settings for records of `topic` under these `options`."""
    model = Model(options.level, options.criterion)
    plans = [model.plan(*use)._replace(near=0) for use in ((1, False), (3, False), (1, True))]
    channels = 0 if options.level == "fast" else options.max_channels
    return Settings(topic, options.columns, not options.series_fields, plans, channels=channels, **_POLICY)


def fit_settings(settings: Settings, allowance: int, fields: int) -> Settings:
    """Cut `settings` down, so that channels for so many `fields` take about `allowance` bytes when parked.

    What gains least for its memory goes first: full plans, then the features of the row, which makes a
    channel lean, and only then channels themselves.
    """
    small, full = (8 * _SHARE * size for size in settings.channel_sizes())
    spare = allowance - small * min(fields, settings.channels)
    if spare >= 0:
        count = min(settings.full, int(spare / (full - small)))
        channels = int((allowance - count * (full - small)) / small)
        return settings._replace(full=count, channels=min(settings.channels, channels))
    lean = settings._replace(
        full=0, plans=[plan._replace(row=0, levels=0, long=0) for plan in settings.plans]
    )
    channels = int(allowance / (8 * _LEAN_SHARE * lean.channel_sizes()[0]))
    return lean._replace(channels=min(settings.channels, channels))
