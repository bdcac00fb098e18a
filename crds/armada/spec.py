"""What an ArmadaChart asks for. Upstream's fields are as loose as upstream has them, and `rules` judges them."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from crds.core import DnsLabel, ObjectName
from crds.model import FreeForm, Matches, Model
from crds.urls import OciReference
from crds.versions import MAX_VERSION
from kube.resources import CRON_JOBS, DEPLOYMENTS, JOBS, PODS

DEFAULT_TIMEOUT = 900
MAX_RELEASE_NAME = 53
MAX_SECONDS = 30 * 86400
WAIT_TYPES = ("pod", "job", "deployment", "daemonset", "statefulset", "armadachart", "installation", "tigerastatus")
DELETABLE = {"job": JOBS, "pod": PODS, "cronjob": CRON_JOBS, "deployment": DEPLOYMENTS}


class _SnakeCase(Model):
    model_config = ConfigDict(alias_generator=None)


class Source(_SnakeCase):
    location: str = Field(
        default="",
        description="A packaged chart: an http(s) URL, or oci://host/repository:version. "
        "With chart, a repository: an http(s) URL, or oci://host/path.",
    )
    chart: Annotated[
        str, Field(max_length=253), Matches(r"(\w[-.\w]*)?", "must be a chart's name, without its repository")
    ] = Field(default="", description="The name of a chart in the repository at location.")
    version: str = Field(
        default="",
        max_length=MAX_VERSION,
        description="Its version, or a range such as 1.2.x, of which the highest is used. Default: *.",
    )
    type: str = Field(default="", description="Accepted and ignored.")
    subpath: str = Field(default="", description="Accepted and ignored.")
    sha256: Annotated[
        str, Field(max_length=64), Matches("([0-9a-fA-F]{64})?", "must be 64 hex digits, as sha256sum prints them")
    ] = Field(default="", description="Refuse any archive but the one with this SHA-256.")
    secret_name: ObjectName | None = Field(
        default=None,
        description="A Secret of this namespace with a login (username and password, token, or .dockerconfigjson), "
        "a private CA (ca.crt), or a client certificate (tls.crt and tls.key).",
    )
    plain_http: bool = Field(default=False, description="Reach an oci:// registry without TLS.")

    @property
    def is_pinned(self) -> bool:
        """Whether it can only ever give one chart."""
        reference = OciReference.parse(self.location)
        return bool(self.sha256 or (reference and reference.version.startswith("sha256:")))

    @property
    def form_problem(self) -> str:
        """What is wrong with a location that is empty or starts with oci://. An http(s) one has a URL's rules."""
        if not self.location:
            return f"give the URL of a {'repository' if self.chart else 'packaged chart'}"
        if not self.location.startswith("oci://"):
            return ""
        if self.chart and not OciReference.parse(self.in_registry("0")):
            return "with data.source.chart, write it as oci://host/path in lower case, without the chart or a version"
        if not self.chart and not OciReference.parse(self.location):
            return "write it as oci://host/repository:version or oci://host/repository@sha256:digest"
        return ""

    def in_registry(self, tag: str) -> str:
        """The location of one version, where this names a chart in an OCI repository."""
        return f"{self.location.rstrip('/')}/{self.chart}:{tag}"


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
        description="pod, job, deployment, daemonset, statefulset, armadachart, installation or tigerastatus; "
        "or any kind with its group, such as certificate.cert-manager.io.",
    )
    labels: dict[str, str] = Field(default={}, description="Labels that the objects carry. None selects them all.")
    min_ready: str = Field(default="", description='Replicas needed of each workload: "2" or "50%". Default: "100%".')
    namespace: str | None = Field(default=None, description='Where to look; "" is everywhere. Default: data.namespace.')
    delay: int = Field(default=0, description="Seconds to pause before this entry.")
    condition: str = Field(
        default="",
        description="For a kind with its group, the condition to wait for. Default: Ready. Otherwise ignored.",
    )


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


class IgnoredFields(_SnakeCase):
    kind: str = Field(default="", max_length=63, description="Only in objects of this kind. Default: in all.")
    name: str = Field(default="", max_length=253, description="Only in objects of this name. Default: in all.")
    paths: list[Annotated[str, Field(min_length=1, max_length=512)]] = Field(
        default=[],
        max_length=32,
        description="Fields as the Drifted condition spells them, such as spec.replicas. Default: the whole object.",
    )


class Drift(_SnakeCase):
    repair: bool = Field(default=False, description="Put back what was changed or deleted, except for Jobs and Pods.")
    ignore: list[IgnoredFields] = Field(
        default=[], max_length=64, description="What others may change, such as the replicas that an autoscaler sets."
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
    skip_crds: bool = Field(default=False, description="Do not install the chart's crds/.")
    drift: Drift = Drift()
    depends_on: list[Dependency] = Field(
        default=[],
        max_length=64,
        description="ArmadaCharts that must be Ready before this one is installed or upgraded.",
    )
    suspend: bool = Field(default=False, description="Leave the release alone, even if this resource is deleted.")
    service_account_name: ObjectName | None = Field(
        default=None, description="The ServiceAccount of this namespace to act as. Default: the operator's setting."
    )
