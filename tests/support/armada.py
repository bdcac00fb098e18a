"""Small Helm charts, and a namespace that installs them through ArmadaCharts."""

import base64
import gzip
import io
import tarfile

import orjson

from kube.objects import condition_of
from kube.resources import SECRETS
from tests.support.space import kubegraft, run
from tests.support.values import merged
from tests.support.waiting import eventually

FINALIZER = "finalizers.armada.airshipit.org"
RBAC = "rbac.authorization.k8s.io"
NO_WAIT = {"resources": []}

SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  greeting: {{ .Values.greeting | quote }}
  values: {{ toJson .Values | b64enc }}
"""
POD_SPEC = "{restartPolicy: %s, containers: [{name: main, image: 'app:{{ .Values.greeting }}'}]}"
DEPLOYMENT = f"""
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{{{ .Release.Name }}}}
  labels: {{release_group: {{{{ .Release.Name }}}}}}
spec:
  replicas: {{{{ .Values.replicas | default 1 }}}}
  selector:
    matchLabels: {{release_group: {{{{ .Release.Name }}}}}}
  template:
    metadata:
      labels: {{release_group: {{{{ .Release.Name }}}}}}
    spec: {POD_SPEC % "Always"}
"""
JOB = f"""
apiVersion: batch/v1
kind: Job
metadata:
  name: {{{{ .Release.Name }}}}
  labels: {{release_group: {{{{ .Release.Name }}}}}}
spec:
  template:
    spec: {POD_SPEC % "Never"}
"""


# The API server refuses it unless the value `port` is one.
SERVICE = """
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  ports: [{port: {{ .Values.port }} }]
"""
ANY_FIELDS = "{type: object, x-kubernetes-preserve-unknown-fields: true}"


def hook(events):
    """A pod that holds helm up until the test finishes it."""
    return f"""
apiVersion: v1
kind: Pod
metadata:
  name: {{{{ .Release.Name }}}}-hook
  annotations: {{helm.sh/hook: "{events}"}}
spec: {POD_SPEC % "Never"}
"""


def crd(group, plural, versions=("v1",), schema="{type: object}"):
    served = ", ".join(
        f"{{name: {each}, served: true, storage: {each == 'v1'}, schema: {{openAPIV3Schema: {schema}}}}}"
        for each in versions
    )
    return f"""
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {plural}.{group}}}
spec: {{group: {group}, scope: Namespaced, names: {{plural: {plural}, kind: {plural.title()}}}, versions: [{served}]}}
"""


def pack(files, mtime=0):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for path, content in files.items():
            content = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(path)
            entry.size, entry.mtime = len(content), mtime
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def chart(files=None, *, name="web", mtime=0, **templates):
    """A packaged chart that renders a ConfigMap of its values, and any further templates."""
    base = {
        "Chart.yaml": f"{{apiVersion: v2, name: {name}, version: 1.0.0}}",
        "values.yaml": "greeting: hello",
        "templates/settings.yaml": SETTINGS,
    }
    every = merged(base | {f"templates/{key}.yaml": text for key, text in templates.items()}, files or {})
    return pack({f"{name}/{path}": content for path, content in every.items()}, mtime)


def named(kind, name, api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def armada_chart(name, **data):
    return named("ArmadaChart", name, "armada.airshipit.org/v1", data=data)


def ready(obj):
    return condition_of(obj, "Ready")


class Releases:
    """Releases are addressed by name."""

    def __init__(self, space, site):
        self.space, self.site = space, site

    def account(self, name="kubegraft-deployer", rules=None):
        """A ServiceAccount with the admin role, or with only these rules."""
        role = {"apiGroup": RBAC, "kind": "Role" if rules else "ClusterRole", "name": name if rules else "admin"}
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": self.space.name}]
        if rules:
            self.space.create(named("Role", name, f"{RBAC}/v1", rules=rules))
        self.space.create(named("RoleBinding", name, f"{RBAC}/v1", roleRef=role, subjects=subjects))
        self.allowed(name, "list", "secrets")
        self.space.create(named("ServiceAccount", name))

    def cluster_admin(self, name="kubegraft-deployer"):
        """Gives an account every right, everywhere."""
        binding = ("clusterrolebinding", f"{self.space.name}-{name}", "--clusterrole=cluster-admin")
        self.space.kubectl("create", *binding, f"--serviceaccount={self.space.name}:{name}")
        self.allowed(name, "delete", "clusterroles", RBAC)

    def allowed(self, account, verb, resource, group=""):
        attributes = {"namespace": self.space.name, "verb": verb, "resource": resource, "group": group}
        review = {
            "spec": {"user": f"system:serviceaccount:{self.space.name}:{account}", "resourceAttributes": attributes}
        }
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(lambda: self.space.client.request("POST", path, body=review)["status"]["allowed"])

    def serve(self, name, archive):
        return self.site.put(f"/{name}.tgz", archive)

    def create(self, name, archive=None, **data):
        base = {"source": {"location": self.serve(name, archive or chart())}, "wait": NO_WAIT}
        return self.space.create(armada_chart(name, **merged(base, data)))

    def change(self, name, archive=None, **data):
        """With an archive, point at a new URL that serves it."""
        if archive is not None:
            location = self.serve(f"{name}-{len(self.site.routes)}", archive)
            data = merged({"source": {"location": location}}, data)
        return self.space.patch(armada_chart(name), {"data": data})

    def get(self, name):
        return self.space.get(armada_chart(name))

    def delete(self, name, **options):
        self.space.delete(armada_chart(name), **options)

    def settled(self, name, status="True", reason=None, saying=""):
        def check():
            current = self.get(name)
            condition = ready(current) or {}
            assert condition.get("observedGeneration") == current["metadata"]["generation"], current.get("status")
            assert (condition["status"], condition["reason"]) == (status, reason or condition["reason"]), condition
            assert saying in condition["message"], condition
            return current

        return eventually(check)

    def failed(self, name, reason, saying=""):
        return self.settled(name, "False", reason, saying)

    def waiting(self, name, saying):
        return self.settled(name, "Unknown", saying=saying)

    def deployed(self, name, revision):
        return self.settled(name, saying=f"as revision {revision}")

    def remark(self, name, kind):
        """The message of a condition that exists only while it holds."""
        return (condition_of(self.get(name), kind) or {}).get("message", "")

    def reconcile(self, name, **options):
        return kubegraft(self.space.env, "reconcile", f"armadachart/{name}", "-n", self.space.name, **options)

    def history(self, name):
        """The status of each revision, by number."""
        secrets = self.space.items(SECRETS, labels=f"owner=helm,name={name}")
        return dict(
            sorted(
                (int(each["metadata"]["labels"]["version"]), each["metadata"]["labels"]["status"]) for each in secrets
            )
        )

    def record(self, name, revision):
        secret = self.space.get(named("Secret", f"sh.helm.release.v1.{name}.v{revision}"))
        return orjson.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))

    def greeting(self, name):
        return self.space.get(named("ConfigMap", name))["data"]["greeting"]

    def values(self, name):
        """As the templates saw them."""
        return orjson.loads(base64.b64decode(self.space.get(named("ConfigMap", name))["data"]["values"]))

    def helm(self, *arguments, **options):
        return run(self.space.env, "helm", "-n", self.space.name, *arguments, **options)

    def pod(self, name, other_than=None):
        """Wait for a pod of this name, and return its UID."""

        def find():
            uid = self.space.get(named("Pod", name))["metadata"]["uid"]
            return uid != other_than and uid

        return eventually(find)

    def set_pod(self, name, phase):
        """Do the kubelet's part."""
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(phase == "Running")}]}
        self.pod(name)
        self.space.patch(named("Pod", name), {"status": status}, subresource="status")
