"""ArmadaChart: upstream's fields, and a few optional ones of our own.

Upstream's fields are as loose as upstream has them, so whatever applied there applies here. The
rules in `problems` judge them, for the controller and for `validate`.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from crds.core import DnsLabel, ObjectName, is_namespace_name
from crds.definition import AGE, Column, Definition
from crds.model import FieldError, FreeForm, Matches, Model
from crds.outcome import Outcome, Ready, Retrying
from crds.status import Condition, LooseCondition, ReadyStatus
from crds.urls import OciReference, url_refusal
from kube.resources import CRON_JOBS, DEPLOYMENTS, JOBS, PODS, Resource
from kube.selectors import to_query

DEFAULT_TIMEOUT = 900
MAX_RELEASE_NAME = 53
MAX_SECONDS = 30 * 86400
WAIT_TYPES = ("pod", "job", "deployment", "daemonset", "statefulset", "armadachart", "installation", "tigerastatus")
DELETABLE = {"job": JOBS, "pod": PODS, "cronjob": CRON_JOBS, "deployment": DEPLOYMENTS}


class _SnakeCase(Model):
    model_config = ConfigDict(alias_generator=None)


class Source(_SnakeCase):
    location: str = Field(default="", description="A packaged chart: an http(s) URL, or oci://host/repository:version.")
    type: str = Field(default="", description="Accepted and ignored.")
    subpath: str = Field(default="", description="Accepted and ignored.")
    sha256: Annotated[
        str, Field(max_length=64), Matches("([0-9a-fA-F]{64})?", "must be 64 hex digits, as sha256sum prints them")
    ] = Field(default="", description="Refuse any archive but the one with this SHA-256.")
    secret_name: ObjectName | None = Field(
        default=None, description="A Secret of this namespace with username and password, token, or .dockerconfigjson."
    )
    plain_http: bool = Field(default=False, description="Reach an oci:// registry without TLS.")

    @property
    def form_problem(self) -> str:
        """What is wrong with a location that is empty or starts with oci://. An http(s) one has a URL's rules."""
        if not self.location:
            return "give the URL of a packaged chart"
        if self.location.startswith("oci://") and not OciReference.parse(self.location):
            return "write it as oci://host/repository:version or oci://host/repository@sha256:digest"
        return ""


class ValuesReference(_SnakeCase):
    kind: Literal["ConfigMap", "Secret"] = Field(description="What holds the values.")
    name: ObjectName = Field(description="Its name, in this namespace.")
    key: str = Field(default="values.yaml", max_length=253, description="The key with the YAML. Default: values.yaml.")
    optional: bool = Field(default=False, description="Go on without it if the object or the key is missing.")


class Dependency(_SnakeCase):
    name: ObjectName = Field(description="The name of another ArmadaChart.")
    namespace: DnsLabel | None = Field(default=None, description="Its namespace. Default: this one.")


class WaitEntry(_SnakeCase):
    type: str = Field(
        default="",
        description="pod, job, deployment, daemonset, statefulset, armadachart, installation or tigerastatus.",
    )
    labels: dict[str, str] = Field(default={}, description="Labels that the objects carry. None selects them all.")
    min_ready: str = Field(default="", description='Replicas needed of each workload: "2" or "50%". Default: "100%".')
    namespace: str | None = Field(default=None, description='Where to look; "" is everywhere. Default: data.namespace.')
    delay: int = Field(default=0, description="Seconds to pause before this entry.")
    condition: str = Field(default="", description="Accepted and ignored.")


class NativeWait(_SnakeCase):
    enabled: bool = Field(default=False, description="Use Helm's own wait too. Needs wait.timeout.")


class Wait(_SnakeCase):
    timeout: int = Field(default=0, description=f"Seconds for each entry, hook and test. Default: {DEFAULT_TIMEOUT}.")
    labels: dict[str, str] = Field(default={}, description="Added to every entry; these win over the entry's own.")
    native: NativeWait = NativeWait()
    resources: list[WaitEntry] | None = Field(
        default=None,
        description="What to wait for, in order. Default: jobs, then pods. An empty list waits for nothing.",
    )

    @property
    def seconds(self) -> int:
        return self.timeout or DEFAULT_TIMEOUT

    @property
    def by_helm(self) -> bool:
        return self.native.enabled and self.timeout > 0


class Tests(_SnakeCase):
    enabled: bool = Field(default=False, description="Run the chart's tests for each new revision.")


class Deletion(_SnakeCase):
    type: str = Field(default="", description="job, pod, cronjob or deployment. Default: job.")
    labels: dict[str, str] = Field(default={}, description="Labels that the objects carry. At least one is needed.")


class PreUpgrade(_SnakeCase):
    delete: list[Deletion] = Field(default=[], description="Objects to delete before an upgrade, in order.")
    update_crd: bool = Field(default=False, description="Apply the chart's crds/ before an upgrade.")
    cleanup: bool = Field(default=False, description="Uninstall and install instead of upgrading.")


class Upgrade(_SnakeCase):
    pre: PreUpgrade = PreUpgrade()
    rollback_on_failure: bool = Field(
        default=False,
        description="Roll a failed upgrade back, and try no more until the chart, the values or data change.",
    )


class ChartData(_SnakeCase):
    """The Helm release that should exist. It has the name and namespace of this resource."""

    chart_name: str = Field(default="", description="Has no effect on the release.")
    release: str = Field(default="", description="Has no effect; the armada CLI makes this resource's name from it.")
    namespace: str = Field(default="", description="Where waits and pre-upgrade deletes look. Default: this namespace.")
    source: Source = Source()
    values: FreeForm = Field(default=None, description="Helm values. A null removes one of the chart's defaults.")
    values_from: list[ValuesReference] = Field(
        default=[], max_length=32, description="More values. Later entries win, and data.values wins over them all."
    )
    wait: Wait = Wait()
    test: Tests = Tests()
    upgrade: Upgrade = Upgrade()
    depends_on: list[Dependency] = Field(
        default=[],
        max_length=64,
        description="ArmadaCharts that must be Ready before this one is installed or upgraded.",
    )
    suspend: bool = Field(default=False, description="Leave the release alone, even if this resource is deleted.")
    service_account_name: ObjectName | None = Field(
        default=None, description="The ServiceAccount of this namespace to act as. Default: the operator's setting."
    )


class ChartStatus(ReadyStatus):
    """What the controller last observed."""

    # Upstream's fields and no others, since its CRD would prune them. Anything further is a condition.
    conditions: list[Condition] = Field(
        default=[], description="Ready; while they hold, Drifted, SourceUnavailable and WaitForbidden."
    )
    helm_status: str = Field(default="", description="The status of the newest revision, or Unknown.")
    wait_completed: bool = Field(default=False, description="Whether every wait entry has passed for this revision.")
    tested: bool = Field(default=False, description="Whether the tests have passed, or are off.")
    failures: int = Field(default=0, description="Failures since the last success or change of data.")
    last_attempted_chart_source: str = Field(
        default="", description="Where the deployed chart is from, less credentials."
    )
    last_attempted_values_checksum: str = Field(default="", description="Accepted for compatibility; never written.")
    install_failures: int = Field(default=0, description="Accepted for compatibility; never written.")
    upgrade_failures: int = Field(default=0, description="Accepted for compatibility; never written.")

    def ready_for(self, generation: int) -> LooseCondition | None:
        return self.ready_condition if self.observed_generation == generation else None

    def begin_generation(self, generation: int) -> None:
        """The armada CLI takes a new observedGeneration beside an old Ready=True for success, so both move at once."""
        if self.observed_generation != generation:
            self.observed_generation, self.helm_status, self.failures = generation, "Unknown", 0
            self.set_condition("Ready", "Unknown", "Progressing", "reconciling a new generation", generation)
            self.remove_condition("SourceUnavailable")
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
        elif outcome.status == "False":
            self.tested = False
            if news or isinstance(outcome, Retrying):
                self.failures += 1


def problems(name: str, data: ChartData) -> Iterator[FieldError]:
    if len(name) > MAX_RELEASE_NAME:
        yield FieldError("metadata.name", f"it names the release, for which Helm allows {MAX_RELEASE_NAME} characters")
    if not isinstance(data.values, dict | None):
        yield FieldError("data.values", "must be a map")
    yield from _check_namespace("data.namespace", data.namespace)
    yield from _check_seconds("data.wait.timeout", data.wait.timeout)
    yield from _check_labels("data.wait.labels", data.wait.labels)
    for index, entry in enumerate(data.wait.resources or ()):
        field = f"data.wait.resources[{index}]"
        if entry.type not in WAIT_TYPES:
            yield FieldError(f"{field}.type", f"must be one of {', '.join(WAIT_TYPES)}")
        if not re.fullmatch(r"([0-9]{1,9}|(100|[0-9]{1,2})%)?", entry.min_ready):
            yield FieldError(f"{field}.min_ready", 'must be a count such as "2", or a percentage from "0%" to "100%"')
        yield from _check_labels(f"{field}.labels", entry.labels)
        yield from _check_namespace(f"{field}.namespace", entry.namespace or "")
        yield from _check_seconds(f"{field}.delay", entry.delay)
    for index, deletion in enumerate(data.upgrade.pre.delete):
        field = f"data.upgrade.pre.delete[{index}]"
        if (deletion.type or "job") not in DELETABLE:
            yield FieldError(f"{field}.type", f"must be one of {', '.join(DELETABLE)}")
        if not deletion.labels:
            yield FieldError(
                f"{field}.labels", f"give at least one, or every {deletion.type or 'job'} in the namespace would go"
            )
        yield from _check_labels(f"{field}.labels", deletion.labels)


def source_problems(data: ChartData) -> Iterator[FieldError]:
    location = data.source.location
    is_http = location and not location.startswith("oci://")
    if problem := (url_refusal(location, ()) if is_http else data.source.form_problem):
        yield FieldError("data.source.location", problem)


def _check_labels(field: str, labels: Mapping[str, str]) -> Iterator[FieldError]:
    try:
        to_query(labels)
    except ValueError as error:
        yield FieldError(field, str(error))


def _check_namespace(field: str, name: str) -> Iterator[FieldError]:
    if name and not is_namespace_name(name):
        yield FieldError(field, "must be a namespace's name: up to 63 lower-case letters, digits and '-'")


def _check_seconds(field: str, seconds: int) -> Iterator[FieldError]:
    if not 0 <= seconds <= MAX_SECONDS:
        yield FieldError(field, f"must be between 0 and {MAX_SECONDS} seconds")


CHART = Definition(
    resource=Resource("armada.airshipit.org", "v1", "ArmadaChart", "armadacharts"),
    description="A Helm release, installed with the rights of a ServiceAccount of its namespace.",
    spec=ChartData,
    status=ChartStatus,
    spec_field="data",
    spec_required=False,
    problems=problems,
    source_problems=source_problems,
    columns=(
        AGE,
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Helm Status", ".status.helmStatus"),
        Column("Wait Done", ".status.waitCompleted", "boolean"),
        Column("Tested", ".status.tested", "boolean"),
        Column("Message", '.status.conditions[?(@.type=="Ready")].message', priority=10),
    ),
)
