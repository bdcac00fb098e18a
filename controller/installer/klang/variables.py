"""A run's variables, and the limits on what they hold."""

import sys

from controller.installer.klang import limits, syntax
from controller.installer.klang.limits import Abort
from controller.installer.klang.memory import RunMemory
from controller.installer.klang.values import UNSET, Value


class Variables(dict[str, Value]):
    def __init__(self, memory: RunMemory) -> None:
        self._memory, self._size = memory, 0

    def value(self, text: syntax.Text) -> Value:
        return text.value if isinstance(text, syntax.Constant) else self.get(text.name, UNSET)

    def text(self, text: syntax.Text | None) -> str:
        """Whatever is not a string counts as an empty one."""
        value = self.value(text) if text else ""
        return value if isinstance(value, str) else ""

    def assign(self, name: str, value: Value) -> None:
        """The last thing that a statement does."""
        if isinstance(value, str):
            limits.check_value_size(len(value))
        growth = sys.getsizeof(value) - (sys.getsizeof(self[name]) if name in self else 0)
        self.count(growth)
        self[name] = value
        self._memory.end_statement()
        self._memory.keep(growth)

    def count(self, size: int) -> None:
        """Count bytes towards the limit on all values, or take them off again."""
        self._size += size
        if self._size > limits.ALL_VALUES_BYTES:
            raise Abort(f"all values together are larger than the limit of {limits.spelt(limits.ALL_VALUES_BYTES)}")
