"""Names on the objects that we make. All are a stored format: changing one would restart pods or strand objects."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from crds.skywalking import GROUP, ui
from crds.skywalking.server import rules
from kube.objects import Key, Obj, labels_of
from kube.resources import CONFIG_MAPS, Resource

APPLICATION_LABEL = f"{GROUP}/application"
COMPONENT_LABEL = f"{GROUP}/component"
READER_LABEL = f"{GROUP}/cluster-reader"

OWNED_ANNOTATION = f"{GROUP}/owned-fields"
SOURCES_ANNOTATION = f"{GROUP}/sources"
ROTATION_ANNOTATION = f"{GROUP}/rotation"
CONFIGS_ANNOTATION = f"{GROUP}/configs"

BUDGETS = Resource("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets")
INGRESSES = Resource("networking.k8s.io", "v1", "Ingress", "ingresses")
STORAGES = Resource(GROUP, "v1alpha1", "Storage", "storages")


@dataclass(frozen=True)
class Naming:
    """How the objects of one kind of owner are named and labelled."""

    application: str
    app: str
    """The value of the label `app`, and the name of the container."""
    owner_label: str
    suffix: str
    other_suffixes: Mapping[Resource, str] = field(default_factory=dict)

    def key(self, owner: Key, resource: Resource | None = None) -> Key:
        suffix = self.other_suffixes.get(resource, self.suffix) if resource else self.suffix
        return Key(owner.namespace, owner.name + suffix)

    def owners_of(self, resource: Resource, child: Obj) -> list[Key]:
        key, suffix = Key.of(child), self.other_suffixes.get(resource, self.suffix)
        return [Key(key.namespace, key.name.removesuffix(suffix))] if key.name.endswith(suffix) else []

    def host(self, owner: Key) -> str:
        return f"{owner.name}{self.suffix}.{owner.namespace}"

    def selector(self, owner: Key) -> dict[str, str]:
        return {"app": self.app, self.owner_label: owner.name}

    def labels(self, owner: Key, component: str) -> dict[str, str]:
        identity = {self.owner_label: owner.name} if component == "rbac" else self.selector(owner)
        return identity | {APPLICATION_LABEL: self.application, COMPONENT_LABEL: component}

    def is_on(self, obj: Obj) -> bool:
        return labels_of(obj).get(APPLICATION_LABEL) == self.application


OF_SERVER = Naming("oapserver", "oap", f"{GROUP}/oap-server-name", rules.SUFFIX)
OF_UI = Naming("ui", "ui", f"{GROUP}/ui-name", ui.SUFFIX, {CONFIG_MAPS: f"{ui.SUFFIX}-horizon"})
OF_CONFIG = Naming("oapserverconfig", "oap", f"{GROUP}/oap-server-config-name", "")

# With one selector for the three, they share their watches.
ANY_OF_OURS = f"{APPLICATION_LABEL} in ({','.join(each.application for each in (OF_SERVER, OF_UI, OF_CONFIG))})"
