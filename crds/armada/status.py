"""What the controller says about an ArmadaChart.

Upstream's CRD prunes every field but upstream's own. So whatever decides a later step is kept in
one of those, or in a condition.
"""

from pydantic import Field

from crds.outcome import Outcome, Ready, Retrying
from crds.status import Condition, LooseCondition, ReadyStatus, State, StatusPart

MAX_TRIES = 3
MAX_OUTSIDE_OBJECTS = 1000


class OutsideObject(StatusPart):
    api_version: str = Field(description="Its group and version.")
    kind: str = Field(description="Its kind.")
    namespace: str = Field(default="", description="Its namespace, if it has one.")
    name: str = Field(description="Its name.")


class ChartStatus(ReadyStatus):
    """What the controller last observed."""

    conditions: list[Condition] = Field(
        default=[],
        description="Ready; while they hold, Drifted, SourceUnavailable, Stalled and WaitForbidden; and Requested.",
    )
    helm_status: str = Field(default="", description="The status of the newest revision, or Unknown.")
    wait_completed: bool = Field(default=False, description="Whether every wait entry has passed for this revision.")
    tested: bool = Field(default=False, description="Whether the tests have passed, or are off.")
    failures: int = Field(default=0, description="Failures since the last success or change of data.")
    last_attempted_chart_source: str = Field(
        default="", description="Where the deployed chart is from, less credentials."
    )
    chart_version: str = Field(default="", description="The deployed version of the chart that source.chart names.")
    install_failures: int = Field(default=0, description=f"Installs that count towards the limit of {MAX_TRIES} tries.")
    upgrade_failures: int = Field(default=0, description="The same for upgrades, rollbacks and uninstalls.")
    last_attempted_values_checksum: str = Field(default="", description="Of the chart and values of those tries.")
    outside_objects: list[OutsideObject] = Field(
        default=[],
        description="The release's objects outside this namespace, so that they can be removed when that is deleted.",
    )

    @property
    def request(self) -> str:
        """The latest request to reconcile that has been taken up."""
        requested = self.condition("Requested")
        return requested.message if requested else ""

    def has_taken(self, request: str) -> bool:
        return self.request == request

    def take(self, request: str, generation: int) -> None:
        self.set_condition("Requested", "True", "Taken", request, generation)
        self.set_condition("Ready", "Unknown", "Progressing", "reconciling on request", generation)
        self.wait_completed = False
        self.reset_tries()

    def count_try(self, code: str, message: str, checksum: str, *, install: bool) -> None:
        """After the last try the Stalled condition holds its failure, and nothing is tried until `reset_tries`."""
        self.last_attempted_values_checksum = checksum
        if install:
            self.install_failures += 1
        else:
            self.upgrade_failures += 1
        if self.install_failures + self.upgrade_failures >= MAX_TRIES:
            self.set_condition("Stalled", "True", code, message, self.observed_generation or 0)

    def reset_tries(self) -> None:
        self.install_failures = self.upgrade_failures = 0
        self.last_attempted_values_checksum = ""
        self.remove_condition("Stalled")

    def ready_for(self, generation: int) -> LooseCondition | None:
        return self.ready_condition if self.observed_generation == generation else None

    def begin_generation(self, generation: int) -> None:
        """The armada CLI takes a new observedGeneration beside an old Ready=True for success, so both move at once."""
        if self.observed_generation != generation:
            self.observed_generation, self.helm_status, self.failures = generation, "Unknown", 0
            self.set_condition("Ready", "Unknown", "Progressing", "reconciling a new generation", generation)
            self.remove_condition("SourceUnavailable")
            self.reset_tries()
            self.begin_revision()

    def begin_revision(self) -> None:
        self.wait_completed = self.tested = False
        self.remove_condition("Drifted")
        self.remove_condition("WaitForbidden")

    def report(self, outcome: Outcome, generation: int, *, deleting: bool) -> None:
        """A Retrying outcome is a fresh failure. Any other counts as one only when it is news."""
        self.begin_generation(generation)
        news = self.set_condition("Ready", outcome.status, outcome.code, outcome.message, generation)
        if isinstance(outcome, Ready):
            self.failures = 0
        elif outcome.status == "False" and (news or isinstance(outcome, Retrying)):
            self.tested = False
            self.failures += 1

    def state(self, generation: int | None) -> State:
        """A release that is Ready shows what is amiss, if anything is."""
        state = super().state(generation)
        remark = self.condition("SourceUnavailable") or self.condition("Drifted")
        return state._replace(reason=remark.type, message=remark.message) if remark and state.healthy else state
