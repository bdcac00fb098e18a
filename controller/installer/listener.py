"""Listening to a run: its log goes into ours, and the rest is kept for status."""

import structlog

from controller.installer.klang.host import ObjectOutcome
from controller.installer.status import RunLog

log = structlog.get_logger()


class RunListener:
    """Is told on the task's thread. The passes meanwhile read only `progress`."""

    def __init__(self) -> None:
        self.run = RunLog()
        self.progress = ""
        """Empty until the script's first statement."""

    def begin(self) -> None:
        self.run = RunLog()
        self.progress = self.run.progress()

    def logged(self, line: int, text: str) -> None:
        log.info("script logged", line=line, text=text)

    def warned(self, line: int, text: str, in_status: bool) -> None:
        log.warning("script warned", line=line, text=text)
        if in_status:
            self.run.warn(f"line {line}: {text}")

    def stepped(self, name: str) -> None:
        self.run.step = name
        self.progress = self.run.progress()

    def acted(self, action: ObjectOutcome) -> None:
        self.run.add(action)
        self.progress = self.run.progress()
        (log.info if action.succeeded else log.warning)("script acted", operation=action.operation, text=str(action))
