"""Durations, such as `90s` and `1h30m`."""

import re

DURATION = r"([0-9]{1,9}[dhms]){1,4}"
UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def seconds(duration: str) -> int:
    if not re.fullmatch(DURATION, duration):
        raise ValueError(f"{duration!r} is not a duration; write one such as 90s, 1h30m or 365d")
    return sum(int(number) * UNITS[unit] for number, unit in re.findall(r"(\d+)(\w)", duration))


def spelt(total: int) -> str:
    """In the largest unit that gives a whole number."""
    return next(f"{total // size}{unit}" for unit, size in UNITS.items() if total % size == 0)
