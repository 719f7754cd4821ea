"""Public holidays by country, as an input that is known in advance. The `holidays` package has the dates."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamcode.errors import OptionError
from streamcode.inputs.arrays import Floats


def is_holiday(place: str, local: NDArray[Any]) -> Floats:
    """1 for each local time that falls on a public holiday, and 0 for the others.

    Args:
        place: An ISO 3166 code: a country such as "DE", or a part of one such as "AU-VIC".
        local: datetime64, none missing.
    """
    import holidays

    days = local.astype("M8[D]")
    first, last = np.array([days.min(), days.max()]).astype("M8[Y]").astype(int) + 1970
    country, _, part = str(place).upper().partition("-")
    try:
        dates = holidays.country_holidays(country, subdiv=part or None, years=range(first, last + 1))
    except NotImplementedError:
        raise OptionError(f"no holidays are known for {place!r}; give a code such as DE or AU-VIC") from None
    return np.isin(days, np.array(sorted(dates), "M8[D]")).astype(np.float64)
