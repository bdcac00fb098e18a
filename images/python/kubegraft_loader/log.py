"""The agent's output goes to one file in our volume, which all of a user's processes share.

The agent's own log would be a new file for every process, and a descriptor that a forked child may reuse.
"""

import os
import sys
from contextlib import suppress
from time import gmtime, strftime

HOME = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
# The file before this one is kept too. The volume counts toward the pod's ephemeral storage.
MAX_BYTES = 1024 * 1024


def path() -> str:
    return os.path.join(HOME, "logs", f"python.{os.geteuid()}.log")


def write(*words: object) -> None:
    line = " ".join([strftime("%Y-%m-%dT%H:%M:%SZ", gmtime()), str(os.getpid()), *map(str, words)]).rstrip()
    # A volume that is full or read-only costs only the log.
    with suppress(OSError), open(path(), "ab", buffering=0) as file:
        file.write(line.encode(errors="replace") + b"\n")
        if file.tell() > MAX_BYTES:
            os.replace(path(), path() + ".1")


def left_out(reason: object) -> None:
    """The one line that the application's standard error ever gets."""
    line = f"kubegraft: the Lightrun agent is left out: {' '.join(str(reason).split())}\n"
    write(line)
    if sys.__stderr__:
        with suppress(OSError):  # not through sys.stderr, which may be the application's own object
            os.write(2, line.encode(errors="replace"))
