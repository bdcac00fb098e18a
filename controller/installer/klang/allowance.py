"""How much work a call on JSON or YAML may do in the controller's own process.

A short input can stand for a great deal, through aliases, paths or array indexes. So work is counted as it is done.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# A unit is about one value handled once. All of them take some 20 MiB, and a second or two.
UNITS = 120_000

_left: ContextVar[list[int] | None] = ContextVar("allowance", default=None)


class UsedUp(Exception):
    """The call has to be made again in a child process."""


@contextmanager
def limited() -> Iterator[None]:
    token = _left.set([UNITS])
    try:
        yield
    finally:
        _left.reset(token)


def is_limited() -> bool:
    return _left.get() is not None


def spend(units: int) -> None:
    if left := _left.get():
        left[0] -= units
        if left[0] < 0:
            raise UsedUp
