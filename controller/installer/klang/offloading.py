"""Running a pure function on JSON or YAML: here while the work is small, and otherwise in a measured child."""

import pickle
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from controller.installer.klang import allowance
from controller.installer.klang.limits import MIB, Budget
from controller.installer.klang.memory import joined_size, size_of
from controller.runtime import parsing
from controller.runtime.context import Context
from controller.runtime.memory import OutOfMemory

T = TypeVar("T")
Argument = str | float | bool | None

_WORTH_A_TRY = MIB
# Against what `parsing` expects of a text that is only read. Writing YAML takes three times as much.
_WEIGHTS = (3, 8, 1000)


def compute(budget: Budget, function: Callable[..., T], *arguments: Argument) -> T:
    """The result, which must be text or the like, stays claimed until the caller's scope ends."""
    texts = [each for each in arguments if isinstance(each, str)]
    size = sum(map(len, texts))
    if size <= _WORTH_A_TRY:
        with suppress(allowance.UsedUp):
            with budget.cpu.turn(), allowance.limited():
                result = function(*arguments)
            budget.memory.borrow(size_of(result))
            return result

    budget.cpu.leave()
    # The result waits in a file until there is room for it.
    with tempfile.NamedTemporaryFile(prefix="klang-") as file:
        with budget.memory.scope():
            budget.memory.borrow(joined_size(texts))
            budget.memory.settle()
            needed = _in_child(budget, max(size, parsing.SMALL), file.name, function, arguments)
        budget.memory.borrow(needed)
        answer: T = pickle.load(file)
        return answer


def _in_child(
    budget: Budget, size: int, path: str, function: Callable[..., object], arguments: tuple[Argument, ...]
) -> int:
    # Pickling a string would leave a second copy attached to it for good.
    encoded: list[object] = [each.encode() if isinstance(each, str) else each for each in arguments]
    context, weights = Context(budget.is_over, budget.memory.claim), list(_WEIGHTS)
    while True:
        try:
            return parsing.parse(context, size * weights.pop(0), _save_result, path, function, encoded)
        except OutOfMemory as error:
            # Several children have outgrown their estimates at once. Unlike a script, a pure function can start again.
            if error.even_alone or not weights:
                raise


def _save_result(path: str, function: Callable[..., object], encoded: list[object]) -> int:
    """Returns the memory that loading it takes."""
    result = function(*(each.decode() if isinstance(each, bytes) else each for each in encoded))
    size = size_of(result)
    with Path(path).open("wb") as file:
        pickle.dump(result, file)
        return size + file.tell()
