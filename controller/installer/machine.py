"""A script's view of the network, of files and of the shell."""

import os
import stat
from collections.abc import Callable
from pathlib import Path

from controller.installer.klang import limits
from controller.installer.klang.limits import Abort, Budget
from controller.installer.klang.values import CallFailed
from controller.installer.shell import run_shell
from controller.runtime.downloads import Downloader, DownloadError, TooLarge
from crds.urls import redacted

# What the smallest file costs, so that many empty ones count too.
_BLOCK_BYTES = 4096


def fetch(downloader: Downloader, url: str, limit: int, cancelled: Callable[[], bool]) -> bytes:
    """Raises Abort for a body that is too large, which no retry would cure, and otherwise DownloadError."""
    try:
        return downloader.read(url, limit=limit, cancelled=cancelled)
    except TooLarge:
        raise Abort(f"{redacted(url)} is larger than the limit of {limits.spelt(limit)}") from None


class TrustedMachine:
    """With the shell, and with every file that this process may use. Relative paths start at `folder`."""

    def __init__(self, downloader: Downloader, budget: Budget, folder: Path) -> None:
        self._downloader, self._budget, self._folder = downloader, budget, folder
        self._written = 0

    def download(self, url: str, file: str) -> str:
        try:
            body = fetch(self._downloader, url, limits.VALUE_SIZE, self._budget.is_over)
        except DownloadError as error:
            self._budget.check()
            raise CallFailed(str(error)) from None
        if file:
            self._write(file, body)
        return body.decode(errors="replace")

    def load(self, file: str) -> str:
        try:
            with open(self._path(file), "rb", opener=_open_regular) as source:
                content = source.read(limits.VALUE_SIZE + 1)
        except (OSError, ValueError) as error:
            raise CallFailed(f"cannot read {file[:200]!r}: {_cause(error)}") from None
        limits.check_value_size(len(content))
        return content.decode(errors="replace")

    def shell(self, script: str) -> str | None:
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

    def __init__(self, downloader: Downloader, budget: Budget, folder: Path) -> None:
        super().__init__(downloader, budget, folder)
        (folder / "tmp").mkdir()

    def shell(self, script: str) -> str | None:
        raise Abort("shellScript is not allowed here")

    def _path(self, file: str) -> Path:
        # Going by the text is enough: without a shell, nothing can put a link in the folder.
        return self._folder / os.path.normpath(f"/{file}").lstrip("/")


class DryRunMachine(TrustedMachine):
    """Downloads and reads, but runs nothing and writes nothing."""

    def __init__(self, downloader: Downloader, budget: Budget, folder: Path, skipped: Callable[[str], None]) -> None:
        super().__init__(downloader, budget, folder)
        self._skipped = skipped

    def shell(self, script: str) -> str | None:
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
