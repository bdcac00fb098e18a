"""What a run says: masked, cut to length, and with the script's line."""

from dataclasses import dataclass, replace

from controller.installer.klang import limits
from controller.installer.klang.host import Listener, ObjectOutcome
from controller.installer.klang.masking import Masker
from kube.objects import Key

MESSAGE_LENGTH = 512
NAME_LENGTH = 253


@dataclass(frozen=True)
class RunFailure:
    """Why a run failed."""

    line: int
    cause: str
    exit_code: float = 1
    reason: str = "RunFailed"

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}"


class Reporter:
    def __init__(self, listener: Listener, masker: Masker) -> None:
        self.line = 0
        self.failure: RunFailure | None = None
        """The first thing that failed the run."""
        self._listener, self._masker = listener, masker
        self._lines_said = 0
        self._in_status: set[tuple[int, str]] = set()

    def message(self, text: str) -> str:
        return self._masker.masked(text, MESSAGE_LENGTH)

    def log(self, text: str) -> None:
        if self._has_room():
            self._listener.logged(self.line, self._masker.masked(text, limits.LOG_LINE_LENGTH))

    def warn(self, text: str) -> None:
        if self._has_room():
            self._listener.warned(self.line, self._masker.masked(text, limits.LOG_LINE_LENGTH), False)

    def warn_in_status(self, text: str) -> None:
        """For a statement that has not done what it says. A loop does not repeat it, nor a full log drop it."""
        warning = self.line, self.message(text)
        if warning not in self._in_status and len(self._in_status) < limits.STATUS_WARNINGS:
            self._in_status.add(warning)
            self._listener.warned(*warning, True)

    def step(self, name: str) -> None:
        self._listener.stepped(self._masker.masked(name, NAME_LENGTH))

    def acted(self, action: ObjectOutcome) -> None:
        # Any of these may come from a manifest that the API server has refused.
        resource, cut = action.resource, slice(NAME_LENGTH)
        action = action._replace(
            resource=replace(
                resource, group=resource.group[cut], version=resource.version[cut], kind=resource.kind[cut]
            ),
            key=Key(action.key.namespace[cut], action.key.name[cut]),
            message=self.message(action.message),
        )
        self._listener.acted(action)

    def fail(self, cause: str, exit_code: float = 1, reason: str = "RunFailed") -> None:
        self.failure = self.failure or RunFailure(self.line, self.message(cause), exit_code, reason)

    def _has_room(self) -> bool:
        self._lines_said += 1
        if self._lines_said == limits.LOG_LINES + 1:
            self._listener.warned(self.line, f"the rest of the log is dropped, after {limits.LOG_LINES} lines", False)
        return self._lines_said <= limits.LOG_LINES
