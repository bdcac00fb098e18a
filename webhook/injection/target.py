"""What can be injected: an object that holds a pod spec with its metadata."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from kube.objects import Obj, annotations_of, dig, labels_of
from kube.owners import Owner, owner_of
from kube.resources import CRON_JOBS, DAEMON_SETS, DEPLOYMENTS, STATEFUL_SETS
from webhook.injection.labels import DISABLED, INJECTION_LABEL, MARKER_LABEL

WORKLOADS = {resource.kind: resource for resource in (DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS, CRON_JOBS)}

DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"

# A pod is its own template.
_TEMPLATE_PATHS = {"Pod": (), "CronJob": ("spec", "jobTemplate", "spec", "template")}


@dataclass(frozen=True, slots=True)
class Target:
    obj: Obj
    """A workload or a pod."""
    template: Obj

    @classmethod
    def of(cls, obj: Obj) -> "Target":
        return cls(obj, template_of(obj))

    @property
    def kind(self) -> str:
        return str(self.obj["kind"])

    @property
    def name(self) -> str:
        return str(self.obj["metadata"].get("name", ""))

    @property
    def namespace(self) -> str:
        return str(self.obj["metadata"].get("namespace") or "")

    @property
    def workload(self) -> Owner:
        """Itself, or for a pod its owner."""
        return owner_of(self.obj) if self.kind == "Pod" else Owner(self.kind, self.name)

    @property
    def labels(self) -> dict[str, str]:
        """The object's own, which for a workload are not those of its pods."""
        return labels_of(self.obj)

    @property
    def annotations(self) -> dict[str, str]:
        return annotations_of(self.obj)

    @property
    def is_marked(self) -> bool:
        return MARKER_LABEL in self.labels

    @property
    def has_opted_out(self) -> bool:
        return self.labels.get(INJECTION_LABEL) == DISABLED

    @property
    def pod(self) -> Obj:
        """The pod spec."""
        return self.template.get("spec") or {}

    @property
    def containers(self) -> list[Obj]:
        return self.pod.get("containers") or []

    def containers_matching(self, patterns: Sequence[str]) -> list[Obj]:
        """By shell patterns. Without any, the one that kubectl picks."""
        containers = self.containers
        if patterns:
            return [each for each in containers if any(fnmatchcase(each.get("name") or "", one) for one in patterns)]
        default = named(containers, annotations_of(self.template).get(DEFAULT_CONTAINER, ""))
        return [default] if default else containers[:1]

    @property
    def pull_secrets(self) -> list[str]:
        return [dig(each, "name") for each in self.pod.get("imagePullSecrets") or ()]

    @property
    def init_containers(self) -> list[Obj]:
        return self.pod.get("initContainers") or []

    @property
    def volumes(self) -> list[Obj]:
        return self.pod.get("volumes") or []

    @property
    def claim_names(self) -> list[str]:
        """A StatefulSet's claim templates, which become volumes of its pods."""
        claims = dig(self.obj, "spec", "volumeClaimTemplates") or ()
        return [name for claim in claims if (name := dig(claim, "metadata", "name"))]


def is_workload(obj: Obj) -> bool:
    resource = WORKLOADS.get(obj.get("kind", ""))
    return resource is not None and obj.get("apiVersion") == resource.api_version


def template_path(obj: Obj) -> tuple[str, ...]:
    return _TEMPLATE_PATHS.get(obj["kind"], ("spec", "template"))


def template_of(obj: Obj) -> Obj:
    return dig(obj, *template_path(obj)) or {}


def with_template(obj: Obj, template: Obj) -> Obj:
    return obj if template is template_of(obj) else _with_value_at(obj, template_path(obj), template)


def mounts_of(container: Obj) -> list[Obj]:
    return container.get("volumeMounts") or []


def named(items: list[Obj], name: str) -> Obj | None:
    """The container or volume of that name."""
    return next((item for item in items if item.get("name") == name), None)


def _with_value_at(obj: Obj, path: tuple[str, ...], value: Obj) -> Obj:
    if not path:
        return value
    return {**obj, path[0]: _with_value_at(obj.get(path[0]) or {}, path[1:], value)}
