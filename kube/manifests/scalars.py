"""What a scalar stands for.

PyYAML's YAML 1.1 turns `2026-01-01` into a date and `1:30` into 90, refuses a bare `=`, and leaves
`1e3`, `0o17` and `y` as text. Kubernetes does the opposite in each case.
"""

import base64
import math
import re
from ctypes import c_float
from decimal import Decimal

Scalar = str | int | float | bool | None

TAG = "tag:yaml.org,2002:"
WORDS: dict[str, Scalar] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"], True),
    **dict.fromkeys(["n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"], False),
}

_INTEGER = re.compile(r"[-+]?(?:0[bB][01]+|0[oO][0-7]+|0[xX][0-9a-fA-F]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_TYPES: dict[str, tuple[type, ...]] = {"null": (type(None),), "bool": (bool,), "int": (int,), "float": (float, int)}
KNOWN_TAGS = frozenset(TAG + name for name in (*_TYPES, "str", "binary", "timestamp", "merge"))


def plain(text: str) -> Scalar:
    """The value of a scalar without quotes or tag."""
    if text in WORDS:
        return WORDS[text]
    if text[0] not in "+-0123456789" and not _FRACTION.fullmatch(text):
        return text
    digits = text.replace("_", "")
    if found := _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if found["octal"] else 0)
        if -(2**63) <= integer < (2**63 if digits[0] == "+" else 2**64):
            return integer
    # What overflows stays text, as a commit hash such as 12e4567 does.
    return number if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)) else text


def tagged(tag: str, text: str) -> Scalar:
    """Raises ValueError if the text does not fit. A tag that means nothing to Kubernetes leaves it text."""
    name = tag.removeprefix(TAG) if tag in KNOWN_TAGS else ""
    if name == "binary":
        return base64.b64decode(re.sub("[\r\n]", "", text), validate=True).decode(errors="replace")
    if name not in _TYPES:
        return text
    if type(value := plain(text)) not in _TYPES[name]:
        raise ValueError(name)
    return value


def as_key(value: Scalar) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return _as_float32(value)
    return "null" if value is None else str(value).lower()


def _as_float32(number: float) -> str:
    """In the fewest digits, with an exponent from a million upwards, as Go writes one."""
    if math.isinf(single := c_float(number).value):
        return ".inf" if single > 0 else "-.inf"
    spellings = (f"{single:.{places}e}" for places in range(9))
    shortest = next(each for each in spellings if c_float(float(each)).value == single)
    return format(Decimal(shortest), "f") if -4 <= int(shortest.partition("e")[2]) < 6 else shortest
