"""Loads Lightrun's agent, unmodified, among substitutes for whatever it would disturb. Runs in our thread."""

import logging
import os
import sys
import time
import weakref
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace as Namespace
from typing import Any

from . import log, settings, sources, threads
from .imports import Importer, copy_of

# These use what Python 3.12 deprecates.
NOISY = ("lightrun.breakpoints_manager", "lightrun.module_explorer", "lightrun.python_breakpoint")


class _Sys:
    stderr = log

    @property
    def modules(self) -> dict[str, Any]:
        return sys.modules.copy()  # the agent loops over them while the application imports more

    def __getattr__(self, name: str) -> Any:
        return getattr(sys, name)


def _substitutes() -> dict[str, Any]:
    system = os.uname()
    memory = Namespace(total=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    unused = Namespace(x509=None, default_backend=None, serialization=None)
    return {
        "sys": _Sys(),
        "threading": threads,
        "time": copy_of(time, sleep=threads.sleep),
        # Its exit handler would keep the process alive for as long as the server takes to answer.
        "atexit": Namespace(register=lambda handler: None),
        # The real one starts `uname`, a child that the application might reap as its own.
        "platform": Namespace(
            machine=lambda: system.machine,
            release=lambda: system.release,
            platform=lambda: f"{system.sysname}-{system.release}-{system.machine}",
        ),
        # These two are native, and cannot be loaded under another name. `transport` does the second's one job.
        "psutil": Namespace(cpu_count=os.cpu_count, virtual_memory=lambda: memory),
        **dict.fromkeys(("cryptography", "cryptography.hazmat.backends", "cryptography.hazmat.primitives"), unused),
    }


class Agent:
    def __init__(self, build: str) -> None:
        if "lightrun" in sys.modules or getattr(find_spec("lightrun"), "origin", None):
            raise RuntimeError("the application has a lightrun package of its own")
        config = settings.agent_config()
        route = settings.route(config)
        self._settings = settings.for_agent(config, route)

        packages = {"lightrun": build, "yaml": f"{log.HOME}/builds/any", "transport": os.path.dirname(__file__)}
        substitutes = _substitutes()
        if config.get("enable_pii_redaction") in ("true", "True", "1"):
            if find_spec("_re2"):  # a second copy of this library would break the first
                substitutes["re2"] = import_module("re2")
            else:
                packages |= {"re2": build, "_re2": build}
        importer = Importer(packages, substitutes, print=log.write)

        self._transport = importer.load("transport")
        client = self._transport.Client(route)
        importer.substitutes["httplib2"] = copy_of(self._transport, Http=lambda **_: client)
        if "re2" in packages:
            importer.load("re2")  # the agent would go on without it
        self._lightrun = importer.load("lightrun")
        # The agent carries on if its library does not load, as without libstdc++. Asking again gives the error.
        native = importer.load("lightrun.cdbg_native")
        native.__name__ = "lightrun.cdbg_native"  # it knows its own breakpoints by this name
        native.LogInfo, native.LogWarning = partial(log.write, "INFO"), partial(log.write, "WARNING")
        native.LogError, native.GetLogFilePath = partial(log.write, "ERROR"), log.path
        sources.index_on_demand(self._lightrun.module_search, self._lightrun.lightrun_config, config.get("base_dir"))
        for name in NOISY:
            importer.mute(name)

    def enable(self) -> None:
        # The agent allows for one fork, but not for a fork of that. So each process is its first.
        self._lightrun._main_pid, self._lightrun._is_main_process_initialized = None, False
        self._lightrun.enable(**self._settings)
        # Left on logging's list, its handlers would print a traceback at exit under gevent.
        for handler in self._lightrun.log_collector.lightrun_logger.handlers:
            logging._removeHandlerRef(weakref.ref(handler))  # type: ignore[attr-defined]

    def forget_parent(self) -> None:
        """In a forked child, the parent's breakpoints would fire, with no thread to report or remove them."""
        self._transport.close_inherited()
        if self._lightrun._breakpoints_manager:
            self._lightrun._breakpoints_manager.SetActiveBreakpoints([])
