"""When the agent starts, and what happens to it at a fork and at exit."""

import _imp
import atexit

# Both must first be imported here, in the main thread. `threading` takes the importing thread for the main
# one. `logging` locks at a fork, and must do so after we have `work_lock`, so its hook must be the older.
import logging  # noqa: F401
import os
import re
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from . import log, threads
from .shadowing import guard

if TYPE_CHECKING:
    from .agent import Agent

# A process that ends sooner, such as a probe, never loads the agent. Nor does the agent slow a start.
DELAY_SECONDS = 1
# The longest that a fork or an exit waits for our threads. Loading, their longest step, takes a few seconds
# on a tenth of a processor.
PATIENCE_SECONDS = 20
FORK_WARNING = ("ignore", re.compile("This process .* is multi-threaded"), DeprecationWarning, None, 0)


class Lifecycle:
    def __init__(self, build: str) -> None:
        self._build = build
        self._agent: Agent | None = None
        self._given_up = False
        self._forking = threads.local()

    def start_soon(self, *, forked: bool = False) -> None:
        threads.start(lambda: self._start(forked))

    def _start(self, forked: bool) -> None:
        threads.sleep(DELAY_SECONDS)
        try:
            with _exclusive_imports(), guard:
                from . import agent, settings

                if forked and settings.agent_config().get("should_allow_forked_agents") in ("false", "False", "0"):
                    return
                self._agent = self._agent or agent.Agent(self._build)
                self._agent.enable()
        except Exception as error:
            self._give_up(error)

    def _give_up(self, reason: object) -> None:
        self._given_up = True
        log.left_out(reason)

    def before_fork(self) -> None:
        self._forking.has_lock = False  # a signal may end the wait
        self._forking.has_lock = threads.work_lock.acquire(timeout=PATIENCE_SECONDS)
        if sys.version_info >= (3, 12):
            _hide_fork_warning(threading.active_count() == 1)

    def after_fork_in_parent(self) -> None:
        if self._forking.has_lock:
            threads.work_lock.release()

    def after_fork_in_child(self) -> None:
        threads.free_locks()
        caller = sys._getframe().f_back
        # subprocess forks only to run another program.
        if self._given_up or (caller and caller.f_globals.get("__name__") == "subprocess"):
            return
        try:
            if not getattr(self._forking, "has_lock", False):
                raise RuntimeError("it was busy when this process was forked")
            if self._agent:
                self._agent.forget_parent()
            self.start_soon(forked=True)
        except Exception as error:
            self._give_up(error)


@contextmanager
def _exclusive_imports() -> Iterator[None]:
    """Holds up the application's imports, from a moment when it is safe for ours to begin."""
    _imp.acquire_lock()
    while _is_importing_standard_module() or _is_gevent_patching():
        _imp.release_lock()
        threads.sleep(0.05)
        _imp.acquire_lock()
    try:
        yield
    finally:
        _imp.release_lock()


def _is_importing_standard_module() -> bool:
    """Two threads that import the same module may be handed half of it. Under gevent, the second one crashes."""
    under_way = sys.modules["_frozen_importlib"]._module_locks
    return any(name.partition(".")[0] in sys.stdlib_module_names for name in list(under_way))


def _is_gevent_patching() -> bool:
    """It changes what identifies a thread, after which ours could not release the locks of an import."""
    stacks = sys._current_frames().values() if "gevent" in sys.modules else ()
    calls = (frame.f_code for stack in stacks for frame, _ in traceback.walk_stack(stack))
    return any(call.co_name.startswith("patch_") and "/gevent/monkey" in call.co_filename for call in calls)


def _hide_fork_warning(hidden: bool) -> None:
    """Python warns of a fork in a process with threads. It should not when they are only ours."""
    filters: list[object] = warnings.filters  # type: ignore[assignment]
    if FORK_WARNING in filters:
        filters.remove(FORK_WARNING)
    if hidden:
        filters.insert(0, FORK_WARNING)


def begin(build: str) -> None:
    lifecycle = Lifecycle(build)
    lifecycle.start_soon()
    os.register_at_fork(
        before=lifecycle.before_fork,
        after_in_parent=lifecycle.after_fork_in_parent,
        after_in_child=lifecycle.after_fork_in_child,
    )
    # This runs after the application's handlers, and our threads never get the lock back.
    atexit.register(threads.work_lock.acquire, timeout=PATIENCE_SECONDS)
