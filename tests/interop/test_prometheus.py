"""Prometheus scrapes the webhook and the controller while things go wrong, with the chart's rules and dashboard."""

import json
import math
import re

import pytest
import requests

from kube import manifests
from kubegraft.sandbox.installation import NAMESPACE
from kubegraft.sandbox.kubelet import SimulatedKubelet
from kubegraft.sandbox.sandbox import installed
from tests.interop.peers import from_conda_forge
from tests.support.chart import EVERYTHING, named, of_kind, render
from tests.support.fleet import by_image, image, paced, progress, service, start
from tests.support.lightrun import SECRET, opt_in
from tests.support.space import Space
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("logs")


class Prometheus:
    def __init__(self, cluster, operator, chart):
        """Its labels are those of the Prometheus Operator: the Service's name as the job, and its namespace."""
        replicas = {"kubegraft-webhook": operator.webhook, "kubegraft-controller": operator.controller}
        assert replicas.keys() == {each["metadata"]["name"] for each in of_kind(chart, "Service")}
        targets = [
            {"targets": [f"127.0.0.1:{replica.metrics_port}"], "labels": {"job": job, "namespace": NAMESPACE}}
            for job, replica in replicas.items()
        ]
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "services", "static_configs": targets}],
        }
        folder, self._address = cluster.folder, f"127.0.0.1:{cluster.supervisor.free_port()}"
        (folder / "rules.yaml").write_text(manifests.dump(of_kind(chart, "PrometheusRule")[0]["spec"]))
        (folder / "prometheus.yaml").write_text(manifests.dump(config))
        flags = {"config.file": folder / "prometheus.yaml", "storage.tsdb.path": folder / "tsdb"}
        flags["web.listen-address"] = self._address
        command = [from_conda_forge() / "prometheus", *(f"--{name}={value}" for name, value in flags.items())]
        cluster.supervisor.start("prometheus", command, cluster.env)

    def get(self, path, **query):
        with requests.Session() as session:
            session.trust_env = False
            answer = session.get(f"http://{self._address}/api/v1/{path}", params=query, timeout=10)
        assert answer.ok, answer.text
        return answer.json()["data"]

    def values(self, query):
        return [float(each["value"][1]) for each in self.get("query", query=query)["result"]]

    def alerts(self, state):
        return {each["labels"]["alertname"] for each in self.get("alerts")["alerts"] if each["state"] == state}


@pytest.fixture(scope="module")
def chart(binaries):
    return render(binaries / "helm", EVERYTHING)


def test_a_halted_rollout_fires_its_alerts_and_fills_every_panel(cluster, chart):
    with installed(cluster) as operator, SimulatedKubelet(cluster.plane.client, "", by_image):
        prometheus = Prometheus(cluster, operator, chart)
        eventually(lambda: prometheus.values("up") == [1, 1] and prometheus.values("sum(kubegraft_leader)") == [1])
        eventually(lambda: not prometheus.alerts("pending") - {"KubegraftWatchesFail"})
        assert not prometheus.alerts("firing")

        opt_in(space := Space(cluster))
        start(space, service())
        space.create(SECRET, paced(image("crash")))
        progress(space, "Halted", withdrawn=1)
        eventually(lambda: prometheus.alerts("firing") == {"KubegraftRolloutHalted", "KubegraftAgentWithdrawn"})
        eventually(lambda: "KubegraftResourceIsNotReady" in prometheus.alerts("pending"))
        assert {rule["health"] for group in prometheus.get("rules")["groups"] for rule in group["rules"]} == {"ok"}

        dashboard = json.loads(named(chart, "ConfigMap", "kubegraft")["data"]["kubegraft.json"])
        (namespaces,) = (each["query"] for each in dashboard["templating"]["list"] if each["type"] == "query")
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", namespaces).groups()
        assert prometheus.get(f"label/{label}/values", **{"match[]": metric}) == [NAMESPACE]

        def empty_panels():
            for panel in dashboard["panels"]:
                for target in panel["targets"]:
                    query = target["expr"].replace("$namespace", NAMESPACE).replace("$__rate_interval", "5m")
                    if not any(map(math.isfinite, prometheus.values(query))):
                        yield panel["title"]

        def is_full():
            assert list(empty_panels()) == []
            return dashboard["panels"]

        eventually(is_full)
        operator.webhook.process.stop()
        eventually(lambda: "KubegraftWebhookIsDown" in prometheus.alerts("pending"))
