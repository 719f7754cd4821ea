"""Lead times as people write them: 90s, 15m, 6h, 8d, 2w."""

import re

_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_LEAD = re.compile(r"(\d+(?:\.\d+)?) ?(w|d|h|ms|m|s)")


def seconds_of(lead: str) -> float | None:
    """The length of a `lead` such as "6h", or None if it is not one."""
    found = _LEAD.fullmatch(lead)
    return float(found[1]) * _SECONDS[found[2]] if found else None


def horizon_of(seconds: float) -> str:
    """Name a lead of so many `seconds`, rounded so that nearly equal leads fall together."""
    if seconds < 0.95:
        return f"{max(float(f'{seconds * 1000:.0e}'), 1):.0f}ms"
    for unit, larger, most in (("s", "m", 90), ("m", "h", 90), ("h", "d", 47)):
        count = round(seconds / _SECONDS[unit])
        if count <= most:
            return f"1{larger}" if count * _SECONDS[unit] == _SECONDS[larger] else f"{count}{unit}"
    return f"{round(seconds / _SECONDS['d'])}d"


def horizon_order(horizon: str) -> tuple[int, float, str]:
    """Puts "2" before "10", counts of rows before times, and "12h" before "1d"."""
    if (seconds := seconds_of(horizon)) is not None:
        return 1, seconds, horizon
    found = re.match(r"-?\d+(\.\d+)?", horizon)
    return (0, float(found[0]), horizon) if found else (2, 0, horizon)
