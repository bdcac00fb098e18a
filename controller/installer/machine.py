"""A script's view of the network, of files and of the shell."""

import os
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path

from controller.installer.fetching import Fetcher
from controller.installer.klang import limits
from controller.installer.klang.limits import Abort, Budget
from controller.installer.klang.values import Absent, CallFailed
from controller.installer.shell import run_shell
from controller.runtime.downloads import DownloadError

# What the smallest file costs, so that many empty ones count too.
_BLOCK_BYTES = 4096


class TrustedMachine:
    """With the shell, and with every file that this process may use. Relative paths start at `folder`."""

    def __init__(self, fetcher: Fetcher, budget: Budget, folder: Path) -> None:
        self._fetcher, self._budget, self._folder = fetcher, budget, folder
        self._written = 0

    def download(self, url: str, file: str) -> bytes:
        # It waits on disk until there is memory for it, since the server would not wait for us.
        with tempfile.TemporaryFile(prefix="klang-") as spool:
            try:
                self._fetcher.save(url, spool, limits.VALUE_SIZE, self._budget.is_over)
            except DownloadError as error:
                self._budget.check()
                raise (Absent if error.status in (404, 410) else CallFailed)(
                    self._fetcher.explain(url, error)
                ) from None
            self._budget.memory.borrow(spool.tell())
            spool.seek(0)
            body = spool.read()
        if file:
            self._write(file, body)
        return body

    def load(self, file: str) -> bytes:
        try:
            with open(self._path(file), "rb", opener=_open_regular) as source:
                self._budget.memory.borrow(min(os.fstat(source.fileno()).st_size, limits.VALUE_SIZE))
                content = source.read(limits.VALUE_SIZE + 1)
        except (OSError, ValueError) as error:
            failure = Absent if isinstance(error, FileNotFoundError) else CallFailed
            raise failure(f"cannot read {file[:200]!r}: {_cause(error)}") from None
        limits.check_value_size(len(content))
        return content

    def shell(self, script: str) -> bytes | None:
        return run_shell(script, self._folder, self._budget)

    def _write(self, file: str, body: bytes) -> None:
        self._written += max(len(body), _BLOCK_BYTES)
        if self._written > limits.WRITTEN_BYTES:
            raise Abort(f"downloads have written more than the limit of {limits.spelt(limits.WRITTEN_BYTES)} to files")
        try:
            with open(self._path(file), "wb", opener=_open_regular) as target:
                target.write(body)
        except (OSError, ValueError) as error:
            raise CallFailed(f"cannot write {file[:200]!r}: {_cause(error)}") from None

    def _path(self, file: str) -> Path:
        return self._folder / file


class ConfinedMachine(TrustedMachine):
    """Without the shell. `folder` is the root of all paths, and holds an empty /tmp."""

    def __init__(self, fetcher: Fetcher, budget: Budget, folder: Path) -> None:
        super().__init__(fetcher, budget, folder)
        (folder / "tmp").mkdir()

    def shell(self, script: str) -> bytes | None:
        raise Abort("shellScript is not allowed here")

    def _path(self, file: str) -> Path:
        # Going by the text is enough: without a shell, nothing can put a link in the folder.
        return self._folder / os.path.normpath(f"/{file}").lstrip("/")


class DryRunMachine(TrustedMachine):
    """Downloads and reads, but runs nothing and writes nothing."""

    def __init__(self, fetcher: Fetcher, budget: Budget, folder: Path, skipped: Callable[[str], None]) -> None:
        super().__init__(fetcher, budget, folder)
        self._skipped = skipped

    def shell(self, script: str) -> bytes | None:
        self._skipped("shellScript")
        return None

    def _write(self, file: str, body: bytes) -> None:
        self._skipped(f"writing {file!r}")


def _open_regular(path: str, flags: int) -> int:
    """Opening or reading a pipe or a device could wait for ever."""
    descriptor = os.open(path, flags | os.O_NONBLOCK, 0o600)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise ValueError("it is not a regular file")
    return descriptor


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", "") or error)
