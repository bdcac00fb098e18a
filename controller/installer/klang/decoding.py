"""Text from downloads, files and the shell.

What is not text still gives a value, since a script may download an archive for its shell and test
that. But the mark that stands for its bad bytes must never reach the cluster.
"""

from collections import deque

from controller.installer.klang.memory import RunMemory, decoded_size
from controller.installer.klang.values import CallFailed
from kube import manifests

_REPLACEMENT = "\ufffd"


class Garbled(CallFailed):
    """Text that has lost bytes was about to be used. This fails the run."""


class Decoder:
    def __init__(self, memory: RunMemory) -> None:
        self._memory = memory
        self._garbled: deque[str] = deque(maxlen=3)

    def file(self, content: bytes, name: str) -> str:
        self._memory.borrow(decoded_size(content))
        try:
            return manifests.decode(content)
        except manifests.ManifestError as error:
            return self._with_replacements(content, f"{name} (line {error.line})")

    def output(self, content: bytes, line: int) -> str:
        self._memory.borrow(decoded_size(content))
        try:
            return content.decode()
        except UnicodeDecodeError:
            return self._with_replacements(content, f"the output of the shellScript in line {line}")

    def intact(self, text: str) -> str:
        if self._garbled and _REPLACEMENT in text:
            raise Garbled(f"{' or '.join(reversed(self._garbled))} is not UTF-8 text; convert it to UTF-8")
        return text

    def _with_replacements(self, content: bytes, origin: str) -> str:
        if origin not in self._garbled:
            self._garbled.append(origin)
        return content.decode(errors="replace")
