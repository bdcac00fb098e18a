"""Keeps the agent's packages and the application's apart.

Nothing is added to sys.path. The agent's modules are loaded under other names, with an `__import__` of their
own, so the application finds no package that it did not install, and the agent none of the application's.
"""

import builtins
import os
import sys
from collections.abc import Sequence
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import module_from_spec, resolve_name, spec_from_file_location
from types import SimpleNamespace
from typing import Any

from .shadowing import STANDARD_LIBRARY, guard

PREFIX = "kubegraft_loader.private."
# Standard modules that the agent gets its own copy of. gevent and tracing libraries patch the shared ones,
# and gevent breaks if ssl was imported before it.
COPIED = ("http", "socket", "ssl")


class Importer:
    """Loads each of `packages` from the folder given for it, and hands out `substitutes` as they are."""

    def __init__(self, packages: dict[str, str], substitutes: dict[str, Any], **other_builtins: object) -> None:
        self.substitutes = substitutes
        self._folders = dict.fromkeys(COPIED, STANDARD_LIBRARY) | packages
        self._builtins = vars(builtins) | other_builtins | {"__import__": self._import}
        self._modules: dict[str, Any] = {}

    def load(self, name: str) -> Any:
        parent, _, leaf = name.rpartition(".")
        if name in self.substitutes:
            return self.substitutes[name]
        folder = self.load(parent).__path__[0] if parent else self._folders[name]
        if name not in self._modules:
            self._execute(name, _file_of(folder, leaf))
            if parent:
                setattr(self._modules[parent], leaf, self._modules[name])
        return self._modules[name]

    def mute(self, name: str) -> None:
        """Silence a module's warnings, whatever the application's filters: Python drops those of a nameless one."""
        self._modules[name].__name__ = None
        del sys.modules[PREFIX + name]

    def _execute(self, name: str, file: str) -> None:
        spec = spec_from_file_location(PREFIX + name, file)
        if not spec or not spec.loader:
            raise ModuleNotFoundError(f"No module named {name!r}")
        module = self._modules[name] = sys.modules[spec.name] = module_from_spec(spec)
        vars(module)["__builtins__"] = self._builtins
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del self._modules[name], sys.modules[spec.name]
            raise

    def _import(
        self, name: str, scope: Any = None, _locals: Any = None, fromlist: Sequence[str] | None = (), level: int = 0
    ) -> Any:
        if level:
            name = resolve_name("." * level + name, scope["__package__"]).removeprefix(PREFIX)
        top = name.partition(".")[0]
        if top not in self._folders and top not in self.substitutes:
            if top not in sys.stdlib_module_names and top != __package__:
                raise ModuleNotFoundError(f"No module named {name!r}")
            guard.find_spec(top)  # no finder is asked about what the application has imported already
            return __import__(name, fromlist=fromlist or ())
        module = self.load(name)
        for member in fromlist or ():
            if member != "*" and not hasattr(module, member) and hasattr(module, "__path__"):
                self.load(f"{name}.{member}")
        return module if fromlist else self.load(top)


def copy_of(module: object, **members: object) -> SimpleNamespace:
    """A substitute that is the module as it is now, but for `members`."""
    return SimpleNamespace(**vars(module) | members)


def _file_of(folder: str, name: str) -> str:
    """The empty string if there is none."""
    files = (f"{folder}/{name}{ending}" for ending in ("/__init__.py", ".py", *EXTENSION_SUFFIXES))
    return next(filter(os.path.isfile, files), "")
