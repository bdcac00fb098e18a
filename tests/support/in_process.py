"""A reconciler inside the test's own process."""

from contextlib import contextmanager

from controller.runtime.runtime import Runtime
from controller.runtime.term import Term


@contextmanager
def running(space, reconciler, *settings):
    runtime = Runtime(space.client, Term(), [space.name], space.name)
    started = reconciler(runtime, *settings)
    runtime.start()
    try:
        yield started
    finally:
        assert runtime.stop()


def is_idle(reconciler):
    """Whether no resource is waiting for a worker, or is with one."""
    queue = reconciler.loop.queue
    return not len(queue) and not any(map(queue.is_taken, reconciler.resources.keys()))
