"""Finding installations by the chart's labels, whatever they are called."""

from dataclasses import dataclass

from controller.agents.owners.restarts import ROLLOUTS
from controller.kinds import KINDS
from crds.catalog import DEFINITIONS
from crds.cluster_agent import CLUSTER_AGENT
from crds.definition import AnyDefinition
from kube.client import Client
from kube.objects import Key, Obj, dig, labels_of
from kube.resources import CLUSTER_ROLES, DEPLOYMENTS, LEASES, ROLES, SERVICE_ACCOUNTS, Resource
from kubegraft.diagnose.registration import PART_OF, registrations

OFF = ("false", "0", "no", "off")
_COMPONENT, _INSTANCE = "app.kubernetes.io/component", "app.kubernetes.io/instance"


@dataclass(frozen=True)
class Component:
    """The webhook, the controller or the release controller."""

    component: str
    account: Key
    roles: list[Obj]
    deployment: Obj | None
    """None where it runs outside the cluster, as in the sandbox."""

    def setting(self, name: str) -> str:
        containers = dig(self.deployment, "spec", "template", "spec", "containers") or [{}]
        values = {entry["name"]: entry.get("value", "") for entry in containers[0].get("env") or ()}
        return str(values.get(f"KUBEGRAFT_{name}", ""))

    def is_on(self, name: str, needs: Resource) -> bool:
        """Where no setting tells, the rights that the chart grants along with it do."""
        if value := self.setting(name):
            return value.lower() not in OFF
        return bool(self.rules(needs.group, needs.plural))

    def rules(self, group: str, plural: str) -> list[Obj]:
        every = (rule for role in self.roles for rule in role.get("rules") or ())
        return [rule for rule in every if group in rule.get("apiGroups", ()) and plural in rule.get("resources", ())]

    def granted_name(self, group: str, plural: str) -> str:
        """The one object of a kind that its roles single out."""
        return next((name for rule in self.rules(group, plural) for name in rule.get("resourceNames", ())), "")

    @property
    def lease(self) -> Key:
        name = self.setting("LEASE_NAME") or self.granted_name(LEASES.group, LEASES.plural)
        return Key(self.account.namespace, name or self.account.name)

    @property
    def delegated(self) -> list[str]:
        """The kinds that the controller leaves to the release controller."""
        return list(filter(None, self.setting("DELEGATED_KINDS").split(",")))

    @property
    def kinds(self) -> list[str]:
        """The kinds that a controller works on itself."""
        if listed := self.setting("KINDS"):
            return [name for name in DEFINITIONS if name in listed.split(",") and name not in self.delegated]
        return [name for name, definitions in DEFINITIONS.items() if any(map(self._may_patch, definitions))]

    def _may_patch(self, definition: AnyDefinition) -> bool:
        """Reading proves nothing: Features read ArmadaCharts."""
        return any(
            "patch" in rule["verbs"] for rule in self.rules(definition.resource.group, definition.resource.plural)
        )

    @property
    def namespaces(self) -> list[str]:
        """Where it works. One empty name stands for all namespaces."""
        if self.deployment:
            return [name.strip() for name in self.setting("NAMESPACES").split(",") if name.strip()] or [""]
        keys = [Key.of(role) for role in self.roles]
        return [key.namespace for key in keys if key.namespace and key.name == self.account.name] or [""]


@dataclass(frozen=True)
class Installation:
    release: str
    namespace: str
    controller: Component
    release_controller: Component | None
    webhook: Component | None
    registration: Obj | None

    @property
    def controllers(self) -> list[Component]:
        return list(filter(None, [self.controller, self.release_controller]))

    @property
    def processes(self) -> list[Component]:
        return list(filter(None, [*self.controllers, self.webhook]))

    @property
    def kinds(self) -> list[str]:
        """The switches that are on."""
        if listed := self.controller.setting("KINDS"):
            return [name for name in DEFINITIONS if name in listed.split(",")]
        granted = {name for process in self.controllers for name in process.kinds}
        return [name for name in DEFINITIONS if name in granted or self._has_webhook_for(name)]

    def _has_webhook_for(self, switch: str) -> bool:
        """Either account's roles may have been deleted. Lightrun's kinds are on by default."""
        if self.webhook is None or not KINDS[switch].webhook_permissions:
            return False
        if not self.webhook.roles:
            return switch == "lightrun"
        return any(self.webhook.rules(each.group, each.plural) for each in KINDS[switch].webhook_permissions)

    @property
    def has_cluster_agents(self) -> bool:
        is_possible = "lightrun" in self.kinds and self.controller.namespaces == [""]
        return is_possible and self.controller.is_on("CLUSTER_AGENTS", CLUSTER_AGENT.resource)

    @property
    def injects_pods(self) -> bool:
        """Whether it is meant to. Its registration may say otherwise."""
        return "lightrun" in self.kinds and self.controller.is_on("POD_INJECTION", ROLLOUTS)

    def definitions(self, switch: str) -> list[AnyDefinition]:
        return [each for each in DEFINITIONS[switch] if each is not CLUSTER_AGENT or self.has_cluster_agents]

    def kinds_of(self, process: Component) -> list[str]:
        """Those of them that one of the controllers works on."""
        if process is not self.controller:
            return process.kinds
        delegated = self.release_controller.kinds if self.release_controller else []
        return [name for name in self.kinds if name in process.kinds or name not in (*delegated, *process.delegated)]


def discover(client: Client, namespace: str) -> list[Installation]:
    """An installation is known by its controller's ServiceAccount, which is there even when its pods are not."""
    accounts = list(client.items(SERVICE_ACCOUNTS, namespace, labels=PART_OF))
    controllers = [account for account in accounts if labels_of(account).get(_COMPONENT) == "controller"]
    if not controllers:
        return []
    deployments = list(client.items(DEPLOYMENTS, namespace, labels=PART_OF))
    roles = [role for resource in (ROLES, CLUSTER_ROLES) for role in client.items(resource, labels=PART_OF)]
    registered = registrations(client)

    def process(account: Obj) -> Component:
        key, component = Key.of(account), labels_of(account)[_COMPONENT]
        own_roles = [role for role in roles if _together(account, role, component) and _is_for(role, key)]
        deployment = next((each for each in deployments if _beside(account, each, component)), None)
        return Component(component, key, own_roles, deployment)

    def process_beside(account: Obj, component: str) -> Component | None:
        return next((process(each) for each in accounts if _beside(account, each, component)), None)

    return [
        Installation(
            release=labels_of(account).get(_INSTANCE, ""),
            namespace=Key.of(account).namespace,
            controller=process(account),
            release_controller=process_beside(account, "release-controller"),
            webhook=process_beside(account, "webhook"),
            registration=next((each for each in registered if _is_registration_of(account, each)), None),
        )
        for account in controllers
    ]


def _together(account: Obj, other: Obj, component: str) -> bool:
    mine, theirs = labels_of(account), labels_of(other)
    return theirs.get(_INSTANCE) == mine.get(_INSTANCE) and theirs.get(_COMPONENT) == component


def _beside(account: Obj, other: Obj, component: str) -> bool:
    return _together(account, other, component) and Key.of(other).namespace == Key.of(account).namespace


def _is_for(role: Obj, account: Key) -> bool:
    """Releases in two namespaces may share a name, and so their labels."""
    return Key.of(role).name == account.name or Key.of(role) == Key(account.namespace, f"{account.name}-own")


def _is_registration_of(account: Obj, registration: Obj) -> bool:
    homes = {dig(entry, "clientConfig", "service", "namespace") for entry in registration.get("webhooks") or ()}
    return _together(account, registration, "webhook") and homes <= {None, Key.of(account).namespace}
