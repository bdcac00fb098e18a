"""Klang's values and operators."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeGuard

from controller.installer.klang.limits import check_value_size

INTEGERS = range(-(2**63), 2**63)


class Nothing(Enum):
    NIL = "nil"
    """The literal, or a path that found nothing."""
    UNSET = "unset"
    """A variable that was never assigned, or an operation on unsuitable operands."""
    SPOILT = "unset, since a part of it is an error"
    """To a script it is unset. But something is missing from it, so it must not pass for nothing to apply."""


NIL, UNSET, SPOILT = Nothing.NIL, Nothing.UNSET, Nothing.SPOILT


@dataclass(frozen=True, slots=True)
class Error:
    """The value of a call that failed."""

    cause: str
    absent: bool = field(default=False, compare=False)
    """Whether it found that there is no such thing, which scripts expect and test for."""


class CallFailed(Exception):
    """A call or an edit did not work. The script goes on."""


class Absent(CallFailed):
    """There is no such object, file or page, and that is known for sure."""


class NotServed(Absent):
    """The API server has no such type."""


class BadArguments(CallFailed):
    """The call was not even tried."""


Value = str | int | float | bool | Nothing | Error


def is_true(value: Value) -> bool:
    return not isinstance(value, Nothing | Error) and bool(value)


def is_number(value: object) -> TypeGuard[int | float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def shown(value: Value) -> str:
    """As `log` prints it."""
    match value:
        case bool():
            return "true" if value else "false"
        case float() if value.is_integer():
            return str(int(value))
        case Nothing():
            return "<nil>" if value is NIL else "<unset>"
        case Error(cause):
            return f"<error: {cause}>"
    return str(value)


def described(value: Value) -> str:
    """Why a value is of no use as text, without quoting it."""
    if isinstance(value, Nothing):
        return value.value
    return "an error" if isinstance(value, Error) else "empty" if value == "" else "not text"


def unary(symbol: str, value: Value) -> Value:
    if symbol == "!":
        return not is_true(value)
    return _in_range(-value) if is_number(value) else UNSET


def binary(symbol: str, left: Value, right: Value) -> Value:
    if symbol in ("&&", "||"):
        return (all if symbol == "&&" else any)(map(is_true, (left, right)))
    if symbol in ("==", "!="):
        return _equal(left, right) == (symbol == "==")
    if symbol in ORDERINGS:
        alike = (is_number(left) and is_number(right)) or (isinstance(left, str) and isinstance(right, str))
        return alike and ORDERINGS[symbol](left, right)
    if is_number(left) and is_number(right):
        return _calculated(symbol, left, right)
    if symbol == "+" and all(isinstance(side, str) or is_number(side) for side in (left, right)):
        head, tail = _joinable(left), _joinable(right)
        check_value_size(len(head) + len(tail))
        return head + tail
    return SPOILT if any(isinstance(side, Error) or side is SPOILT for side in (left, right)) else UNSET


def is_unknown(value: Value) -> bool:
    """Whether a call has failed to find it out, as opposed to finding that there is none."""
    return value is SPOILT or (isinstance(value, Error) and not value.absent)


def _equal(left: Value, right: Value) -> bool:
    if isinstance(left, Nothing) or isinstance(right, Nothing):
        return isinstance(left, Nothing) and isinstance(right, Nothing)
    alike = (is_number(left) and is_number(right)) or type(left) is type(right)
    return alike and not isinstance(left, Error) and left == right


def _joinable(value: Value) -> str:
    return f"{value:f}" if isinstance(value, float) and not value.is_integer() else shown(value)


def _calculated(symbol: str, left: float, right: float) -> Value:
    try:
        return _in_range(_ARITHMETIC[symbol](left, right))
    except ZeroDivisionError:
        return Error("division by zero")
    except (OverflowError, ValueError):
        return _OUT_OF_RANGE


def _in_range(number: Value) -> Value:
    if (isinstance(number, int) and number not in INTEGERS) or (isinstance(number, float) and math.isinf(number)):
        return _OUT_OF_RANGE
    return number


def _remainder(left: float, right: float) -> Value:
    if not (isinstance(left, int) and isinstance(right, int)):
        return UNSET
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def _power(base: float, exponent: float) -> Value:
    estimate = math.pow(base, exponent)  # overflows before an exact power could fill the memory
    if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0:
        return int(base**exponent)
    return estimate


_OUT_OF_RANGE = Error("the result is not a 64-bit number")
ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[float, float], Value]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": _remainder,
    "^": _power,
}
