"""Refuses our import of a standard module whose name the application has taken, say with a token.py.

We would either run the application's module before its time, or hide it behind the standard one.
"""

import _thread
import os
import sys
from importlib.machinery import PathFinder

STANDARD_LIBRARY = os.path.dirname(os.path.abspath(os.__file__))


class Guard:
    """A finder that finds nothing. It acts only in a thread that is inside `with guard`."""

    def __init__(self) -> None:
        self._script_folder = ""
        self._thread = _thread._local()

    def install(self, script_folder: str) -> None:
        self._script_folder = script_folder
        # It stays for good: removing a finder makes an import that is under way skip the next one.
        sys.meta_path.insert(0, self)

    def __enter__(self) -> None:
        self._thread.guarded = True

    def __exit__(self, *_: object) -> None:
        self._thread.guarded = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if not getattr(self._thread, "guarded", False) or name not in sys.stdlib_module_names:
            return
        ahead = sys.path[: sys.path.index(STANDARD_LIBRARY)]
        spec = PathFinder.find_spec(name, [self._script_folder, *ahead])
        if spec and spec.origin and not spec.origin.startswith(STANDARD_LIBRARY + "/"):
            raise RuntimeError(f"{spec.origin} hides a standard module that it needs")


guard = Guard()
