"""Running Klang without a cluster, and Installers with one."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from controller.installer.cluster import ApiCluster
from controller.installer.klang.interpreter import Interpreter
from controller.installer.klang.limits import STEPS, Budget
from controller.installer.klang.parser import parse
from controller.installer.klang.values import CallFailed
from controller.installer.machine import TrustedMachine
from controller.runtime.downloads import Downloader, DownloadSettings
from crds.installer import INSTALLER
from kube.errors import ApiError
from kube.objects import dig
from tests.support.waiting import eventually


class Nowhere:
    """A cluster or a machine on which every call fails."""

    def __getattr__(self, name):
        def fail(*_):
            raise CallFailed(f"no {name} here")

        return fail


class Run:
    """Runs a script at once and keeps what it did. `run["x"]` is a variable."""

    def __init__(self, source, /, *, client=None, machine=None, seconds=200, steps=STEPS, cancelled=bool, **variables):
        self.log, self.warnings, self.steps, self.actions = [], [], [], []
        budget = Budget(seconds, cancelled, steps)
        with tempfile.TemporaryDirectory() as folder:
            files = machine(Downloader(DownloadSettings()), budget, Path(folder)) if machine else Nowhere()
            interpreter = Interpreter(ApiCluster(client, budget) if client else Nowhere(), files, self, budget)
            self.variables = interpreter.variables
            self.variables.update(variables)
            self.failure = interpreter.run(parse(source))

    @classmethod
    def trusted(cls, source, **options):
        return cls(source, machine=TrustedMachine, **options)

    def __getitem__(self, name):
        return self.variables[name]

    def logged(self, line, text):
        self.log.append(text)

    def warned(self, line, text):
        self.warnings.append(text)

    def stepped(self, name):
        self.steps.append(name)

    def acted(self, action):
        self.actions.append(action)


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def installer(name="setup", **spec):
    return {
        "apiVersion": "installer.devtron.ai/v1alpha1",
        "kind": "Installer",
        "metadata": {"name": name},
        "spec": spec,
    }


def deployer(space, name="kubegraft-deployer", role="admin"):
    """An account with a role in its own namespace."""
    return (
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": name},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": space.name}],
        },
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}},
    )


def sync_when(space, obj, check):
    """Wait until `check(status.sync)` holds with no `reSync` pending, and return that."""

    def look():
        current = space.get(obj)
        sync = dig(current, "status", "sync")
        assert not dig(current, "spec", "reSync")
        assert sync and check(sync), sync  # noqa: PT018
        return sync

    return eventually(look)


def reached(space, obj, state):
    return sync_when(space, obj, lambda sync: sync["status"] == state)


def problems(sync):
    return {condition["type"]: condition["message"] for condition in sync.get("conditions", ())}


@contextmanager
def refusing(space, state):
    """Have the API server refuse every Installer of a namespace that is in this state."""
    rule = f"!has(object.status) || object.status.sync.status != '{state}'"
    refused_status = {"current_spec_hash": "", "sync": {"status": state}}
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": space.name}}
    installers = {"apiGroups": ["installer.devtron.ai"], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"]}
    here = {"matchLabels": {"kubernetes.io/metadata.name": space.name}}
    constraints = {"resourceRules": [installers], "namespaceSelector": here}
    policy = {"matchConstraints": constraints, "validations": [{"expression": rule}]}
    binding = {"policyName": space.name, "validationActions": ["Deny"]}
    objects = (
        head | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )
    space.create(*objects)

    def in_force():
        probe = installer("probe") | {"metadata": {"name": "probe", "namespace": space.name}, "status": refused_status}
        try:
            space.client.dry_run().create(INSTALLER.resource, probe)
        except ApiError as error:
            return "denied" in str(error)

    eventually(in_force)
    yield
    for obj in objects:
        space.delete(obj)


def is_running(pid):
    """A zombie has ended: not every container has a process that collects orphans."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def granted(space, name, *verbs):
    """A client for a user who may do just this to the namespace's ConfigMaps."""
    space.kubectl("create", "role", name, f"--verb={','.join(verbs)}", "--resource=configmaps")
    space.kubectl("create", "rolebinding", name, f"--role={name}", f"--user={name}")
    eventually(lambda: space.kubectl("auth", "can-i", verbs[0], "configmaps", f"--as={name}"))
    return space.client.impersonating(name)
