"""The sandbox as a whole."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from kube.objects import Obj
from kubegraft.bundle import CHART
from kubegraft.sandbox.control_plane import ControlPlane
from kubegraft.sandbox.installation import Installation, render
from kubegraft.sandbox.processes import LOOPBACK, Supervisor

# Each of these could lead kubectl, helm, etcd or kubegraft to something other than the sandbox.
_LEADS_ELSEWHERE = (
    "ETCD_",
    "HELM_DRIVER",
    "HELM_KUBE",
    "HELM_NAMESPACE",
    "KUBEGRAFT_CONTEXT",
    "KUBEGRAFT_KUBECONFIG",
    "KUBERNETES_MASTER",
    "KUBERNETES_SERVICE_",
)


@dataclass(frozen=True)
class Cluster:
    """The control plane alone."""

    folder: Path
    binaries: Path
    env: dict[str, str]
    """For running kubectl, helm or kubegraft as the administrator."""
    supervisor: Supervisor
    plane: ControlPlane


@contextmanager
def bare_cluster(binaries: Path, settings: Mapping[str, str] = {}, api_flags: Sequence[str] = ()) -> Iterator[Cluster]:
    """An API server with nothing installed, and no controller manager yet."""
    folder = Path(tempfile.mkdtemp(prefix="kubegraft-sandbox-"))
    env = _environment(folder, binaries) | dict(settings)
    with closing(Supervisor(folder)) as supervisor:
        yield Cluster(folder, binaries, env, supervisor, ControlPlane(supervisor, folder, binaries, env, api_flags))


@contextmanager
def installed(cluster: Cluster, values: Obj | None = None, chart: Path = CHART) -> Iterator[Installation]:
    objects = render(cluster.binaries / "helm", values or {}, cluster.env, chart)
    with closing(Installation(cluster.supervisor, cluster.plane, cluster.folder, objects, cluster.env)) as installation:
        cluster.plane.start_controller_manager()
        installation.wait_until_ready()
        cluster.plane.wait_for_controller_manager()
        yield installation


def _environment(folder: Path, binaries: Path) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith(_LEADS_ELSEWHERE)}
    unproxied = ",".join(filter(None, [LOOPBACK, env.get("no_proxy") or env.get("NO_PROXY")]))
    return env | {
        "PATH": os.pathsep.join([str(binaries), str(Path(sys.executable).parent), env.get("PATH", os.defpath)]),
        "KUBECONFIG": str(folder / "kubeconfig"),
        "KUBECACHEDIR": str(folder / "kubectl-cache"),
        "KUBEGRAFT_SANDBOX_DIR": str(folder),
        "NO_PROXY": unproxied,
        "no_proxy": unproxied,
    }
