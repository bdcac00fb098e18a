import orjson
import pytest

from crds.catalog import DEFINITIONS
from kube.objects import Key
from kube.resources import CRDS
from kubegraft.sandbox.sandbox import bare_cluster
from tests.support.chart import EVERYTHING
from tests.support.space import Space, run
from tests.support.values import merged
from tests.support.waiting import eventually

# Without the objects whose CRDs belong to others, and the kinds whose CRDs only make it slower.
VALUES = merged(EVERYTHING, {"monitoring": {"serviceMonitor": None, "alerts": None}})
# That one is off by default, and older charts refuse its name.
VALUES["kinds"] = {name: {"enabled": name == "lightrun"} for name in DEFINITIONS if name != "skywalking"}


@pytest.fixture(scope="module")
def empty_cluster(binaries):
    with bare_cluster(binaries) as cluster:
        yield cluster


@pytest.fixture
def home(empty_cluster, helm):
    """A restricted namespace, with `home.helm(...)`."""
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    space = Space(empty_cluster, labels)

    def run_helm(*arguments, values=None, **options):
        if values is not None:
            arguments, options["stdin"] = (*arguments, "-f-"), orjson.dumps(merged(VALUES, values)).decode() + "\n"
        return run(space.env, helm, "-n", space.name, *arguments, **options)

    space.helm = run_helm
    yield space
    run_helm("uninstall", "kubegraft", "--no-hooks", "--ignore-not-found")
    crds = [Key("", str(definition.resource)) for definition in DEFINITIONS["lightrun"]]
    for crd in crds:
        space.client.delete(CRDS, crd)
    eventually(lambda: not any(space.client.find(CRDS, crd) for crd in crds))
