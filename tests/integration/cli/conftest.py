import json

import pytest

from kube.objects import Key
from kube.resources import SERVICE_ACCOUNTS
from kubegraft.sandbox.installation import NAMESPACE
from kubegraft.sandbox.kubelet import SimulatedKubelet
from tests.support.cli import invoke
from tests.support.fleet import by_image, image
from tests.support.lightrun import SECRET, cluster_agent, opt_in
from tests.support.runtimes import agent_for
from tests.support.space import Space
from tests.support.values import merged
from tests.support.waiting import eventually


class Shop(Space):
    """An enabled namespace with a label of its own, and a Secret both there and in kubegraft's namespace."""

    def __init__(self, cluster):
        super().__init__(cluster)
        self.labels, self.cluster_agent = {"shop": self.name}, f"cluster/{self.name}"
        self.home, self.secret = Space(cluster, name=NAMESPACE), SECRET | {"metadata": {"name": self.name}}
        self.copy = SECRET | {"metadata": {"name": f"lightrun-cluster-{self.name}"}}
        self._agents = []
        self.label(self.labels)
        opt_in(self)
        self.create(SECRET)
        self.home.create(self.secret)
        eventually(lambda: self.client.find(SERVICE_ACCOUNTS, Key(self.name, "default")))

    def start_agent(self, name="agent", runtime="Java", **spec):
        return self._start(agent_for(runtime, name, **_quick(spec)))

    def start_cluster_agent(self, suffix="", **spec):
        return self._start(cluster_agent(self.name + suffix, self.labels, secretName=self.name, **_quick(spec)))

    def _start(self, manifest):
        self._agents.append(manifest)
        self.create(manifest)
        return manifest

    def kubegraft(self, *arguments, user=None, status=0):
        """As the administrator, unless `user` is another's kubeconfig."""
        return invoke(*arguments, "-n", self.name, "--kubeconfig", user or self.env["KUBECONFIG"], status=status)

    def ask(self, *arguments, user=None):
        return json.loads(self.kubegraft(*arguments, "-o", "json", user=user).stdout)

    def rows(self, *flags, user=None):
        return {f"{row['kind']}/{row['name']}": row for row in self.ask("workloads", *flags, user=user)["items"]}

    def lists(self, expected, user=None):
        """Wait until `workloads` gives exactly these, each as its agent, current pods, pods, state and reason."""

        def check():
            rows, fields = self.rows(user=user), ("agent", "currentPods", "pods", "state", "reason")
            assert {name: tuple(row[field] for field in fields) for name, row in rows.items()} == expected, rows
            return rows

        return eventually(check)

    def close(self):
        """Cluster agents are seen by every test on the same sandbox, and a workload may hold a slot."""
        self.kubectl("delete", "deployments,statefulsets,replicasets,jobs,pods", "--all", "--wait=false")
        for manifest in self._agents:
            self.delete(manifest)


def _quick(spec):
    return merged({"initContainer": {"image": image("good")}, "rollout": {"soak": "0s"}}, spec)


@pytest.fixture
def shop(cluster, operator):
    """Its pods are simulated."""
    shop = Shop(cluster)
    with SimulatedKubelet(shop.client, shop.name, by_image):
        yield shop
        shop.close()
