"""Running a script's shell text, within the run's time and with a bounded output."""

import os
import selectors
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from controller.installer.klang import limits
from controller.installer.klang.limits import Abort, Budget
from controller.installer.klang.values import CallFailed

STDERR_BYTES = 64 * 1024
_CHUNK = 64 * 1024


def run_shell(script: str, folder: Path, budget: Budget) -> bytes:
    """The standard output. Nothing that the shell has started in its process group outlives the call."""
    try:
        with NamedTemporaryFile("w", encoding="utf-8", prefix="klang-", suffix=".sh") as file:
            file.writelines(script[start : start + _CHUNK] for start in range(0, len(script), _CHUNK))
            file.flush()
            with subprocess.Popen(
                ["/bin/sh", file.name],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            ) as process:
                try:
                    output, errors = _collect(process, budget)
                finally:
                    _end(process)
    except OSError as error:
        raise CallFailed(f"cannot run /bin/sh: {error.strerror}") from None
    if process.returncode:
        said = errors.replace(f"{file.name}: ", "").strip()
        raise CallFailed(f"the shell exited with {process.returncode}" + (f": {said}" if said else ""))
    return output


def _collect(process: subprocess.Popen[bytes], budget: Budget) -> tuple[bytes, str]:
    output, errors = bytearray(), bytearray()
    with selectors.DefaultSelector() as pipes:
        for pipe, sink in ((process.stdout, output), (process.stderr, errors)):
            assert pipe
            pipes.register(pipe, selectors.EVENT_READ, sink)
        while True:
            budget.check()
            # Not the end of the pipes: a job in the background may hold those open for ever.
            if ended := process.poll() is not None:
                _kill_group(process)
            if not pipes.get_map() and not ended:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(limits.POLL_SECONDS)
                continue
            ready = pipes.select(0 if ended else limits.POLL_SECONDS)
            if ended and not ready:
                return bytes(output), errors.decode(errors="replace")
            for key, _ in ready:
                if chunk := os.read(key.fd, _CHUNK):
                    budget.memory.borrow(2 * len(chunk) if key.data is output else 0)
                    key.data.extend(chunk)
                else:
                    pipes.unregister(key.fileobj)
            del errors[STDERR_BYTES:]
            if len(output) > limits.SHELL_OUTPUT_BYTES:
                raise Abort(f"the shell's output is larger than the limit of {limits.spelt(limits.SHELL_OUTPUT_BYTES)}")


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _end(process: subprocess.Popen[bytes]) -> None:
    _kill_group(process)
    process.wait()
    # As the first process of a container, the controller inherits the shell's orphans.
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-process.pid, 0)
