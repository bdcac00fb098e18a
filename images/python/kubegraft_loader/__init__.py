"""Runs Lightrun's agent inside an application that knows nothing of it, and must notice nothing.

lifecycle  when the agent starts, and what happens at a fork and at exit
agent      loading and enabling it
imports    keeping its packages and the application's apart
shadowing  the same for an application's module with a standard name
threads    its threads, and the lock that stops them at a safe point
transport  its requests, the pin and the key
sources    where it looks for the application's files
settings   what the installer left for it
log        where its output goes
"""

from . import shadowing


def install(build: str, script_folder: str) -> None:
    """Called in the main thread, before the application's first line."""
    shadowing.guard.install(script_folder)
    with shadowing.guard:
        from . import lifecycle

    lifecycle.begin(build)
