"""The options of a codec, and the plan that they lead to. Plans were tuned on the benchmark recordings."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from streamcode.codec import dataframes
from streamcode.codec.channel.plan import Plan
from streamcode.codec.columns import Columns
from streamcode.codec.layout import Form, Layout
from streamcode.errors import OptionError
from streamcode.model.hill import GAUSSIAN, LEARNT
from streamcode.model.width import CONSTANT, ERRORS, VALUES

MaxError = float | Mapping[str, float] | Mapping[int, float] | None
_GLIMPSE = 4096
# The memory counts only the samples that are learnt from, so a wide deadband, which saves time, needs less.
_STEREO = Plan(own=2, near=1, memory=7, deadband=15)
_CHOICES = {
    "level": ("fast", "default", "max"),
    "criterion": ("information", "squared-error"),
    "width": ("errors", "values"),
    "hill": ("learnt", "gaussian"),
    "dictionaries": (None, 1, 2, 4, 8, 16, 32),
}


@dataclass(frozen=True)
class Model:
    """What the user chose for the model. `width`, `hill` and `dictionaries` select the theory's own coder."""

    level: str = "default"
    criterion: str = "information"
    width: str = "errors"
    hill: str = "learnt"
    dictionaries: int | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in choices:
                raise OptionError(f"{name} must be one of {', '.join(map(str, choices))}, not {given!r}")
        if self.criterion == "squared-error" and self.width != "errors":
            raise OptionError(
                "width='values' needs criterion='information': squared error has one running width"
            )
        if self.level == "fast" and (self.width, self.hill, self.dictionaries) != ("errors", "learnt", None):
            raise OptionError("width, hill and dictionaries need level 'default' or 'max'")

    @property
    def takes_recipes(self) -> bool:
        """Whether the encoder is free to choose among models, or the user has asked for a certain one."""
        return self in _FREE

    def plan(self, channels: int, signal: bool) -> Plan:
        """The plan for linked channels: of one `signal` sampled evenly, or else the columns of a table."""
        if self.level == "fast" or channels > 2048:
            plan = Plan(prior=5)
        elif self.level == "max" and channels <= 64:
            plan = {1: Plan(own=4), 2: Plan(own=2, near=2)}.get(channels, Plan(own=2, row=2))
            plan = plan._replace(memory=9, long=10, levels=int(channels > 2))
        elif not signal:
            plan = Plan(row=1, deadband=10) if channels > 2 else Plan(own=3, deadband=10)
        else:
            plan = Plan(own=3) if channels == 1 else Plan(own=2, row=1, levels=int(channels > 4))
            plan = _STEREO if channels == 2 else plan._replace(deadband=9)
        if channels > 64:
            plan = plan._replace(prior=min(plan.prior, 8))
        if self.criterion == "squared-error":
            plan = plan._replace(width=CONSTANT, prior=0, deadband=0)
        else:
            plan = plan._replace(width=VALUES if self.width == "values" else ERRORS)
        if self.hill == "gaussian":
            plan = plan._replace(prior=0, deadband=0)
        levels = int(self.dictionaries or 0).bit_length()
        return plan._replace(hill=GAUSSIAN if self.hill == "gaussian" else LEARNT, dictionaries=levels)


_FREE = Model(), Model("max")


def needs_large_prior(columns: Columns) -> bool:
    """Whether a column keeps jumping among a few thousand scattered values, such as ids or ratios."""
    for column in columns if len(columns) <= 64 else ():
        if len(column) >= 2 * _GLIMPSE and column.dtype.kind in "iuf" and column.itemsize >= 4:
            order = column[:256].argsort(kind="stable")
            if np.abs(order[1:] - order[:-1]).sum() > 70 * 256:  # 85 each if shuffled, and less if smooth
                with np.errstate(all="ignore"):
                    gaps = np.diff(np.sort(column[:_GLIMPSE].astype(np.float64)))
                    gaps = gaps[gaps > 0]
                if 1000 < len(gaps) < 0.8 * _GLIMPSE and np.mean(gaps > 32 * gaps.min()) > 0.5:
                    return True
    return False


@lru_cache(64)
def plan_for(model: Model, layout: Layout) -> Plan:
    """The plan for a stream with this `layout`, under the user's choice of `model`."""
    return model.plan(layout.channels, is_signal(layout))


def is_signal(layout: Layout) -> bool:
    """Whether the columns all have one type, as the channels of a signal do."""
    dtypes = layout.dtypes
    if layout.form == Form.DATAFRAME:  # its index and masks say nothing about its values
        names = dataframes.value_names(layout.container, layout.names)
        dtypes = tuple(dtype for dtype, name in zip(dtypes, names, strict=True) if name is not None)
    return len(set(dtypes)) == 1
