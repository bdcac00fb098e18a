"""What Linux says about a process."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path


def _kibibytes(pid: int, file: str, field: str) -> int:
    match = re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    if not match:
        raise ProcessLookupError(pid)
    return int(match[1])


def peak_mib(pid: int) -> float:
    return _kibibytes(pid, "status", "VmHWM") / 1024


def family_pss_mib(pid: int, *, forks: bool = True) -> float:
    """Of a process and its children, with the pages that they share counted once. `forks` run its own program."""
    children = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):  # it has ended
            children += map(int, (thread / "children").read_text().split())
    total = _kibibytes(pid, "smaps_rollup", "Pss")
    for child in children:
        with suppress(OSError):
            # Until it has started its own program, a child shows its parent's memory as its own.
            if Path(f"/proc/{child}/cmdline").read_bytes() != Path(f"/proc/{pid}/cmdline").read_bytes() or forks:
                total += _kibibytes(child, "smaps_rollup", "Pss")
    return total / 1024


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cpu_once_idle(pid: int) -> float:
    """Waits for a quarter of a second without work. In seconds, to the nanosecond, of the threads that still live."""
    used = -1.0
    while True:
        before, used = used, 0.0
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):  # it has ended
                used += int((thread / "schedstat").read_text().split()[0]) / 1e9
        if used - before < 0.001:
            return used
        time.sleep(0.25)
