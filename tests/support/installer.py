"""Running Klang without a cluster, and Installers with one."""

import copy
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from controller.installer.cluster import ApiCluster
from controller.installer.fetching import Fetcher
from controller.installer.klang.interpreter import Interpreter
from controller.installer.klang.limits import STEPS, Budget
from controller.installer.klang.parser import parse
from controller.installer.klang.values import CallFailed
from controller.installer.machine import TrustedMachine
from controller.runtime.context import Context
from controller.runtime.downloads import Downloader, DownloadSettings
from crds.installer import INSTALLER
from kube import manifests
from kube.errors import ApiError
from kube.objects import Key, dig
from kube.resources import CRDS
from tests.support.waiting import eventually


class Nowhere:
    """A cluster or a machine on which every call fails."""

    def __getattr__(self, name):
        def fail(*_):
            raise CallFailed(f"no {name} here")

        return fail


class Run:
    """Runs a script at once and keeps what it did. `run["x"]` is a variable."""

    def __init__(
        self,
        source,
        /,
        *,
        client=None,
        machine=None,
        seconds=200,
        steps=STEPS,
        cancelled=bool,
        context=None,
        cpu=None,
        **variables,
    ):
        self.log, self.warnings, self.in_status, self.steps, self.actions = [], [], [], [], []
        budget = Budget(seconds, context or Context.unlimited(cancelled), steps, cpu)
        with tempfile.TemporaryDirectory() as folder:
            files = machine(Fetcher(Downloader(DownloadSettings())), budget, Path(folder)) if machine else Nowhere()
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

    def warned(self, line, text, in_status):
        self.warnings.append(text)
        if in_status:
            self.in_status.append(text)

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


def runs(space, obj, count):
    return sync_when(space, obj, lambda sync: sync["status"] == "Applied" and len(sync["history"]) == count)


def fetches(site, path):
    return sum(request[1] == path for request in site.requests)


def applying(namespace, *objects):
    return f"ok = kubectl apply -n {namespace} `{manifests.dump_all(objects)}`;"


class Gate:
    """A statement that holds a script until the test lets it go."""

    def __init__(self, site, name="gate"):
        self.open = threading.Event()
        self.statement = f'gate = download("{site.put(f"/{name}", self._answer)}");'

    def _answer(self, _handler):
        self.open.wait(120)
        return "open"


def large_manifest(size=2800 * 1024):
    """A ConfigMap `settings`, then a CRD as dense as real ones, of about that many bytes in all."""
    field = """\
          field{0}:
            description: What the part {0} of this thing is set to. It is optional, and cannot be changed later on.
            type: object
            properties:
              name: {{type: string}}
              count: {{type: integer, minimum: 0}}
"""
    head = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.example.com}
spec:
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
"""
    fields = "".join(map(field.format, range(size // len(field.format(10_000)))))
    return f"{manifests.dump(config_map('settings'))}---\n{head}{fields}"


def heavy_script(site, size=2800 * 1024):
    """Serves a `large_manifest`, and gives a script that edits all of it. It needs no account, and fails if it errs."""
    return f"""
        m = download("{site.put("/large.yaml", large_manifest(size))}");
        kubeYamlEdit(m, "metadata.labels.edited", "yes");
        if yamlSelect(m, "metadata.labels.edited", 1) != "yes" {{ exit 1; }}
    """


@contextmanager
def devtrons_crd(space):
    """Serve our CRD without the fields that Devtron's lacks."""
    key = Key("", str(INSTALLER.resource))
    ours = space.client.get(CRDS, key)["spec"]["versions"]
    theirs = copy.deepcopy(ours)
    root = theirs[0]["schema"]["openAPIV3Schema"]["properties"]
    root["spec"]["properties"] = {"url": {"type": "string"}, "reSync": {"type": "boolean"}}
    status = root["status"]["properties"]
    del status["conditions"], status["observedGeneration"]
    fields = status["sync"]["properties"]
    del fields["status_message"], fields["resources"]["items"]["properties"]["message"]

    def serve(versions, pins):
        space.client.patch(CRDS, key, {"spec": {"versions": versions}})
        probe = installer(sha256="0" * 64) | {"metadata": {"name": "probe", "namespace": space.name}}
        eventually(lambda: ("sha256" in space.client.dry_run().create(INSTALLER.resource, probe)["spec"]) == pins)

    serve(theirs, pins=False)
    try:
        yield
    finally:
        serve(ours, pins=True)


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
