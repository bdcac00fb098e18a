"""A measurement beside its target."""

import statistics
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    name: str
    value: float
    unit: str
    limit: float | None = None
    at_least: bool = False
    detail: str = ""

    @property
    def met(self) -> bool | None:
        if self.limit is None:
            return None
        return self.value >= self.limit if self.at_least else self.value <= self.limit

    @property
    def target(self) -> str:
        return "" if self.limit is None else f"{'>=' if self.at_least else '<='} {self.limit:g}{self.unit}"


def p99(samples: list[float]) -> float:
    return statistics.quantiles(samples, n=100)[98]


def ratio(name: str, ours: float, theirs: float, limit: float | None) -> Result:
    """Of two durations in seconds."""
    scale, unit = (1, "s") if theirs > 0.2 else (1000, "ms")
    return Result(name, ours / theirs, "x", limit, detail=f"{ours * scale:.2f} against {theirs * scale:.2f} {unit}")
