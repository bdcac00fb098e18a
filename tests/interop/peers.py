"""Finding the other programs, and running kubegraft where one of them has installed its chart."""

import os
import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from kube.objects import Key, condition_holds
from kube.resources import CRDS, DEPLOYMENTS, MUTATING_WEBHOOKS
from kubegraft.sandbox.binaries import BinarySettings, fetch
from kubegraft.sandbox.installation import NAMESPACE, RELEASE, Installation
from tests.support.space import run
from tests.support.waiting import eventually

WEBHOOK_HOST = f"{RELEASE}-webhook.{NAMESPACE}.svc"
_PACKAGES = ("prometheus==2.34.0", "actionlint==1.7.12", "shellcheck==0.11.0")


def from_conda_forge():
    return fetch(BinarySettings().cache, "-".join(_PACKAGES).replace("==", "-"), _PACKAGES)


def peer(variable, what, *, on_path=""):
    """The path that a variable gives. Without one, the test is skipped."""
    if not (path := os.environ.get(variable) or (on_path and shutil.which(on_path))):
        pytest.skip(f"set {variable} to the path of {what}")
    assert Path(path).exists(), f"{variable}: there is no {path}"
    return Path(path).absolute()


def install_crds(cluster, path):
    run(cluster.env, "kubectl", "apply", "--server-side", "--recursive", "-f", path)
    eventually(lambda: all(condition_holds(crd, "Established") for crd in cluster.plane.client.items(CRDS)))


@contextmanager
def logs_shown(folder):
    """pytest prints them if the test fails. A crash in one of kubegraft's fails it."""
    sizes = {log: log.stat().st_size for log in folder.glob("*.log")}
    yield
    for log in sorted(folder.glob("*.log")):
        written = log.read_bytes()[sizes.get(log, 0) :].decode(errors="replace")
        if not log.name.startswith(("etcd", "kube-")):
            print(f"--- {log.name}\n{written[-2500:]}")
        assert "Traceback" not in written, log.name


class _BehindItsService(Installation):
    """Nothing is applied or rewritten. The API server calls the Service, by the name that the chart gives it."""

    def _install(self, rendered):
        self.webhook_port = 443

    def launch(self, component, name="", **settings):
        everywhere = {"KUBEGRAFT_BIND_ADDRESS": "0.0.0.0"} if component == "webhook" else {}
        return super().launch(component, name, KUBEGRAFT_CERT_HOSTS=WEBHOOK_HOST, **everywhere, **settings)


@contextmanager
def processes_of_the_chart(cluster):
    """Local processes in the place of the pods of a chart that is installed already."""
    client = cluster.plane.client
    objects = [*client.items(DEPLOYMENTS, NAMESPACE), client.get(MUTATING_WEBHOOKS, Key("", RELEASE))]
    with closing(
        _BehindItsService(cluster.supervisor, cluster.plane, cluster.folder, objects, cluster.env)
    ) as operator:
        operator.wait_until_ready()
        yield operator
