"""What the agent gets in place of `threading`.

Its threads are native ones that `threading` does not list, so an application that joins every thread still
ends, and gevent's patches do not reach them. They take no signals, and report errors only to our log.

A thread holds `work_lock` except while it waits. Whoever takes that lock knows that none of them is in the
middle of an import or inside OpenSSL, where a fork would hang the child and an exit could crash.
"""

import _thread
import select
import signal
import traceback
import weakref
from _thread import allocate_lock, start_new_thread
from collections.abc import Callable
from contextlib import suppress
from time import sleep as _sleep

from . import log

# Long enough that a lasting fault costs next to nothing.
RETRY_SECONDS = 5

# These are all taken now, before the application can patch them.
poll, local, _RLock = select.poll, _thread._local, _thread.RLock

work_lock = _RLock()
_locks: "weakref.WeakSet[object]" = weakref.WeakSet([work_lock])


def unlocked(call: Callable[..., object], *arguments: object) -> object:
    """Make a call that may take long, without holding up a fork or an exit."""
    work_lock.release()
    try:
        return call(*arguments)
    finally:
        work_lock.acquire()


def sleep(seconds: float) -> None:
    unlocked(_sleep, seconds)


def start(work: Callable[[], object]) -> None:
    (starting := allocate_lock()).acquire()

    def run() -> None:
        starting.release()
        with work_lock:
            while True:
                try:
                    work()
                    return
                except Exception:  # one failed request can end the agent's loop, which is safe to enter again
                    log.write(traceback.format_exc())
                    sleep(RETRY_SECONDS)

    # A new thread inherits the mask. With none, it would be given the signals that the application blocks.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        start_new_thread(run, ())
        starting.acquire()  # Python aborts if it exits before a new thread has begun
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def free_locks() -> None:
    """For a forked child, where the threads that held them are gone."""
    for lock in _locks:
        lock._at_fork_reinit()  # type: ignore[attr-defined]


def Lock() -> object:
    _locks.add(lock := allocate_lock())
    return lock


def RLock() -> object:
    _locks.add(lock := _RLock())
    return lock


class Thread:
    def __init__(self, target: Callable[[], object]) -> None:
        self._target = target

    def start(self) -> None:
        start(self._target)


class Event:
    def __init__(self) -> None:
        self._unset = allocate_lock()
        self.clear()

    def set(self) -> None:
        with suppress(RuntimeError):  # it is set already
            self._unset.release()

    def clear(self) -> None:
        self._unset.acquire(blocking=False)

    def wait(self, timeout: float) -> bool:
        if is_set := bool(unlocked(self._unset.acquire, True, timeout)):
            self.set()
        return is_set
