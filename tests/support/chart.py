"""Looking at rendered charts."""

import os

import orjson

from kube import manifests
from kubegraft.bundle import CHART
from tests.support.space import run

APART = {"releaseController": {"enabled": True}}
CA_BUNDLE = {
    "env": [{"name": "REQUESTS_CA_BUNDLE", "value": "/etc/company/ca.crt"}],
    "extraVolumes": [{"name": "company-ca", "configMap": {"name": "company-ca"}}],
    "extraVolumeMounts": [{"name": "company-ca", "mountPath": "/etc/company", "readOnly": True}],
}
# Every optional object that the chart can make, but for those of APART.
EVERYTHING = {
    "commonLabels": {"team": "platform"},
    "image": {"pullSecrets": [{"name": "registry"}]},
    "controller": {"podDisruptionBudget": {"enabled": True, "minAvailable": "50%"}, "nodeSelector": {"pool": "a"}},
    "deployer": {"namespaces": ["default"]},
    "monitoring": {name: {"enabled": True} for name in ("serviceMonitor", "alerts", "dashboard")},
    "networkPolicy": {"enabled": True, "webhookFrom": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]},
}


def template(helm, values=None, *flags, check=True):
    command = [helm, "template", "kubegraft", CHART, "-n", "kubegraft-system", "--kube-version=1.29.0", "-f-", *flags]
    return run(os.environ, *command, stdin=orjson.dumps(values or {}).decode() + "\n", check=check)


def render(helm, values=None, *flags):
    return list(filter(None, manifests.load_all(template(helm, values, *flags).stdout)))


def pod_named(objects, component):
    return named(objects, "Deployment", f"kubegraft-{component}")["spec"]["template"]["spec"]


def of_kind(objects, kind):
    return [obj for obj in objects if obj["kind"] == kind]


def named(objects, kind, name):
    (found,) = (obj for obj in of_kind(objects, kind) if obj["metadata"]["name"] == name)
    return found
