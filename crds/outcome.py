"""How a pass over a resource can end. Each way gives the Ready condition its status."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Outcome:
    code: str
    message: str = ""
    _: KW_ONLY
    recheck: float | None = None
    """Seconds after which to look again even if no watch says so."""

    status: ClassVar[str]


@dataclass(frozen=True)
class Ready(Outcome):
    status = "True"


@dataclass(frozen=True)
class Waiting(Outcome):
    """Things are under way. A watch or `recheck` brings us back."""

    _: KW_ONLY
    keeps_backoff: bool = False
    """Whether this is another try that has not ended yet, so that earlier failures still count."""

    status = "Unknown"


@dataclass(frozen=True)
class Stalled(Outcome):
    """Trying again will not help until something changes."""

    status = "False"


@dataclass(frozen=True)
class Retrying(Outcome):
    """A failure that may pass. It is tried again with backoff."""

    _: KW_ONLY
    quiet_failures: int = 0
    """How many failures in a row are too few to be worth a status."""

    status = "False"
