"""kubegraft as its chart installs it, with local processes in the place of its Deployments.

Roles, CRDs, the registration and the processes' settings all come from the rendered chart, so
whatever works here works under the chart's own permissions.
"""

import base64
import http.client
import subprocess
import sys
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import orjson

from kube import manifests
from kube.client import Selection
from kube.discovery import Discovery
from kube.informer import Informer
from kube.objects import Key, Obj, condition_holds
from kube.resources import CRDS, NAMESPACES, SECRETS
from kubegraft.bundle import CHART
from kubegraft.sandbox import SandboxError
from kubegraft.sandbox.control_plane import ControlPlane
from kubegraft.sandbox.processes import LOOPBACK, Process, Supervisor, wait_until
from webhook.dry_run import webhook_answers

NAMESPACE = "kubegraft-system"
RELEASE = "kubegraft"
CERTIFICATE_SECRET = Key(NAMESPACE, f"{RELEASE}-webhook-tls")
RELEASE_CONTROLLER = "release-controller"

# The user's variables reach every process, but these would make the release controller a second controller.
_OF_THE_CONTROLLER = ("KUBEGRAFT_KINDS", "KUBEGRAFT_LEASE_NAME", "KUBEGRAFT_CERT_MODE", "KUBEGRAFT_DELEGATED_KINDS")
_NEEDS_A_NODE = ("Deployment", "Service", "PodDisruptionBudget")


@dataclass(frozen=True)
class Replica:
    process: Process
    metrics_port: int

    def get(self, path: str) -> tuple[int, str]:
        with closing(http.client.HTTPConnection(LOOPBACK, self.metrics_port, timeout=5)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def start(self) -> "Replica":
        """Start it unless it is running, and wait until it is ready."""
        wait_until(self.process.name, lambda: self.get("/readyz")[0] == 200, self.process.start())
        return self


def render(helm: Path, values: Obj, env: Mapping[str, str], chart: Path = CHART) -> list[Obj]:
    command = [
        str(helm),
        "template",
        RELEASE,
        str(chart),
        f"--namespace={NAMESPACE}",
        "--no-hooks",
        "--values=-",
    ]
    command.append("--kube-version=1.29.0")  # the oldest that the chart accepts; Helm 3's default may be older
    done = subprocess.run(command, input=orjson.dumps(values) + b"\n", env=env, capture_output=True, timeout=60)
    if done.returncode:
        raise SandboxError(f"helm could not render the chart: {done.stderr.decode().strip()}")
    return list(filter(None, manifests.load_all(done.stdout.decode())))


class Installation:
    def __init__(
        self,
        supervisor: Supervisor,
        plane: ControlPlane,
        folder: Path,
        objects: list[Obj],
        env: Mapping[str, str],
    ) -> None:
        self._supervisor, self._plane, self._env = supervisor, plane, env
        self._deployments = _deployments(objects)
        has_lightrun = any(entry["name"].startswith("mutate.") for obj in objects for entry in obj.get("webhooks", ()))
        is_default = f"{RELEASE}-webhook" in self._deployments and CERTIFICATE_SECRET.name in str(self._deployments)
        if not (has_lightrun and is_default):
            raise SandboxError("the sandbox needs kinds.lightrun on, and the default names of the chart and its Secret")
        self.cert_dir = folder / "tls"
        self.webhook_port = supervisor.free_port()
        self._install(objects)
        self._mount = self._mount_certificate()
        self._launch_all()

    @property
    def replicas(self) -> list[Replica]:
        return list(filter(None, [self.controller, self.release_controller, self.webhook]))

    def upgrade(self, objects: list[Obj], env: Mapping[str, str]) -> None:
        """Apply another rendering of the chart, and replace every process."""
        self.apply(objects, env)
        for replica in self.replicas:
            replica.process.stop()
        self._launch_all()
        self.wait_until_ready()

    def apply(self, objects: list[Obj], env: Mapping[str, str]) -> None:
        """Apply another rendering, which replicas launched from now on follow. Nothing is deleted or stopped."""
        self._deployments, self._env = _deployments(objects), env
        self._install(objects)

    def launch(self, component: str, name: str = "", **settings: str) -> Replica:
        """Start a replica, without waiting for it. Later settings win: the chart's, the user's, these."""
        pod = self._deployments[f"{RELEASE}-{component}"]["spec"]["template"]["spec"]
        container = pod["containers"][0]
        charted = {entry["name"]: entry["value"] for entry in container["env"] if "value" in entry}
        withheld = _OF_THE_CONTROLLER if component == RELEASE_CONTROLLER else ()
        users = {variable: value for variable, value in self._env.items() if variable not in withheld}
        port = self._supervisor.free_port()
        local = {
            "KUBEGRAFT_KUBECONFIG": str(self._plane.kubeconfig_for(Key(NAMESPACE, pod["serviceAccountName"]))),
            "KUBEGRAFT_BIND_ADDRESS": LOOPBACK,
            "KUBEGRAFT_METRICS_PORT": str(port),
            "KUBEGRAFT_CERT_HOSTS": LOOPBACK,
            "KUBEGRAFT_CERT_DIR": str(self.cert_dir),
        }
        env = {**charted, **users, **local, **settings}
        del env["KUBECONFIG"]  # the administrator's
        # -P: a folder named like one of our packages in the user's working directory must not be imported.
        command = [sys.executable, "-P", "-m", "kubegraft", *container["args"]]
        return Replica(self._supervisor.start(name or component, command, env), port)

    def wait_until_ready(self) -> None:
        wait_until("the certificate", (self.cert_dir / "tls.key").exists, self.controller.process)
        for replica in self.replicas:
            replica.start()
        wait_until("the API server to call the webhook", self._webhook_is_called, self.webhook.process)

    def close(self) -> None:
        self._mount.stop()

    def _launch_all(self) -> None:
        self.controller = self.launch("controller")
        is_rendered = f"{RELEASE}-{RELEASE_CONTROLLER}" in self._deployments
        self.release_controller = self.launch(RELEASE_CONTROLLER) if is_rendered else None
        self.webhook = self.launch("webhook", KUBEGRAFT_PORT=str(self.webhook_port))

    def _install(self, rendered: list[Obj]) -> None:
        objects = [obj for obj in rendered if obj["kind"] not in _NEEDS_A_NODE]
        client, discovery = self._plane.client, Discovery(self._plane.client)
        for name in {NAMESPACE, *filter(None, (obj["metadata"].get("namespace") for obj in objects))}:
            client.apply(NAMESPACES, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        for obj in objects:
            for entry in obj.get("webhooks", ()):
                path = entry["clientConfig"]["service"]["path"]
                entry["clientConfig"] = {"url": f"https://{LOOPBACK}:{self.webhook_port}{path}"}
            if (resource := discovery.resource(obj["apiVersion"], obj["kind"])) is None:
                raise SandboxError(f"the chart renders a {obj['kind']}, which the sandbox does not serve")
            client.apply(resource, obj)
        wait_until(
            "the CRDs",
            lambda: all(condition_holds(crd, "Established") for crd in client.items(CRDS)),
            self._plane.api_server,
        )

    def _mount_certificate(self) -> Informer[Obj]:
        """Do the kubelet's job of turning the Secret into files."""

        def write(_key: Key, _before: Obj | None, data: Obj | None) -> None:
            for name in ("tls.crt", "tls.key"):
                if data and name in data:
                    (self.cert_dir / name).write_bytes(base64.b64decode(data[name]))

        self.cert_dir.mkdir()
        selection = Selection(SECRETS, NAMESPACE, fields=f"metadata.name={CERTIFICATE_SECRET.name}")
        mount: Informer[Obj] = Informer(self._plane.client, [selection], lambda secret: secret.get("data"))
        mount.on_change(write)
        mount.start()
        return mount

    def _webhook_is_called(self) -> bool:
        scope = self.webhook.process.env.get("KUBEGRAFT_NAMESPACES", "").split(",")[0].strip()
        client = self._plane.client
        if scope and not client.find(NAMESPACES, Key("", scope)):
            client.create(NAMESPACES, {"metadata": {"name": scope}})
        return webhook_answers(client, scope or "default")


def _deployments(objects: list[Obj]) -> dict[str, Obj]:
    return {obj["metadata"]["name"]: obj for obj in objects if obj["kind"] == "Deployment"}
