"""Feature and FeatureSet: what is installed in a cluster, and whether it works."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from crds.definition import AGE, MESSAGE, Column, Definition
from crds.model import FreeForm, Matches, Model
from crds.status import Condition, ReadyStatus, StatusPart
from kube.resources import Resource
from kube.selectors import to_query

# Published Features have a handful of each. A check can cost a watch, so there are fewer of those.
MAX_CHECKS = 100
MAX_NAMES = 256

Name = Annotated[str, Field(max_length=253)]


def _labels(selector: dict[str, str]) -> dict[str, str]:
    to_query(selector)
    return selector


class Icon(Model):
    src: str = Field(description="The image's URL, which may be a data: URL.")
    size: str = Field("", description="Its size in pixels, such as 32x32.")
    type: str = Field("", description="Its media type.")


class SourceRef(Model):
    """Where a chart comes from."""

    api_group: str = Field("", description="The source's API group.")
    kind: str = Field("", description="The source's kind, such as HelmRepository.")
    name: str = Field(description="The source's name.")
    namespace: str = Field("", description="The source's namespace.")


class FeatureChart(Model):
    """The chart with which other tools install the Feature."""

    name: str = Field(description="The chart's name.")
    namespace: str = Field("", description="The namespace to install it in.")
    create_namespace: bool = Field(False, description="Whether to create that namespace.")
    version: str = Field("", description="The chart's version.")
    source_ref: SourceRef
    values_files: list[str] = Field([], description="Files of the chart to take values from.")


class ValuesReference(Model):
    kind: Literal["Secret", "ConfigMap"] = Field(description="The kind of object that holds the values.")
    name: Name = Field(min_length=1, description="Its name.")
    values_key: Annotated[
        str, Field(max_length=253), Matches(r"[-._a-zA-Z0-9]*", "must be letters, digits, '-', '.' and '_'")
    ] = Field("", description="The key to read.")
    target_path: Annotated[
        str,
        Field(max_length=250),
        Matches(r"([-_./\\a-zA-Z0-9]|\[[0-9]{1,5}\])*", "must be a path into the values, such as servers[0].port"),
    ] = Field("", description="Where in the values to put it.")
    optional: bool = Field(False, description="Whether the object may be missing.")


class Requirements(Model):
    """What a Feature with a release needs before it is ready."""

    features: list[Name] = Field([], max_length=MAX_NAMES, description="Features that must be enabled.")


class ApiCheck(Model):
    group: Name = Field(description="The API group; empty for the core group.")
    version: Name = Field(description="The API version, such as v1.")
    kind: Name = Field(description="The kind, such as Deployment.")

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version


class WorkloadCheck(ApiCheck):
    selector: Annotated[dict[str, str], Field(max_length=64), AfterValidator(_labels)] = Field(
        description="Labels that an object must all have. Empty selects every object of the kind."
    )
    optional: Name = Field("", description="Names a group of alternatives, of which one is enough.")


class ReadinessChecks(Model):
    """How to tell that the Feature is installed and working."""

    resources: list[ApiCheck] = Field([], max_length=MAX_CHECKS, description="APIs that must be served.")
    workloads: list[WorkloadCheck] = Field(
        [], max_length=MAX_CHECKS, description="Objects that must exist and be ready, in any namespace."
    )


class Described(Model):
    title: str = Field(description="The name to show to people.")
    description: str = Field(description="What it is for.")
    icons: list[Icon] = Field([], description="Images to show with it.")
    recommended: bool = Field(False, description="Whether user interfaces should suggest it.")


class FeatureSpec(Described):
    """What to look for. Nothing is ever installed or removed."""

    feature_set: Name = Field(description="The FeatureSet that it belongs to.")
    feature_block: str = Field("", description="A heading under which user interfaces show it.")
    feature_exclusion_group: Name = Field("", description="Members of a set that share this name are rivals.")
    disabled: bool | None = Field(
        None, description="Tells user interfaces not to offer it. The controller sets it while only a rival is enabled."
    )
    requirements: Requirements = Requirements(features=[])
    readiness_checks: ReadinessChecks = ReadinessChecks(resources=[], workloads=[])
    chart: FeatureChart | None = None
    values: FreeForm = Field(None, description="Values for the chart, kept for other tools.")
    values_from: list[ValuesReference] = Field(
        [],
        max_length=MAX_NAMES,
        description="More values for the chart, kept for other tools and never read.",
        # Published Features say null here. Server-side apply, Helm 4's default, would refuse that.
        json_schema_extra={"nullable": True},
    )


class Observed(ReadyStatus):
    note: str = Field(default="", description="Why it is not ready, in a fixed wording.")


class FeatureStatus(Observed):
    """What the controller last observed."""

    enabled: bool | None = Field(default=None, description="Whether it has a release, or its checks find it.")
    managed: bool | None = Field(
        default=None, description="Whether it has a HelmRelease or an ArmadaChart. Absent unless it is enabled."
    )
    ready: bool | None = Field(default=None, description="Whether it works. Absent unless it is enabled.")
    conditions: list[Condition] = Field(default=[], description="Ready and ReferencesResolved.")


class SetChart(Model):
    """The chart with which other tools edit the set."""

    name: str = Field(description="The chart's name.")
    version: str = Field(description="The chart's version.")
    source_ref: SourceRef


class FeatureSetSpec(Described):
    """A group of Features. They join it through their own spec.featureSet."""

    disabled: bool = Field(False, description="Tells user interfaces not to offer it.")
    required_features: list[Name] = Field(
        [], max_length=MAX_NAMES, description="Features that the RequirementsMet condition expects to be ready."
    )
    chart: SetChart


class MemberStatus(StatusPart):
    name: str = Field(description="The Feature's name.")
    enabled: bool | None = Field(default=None, description="Its status.enabled.")
    managed: bool | None = Field(default=None, description="Its status.managed.")
    ready: bool | None = Field(default=None, description="Its status.ready.")


class DependentSet(StatusPart):
    name: str = Field(default="", description="The other set's name.")
    features: list[str] = Field(
        default=[], description="Its enabled, managed Features that require a member of this set."
    )


class Dependents(StatusPart):
    """Who would be affected if this set were removed."""

    feature_sets: list[DependentSet] = Field(default=[], description="The sets that rely on this one, by name.")


class FeatureSetStatus(Observed):
    """The sum of its members."""

    enabled: bool | None = Field(default=None, description="Whether any member is enabled.")
    ready: bool | None = Field(
        default=None, description="Whether every enabled member is ready. Absent if none is enabled."
    )
    features: list[MemberStatus] = Field(default=[], description="Every member, by name.")
    dependents: Dependents | None = None
    conditions: list[Condition] = Field(default=[], description="Ready and RequirementsMet.")


_ENABLED = Column("Enabled", ".status.enabled", "boolean")
_READY = Column("Ready", ".status.ready", "boolean")
_WIDE = (
    Column.of_condition("Reason", "Ready", "reason", priority=1),
    MESSAGE,
)

FEATURE = Definition(
    resource=Resource("ui.k8s.appscode.com", "v1alpha1", "Feature", "features", namespaced=False),
    description="Reports whether a piece of software is installed in the cluster, and whether it is ready.",
    spec=FeatureSpec,
    status=FeatureStatus,
    spec_required=False,
    columns=(_ENABLED, Column("Managed", ".status.managed", "boolean"), _READY, AGE, *_WIDE),
)

FEATURE_SET = Definition(
    resource=Resource("ui.k8s.appscode.com", "v1alpha1", "FeatureSet", "featuresets", namespaced=False),
    description="Sums up the Features that name it.",
    spec=FeatureSetSpec,
    status=FeatureSetStatus,
    spec_required=False,
    columns=(Column("Required", ".spec.recommended", "boolean"), _ENABLED, _READY, AGE, *_WIDE),
)
