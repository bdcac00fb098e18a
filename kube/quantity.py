"""Resource quantities, such as `50m` and `64Mi`.

The official client has a parser too, but importing it costs offline commands half a second.
"""

import math
import re
from decimal import Decimal
from functools import lru_cache

QUANTITY = r"\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:([KMGTPE]i|[numkMGTPE])|[eE]([-+]?[0-9]{1,2}))?"

_FACTORS = {
    **{prefix: Decimal(1000) ** power for power, prefix in enumerate([*"num", "", *"kMGTPE"], start=-3)},
    **{f"{prefix}i": Decimal(1024) ** power for power, prefix in enumerate("KMGTPE", start=1)},
}


def millis(quantity: str | float) -> int:
    """A quantity in thousandths, rounded up as the API server rounds a container's resources."""
    return _millis(str(quantity))


@lru_cache(maxsize=256)
def _millis(quantity: str) -> int:
    match = re.fullmatch(QUANTITY, quantity)
    if not match:
        raise ValueError(f"{quantity!r} is not a quantity; write one such as 100m or 64Mi")
    number, suffix, exponent = match.groups()
    return math.ceil(Decimal(number).scaleb(int(exponent or 0)) * _FACTORS[suffix or ""] * 1000)
