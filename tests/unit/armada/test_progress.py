import threading

import pytest

from controller.armada.background import Background
from controller.armada.progress import Action, Progress, RunningAction
from controller.runtime.memory import MemoryBudget
from controller.runtime.tasks import Pool, Task
from controller.runtime.term import Term


@pytest.mark.parametrize(
    ("action", "queued", "cancelled"),
    [(Action.DEPLOY, True, True), (Action.DEPLOY, False, False), (Action.UNINSTALL, True, False)],
)
def test_suspending_calls_off_what_has_not_begun(action, queued, cancelled):
    task = Task(threading.Event(), MemoryBudget(0), lambda: None)
    task.queued = queued
    Progress(Background(Pool(Term(), MemoryBudget(0)), lambda: None), running=RunningAction(action, "", task)).suspend()
    assert task.cancelled() == cancelled
