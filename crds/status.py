"""The base of every status: a draft that a reconciler edits, and what an outcome does to it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from copy import deepcopy
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, ValidationError

from crds.model import Model, Timestamp
from crds.outcome import Outcome
from kube.objects import Obj, timestamp, utcnow
from kube.text import shorten

# The schema allows 32768. Nobody reads that much, and the whole object must fit etcd.
MAX_CONDITION_MESSAGE = 4096


class State(NamedTuple):
    """A status in a few words, for `kubegraft status`."""

    name: str
    reason: str
    message: str
    healthy: bool | None = None
    """None while that is open."""


NOT_OBSERVED = State(
    "Pending", "NotObserved", "the controller has not reported on this version; if that lasts, run doctor"
)


def _closed(schema: Obj) -> None:
    del schema["additionalProperties"]


class StatusPart(Model):
    """Fields that another operator's CRD has beyond ours are carried along, but are no part of our schema."""

    model_config = ConfigDict(frozen=False, extra="allow", validate_by_name=True, json_schema_extra=_closed)

    def as_stored(self) -> Obj:
        """A field that has its default is left out."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


class LooseCondition(StatusPart):
    type: str = Field(description="Which aspect this is.")
    status: str = Field(description="True, False or Unknown.")
    reason: str = Field(default="", description="A stable code for the cause.")
    message: str = Field(default="", description="The cause and its cure, for people.")
    last_transition_time: Timestamp | None = Field(default=None, description="When the status last changed.")
    observed_generation: int | None = Field(default=None, description="The generation this was judged from.")


class Condition(LooseCondition):
    """One aspect of the resource's state."""

    status: Literal["True", "False", "Unknown"] = Field(description="Whether it holds.")
    reason: str = Field(description="A stable code for the cause.")
    message: str = Field(max_length=32768, description="The cause and its cure, for people.")
    last_transition_time: Timestamp = Field(description="When the status last changed.")


class Status(StatusPart, ABC):
    blank: ClassVar[Obj] = {}
    """What stands in for required fields before anything has been written."""

    @classmethod
    def read(cls, stored: object, only: Collection[str] = ()) -> Self:
        """Never fails. Others may have written a status, so whatever does not fit the model is left out."""
        data = stored if isinstance(stored, dict) else {}
        data = {name: value for name, value in data.items() if value is not None and (not only or name in only)}
        while True:
            try:
                return cls.model_validate(cls.blank | data)
            except ValidationError as error:
                failure = error.errors()[0]
                data = _without(data, failure["loc"][:-1] if failure["type"] == "missing" else failure["loc"])

    @abstractmethod
    def report(self, outcome: Outcome, generation: int, *, deleting: bool) -> None:
        """Take in how a pass has ended."""

    @abstractmethod
    def is_news(self, outcome: Outcome, before: Self) -> bool:
        """Whether an outcome that has been reported deserves an Event."""

    @abstractmethod
    def state(self, generation: int | None) -> State: ...


class ReadyStatus(Status):
    """A status with conditions, of which Ready gives the outcome of the latest pass."""

    condition_type: ClassVar[type[LooseCondition]] = Condition

    observed_generation: int | None = Field(default=None, description="The generation this status describes.")
    conditions: Sequence[LooseCondition] = []

    @property
    def ready_condition(self) -> LooseCondition | None:
        return self.condition("Ready")

    def condition(self, kind: str) -> LooseCondition | None:
        return next((each for each in self.conditions if each.type == kind), None)

    def set_condition(self, kind: str, status: str, code: str, message: str, generation: int) -> bool:
        """Returns whether the status or the reason is new. The transition time moves only with the status."""
        old = self.condition(kind)
        since = old.last_transition_time if old and old.status == status else None
        new = self.condition_type(
            type=kind,
            status=status,
            reason=code,
            message=shorten(message, MAX_CONDITION_MESSAGE),
            last_transition_time=since or timestamp(utcnow()),
            observed_generation=generation,
        )
        self.conditions = [new if each is old else each for each in self.conditions] if old else [*self.conditions, new]
        return old is None or (old.status, old.reason) != (status, code)

    def remove_condition(self, kind: str) -> None:
        self.conditions = [each for each in self.conditions if each.type != kind]

    def report(self, outcome: Outcome, generation: int, *, deleting: bool) -> None:
        self.observed_generation = generation
        self.set_condition("Ready", outcome.status, outcome.code, outcome.message, generation)

    def is_news(self, outcome: Outcome, before: Self) -> bool:
        old = before.ready_condition
        return old is None or (old.status, old.reason) != (outcome.status, outcome.code)

    def state(self, generation: int | None) -> State:
        ready = self.ready_condition
        if ready is None or ready.observed_generation not in (None, generation):
            return NOT_OBSERVED
        name, healthy = {"True": ("Ready", True), "False": ("NotReady", False)}.get(ready.status, ("Progressing", None))
        return State(name, ready.reason, ready.message, healthy)


def _without(data: Obj, path: Sequence[str | int]) -> Obj:
    parent: Any = (data := deepcopy(data))
    for step in path[:-1]:
        parent = parent[step]
    del parent[path[-1]]
    return data
