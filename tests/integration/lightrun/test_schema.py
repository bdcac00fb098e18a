"""The API server and the Python model must refuse the same specs, and name the same field."""

import pytest
from pydantic import ValidationError

from crds.cluster_agent import CLUSTER_AGENT
from crds.lightrun import AGENT
from crds.loader_agents import NODE_AGENT, PYTHON_AGENT
from crds.model import describe
from kube.errors import Invalid
from tests.support.lightrun import BY_LABEL, agent, cluster_agent, short_agent
from tests.support.runtimes import VARIABLES, agent_for
from tests.support.space import run
from tests.support.values import merged

UNNAMED = {"workloadName": None, "workloadType": None}
TOO_LARGE_INLINE = {"a": "x" * 16384, "b": "x" * 16384}
# Four bytes short of 32 KiB.
NEARLY_FULL = {"agentNameTemplate": "{name}", "agentConfig": {"a": "x" * 16384, "b": "x" * 16378}}

ACCEPTED = {
    "legacy": UNNAMED | {"deploymentName": "app"},
    "legacy-with-blanks": {"workloadName": "", "deploymentName": "app"},
    "both-forms-agreeing": {"deploymentName": "app"},
    "blank-legacy": {"deploymentName": ""},
    "everything": BY_LABEL | {"workloadSelector": {}},
    "expression": BY_LABEL | {"workloadSelector": {"matchExpressions": [{"key": "a.io/b", "operator": "Exists"}]}},
    "host-with-port-and-path": {"serverHostname": "10.0.0.1:8443/company/acme"},
    "block-scalar": {"agentConfig": {"a": "1\n", "b": "x=y z", "c": ""}},
    "flags": {"agentCliFlags": '--lightrun_extra_class_path="/a.jar":/b.jar,--wait=1'},
    "blank-options": {"agentCliFlags": "", "agentName": "", "initContainer": {"imagePullPolicy": ""}},
    "trailing-slash": {"initContainer": {"sharedVolumeMountPath": "/lightrun/"}},
    "quantities": {"initContainer": {"resources": {"requests": {"cpu": "0.5"}, "limits": {"cpu": 1, "memory": "1e9"}}}},
    "largest-settings": {"agentConfig": {f"key{n}": "x" * 16384 for n in range(63)}},
    "settings-and-tags-at-the-limit": NEARLY_FULL | {"agentTags": ["é", "ab"]},
    "no-settings": {"agentConfig": {}, "agentTags": None},
    "rollout": {"enabled": False, "rollout": {"strategy": "Immediate", "soak": "0s", "timeout": "1h30m"}},
    "pods": UNNAMED | {"podSelector": {}, "rollout": {"restartPods": True}, "priority": -1},
    "templates": {"agentNameTemplate": "{namespace}/{name}", "agentTagTemplates": ["{kind}", "t:{labels.a.io/b-c}"]},
    "defaults": {"containerSelector": None, "agentEnvVarName": None, "agentTags": None, "agentConfig": {"a": "1"}},
    "root": {"initContainer": {"securityContext": {"runAsUser": 0, "privileged": False}}},
}


def installer(**fields):
    return {"initContainer": fields}


REFUSED = {
    "no-target": (UNNAMED, "spec.workloadName"),
    "name-without-type": ({"workloadType": None}, "spec.workloadName"),
    "two-targets": ({"deploymentName": "other"}, "spec.deploymentName"),
    "name-and-selector": ({"workloadSelector": {}}, "spec.workloadSelector"),
    "pods-and-workloads": (BY_LABEL | {"podSelector": {}}, "spec.podSelector"),
    "pods-and-name": ({"podSelector": {}}, "spec.podSelector"),
    "placeholder": ({"agentNameTemplate": "{nmae}"}, "spec.agentNameTemplate"),
    "open-brace": ({"agentTagTemplates": ["{name"]}, "spec.agentTagTemplates[0]"),
    "large-for-pods": (UNNAMED | {"podSelector": {}, "agentConfig": TOO_LARGE_INLINE}, "spec.agentConfig"),
    "large-with-template": ({"agentNameTemplate": "{name}", "agentConfig": TOO_LARGE_INLINE}, "spec.agentConfig"),
    "one-byte-over-with-tags": (NEARLY_FULL | {"agentTags": ["é", "abc"]}, "spec.agentConfig"),
    "pull-secret": (installer(imagePullSecrets=[{"name": "a,b"}]), "spec.initContainer.imagePullSecrets[0].name"),
    "unknown-type": ({"workloadType": "Pod"}, "spec.workloadType"),
    "in-without-values": (
        BY_LABEL | {"workloadSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}},
        "spec.workloadSelector.matchExpressions[0].values",
    ),
    "no-containers": ({"containerSelector": []}, "spec.containerSelector"),
    "scheme": ({"serverHostname": "https://lightrun.example"}, "spec.serverHostname"),
    "sed-character": ({"serverHostname": "a&b"}, "spec.serverHostname"),
    "newline-in-value": ({"agentConfig": {"a": "1\npinned_certs=x"}}, "spec.agentConfig"),
    "newline-in-key": ({"agentConfig": {"a\nb": "1"}}, "spec.agentConfig"),
    "large-settings": ({"agentConfig": {f"key{n}": "x" * 16384 for n in range(70)}}, "spec.agentConfig"),
    "wide-settings": ({"agentConfig": {f"key{n}": "é" * 16384 for n in range(35)}}, "spec.agentConfig"),
    "strategy": ({"rollout": {"strategy": "Slow"}}, "spec.rollout.strategy"),
    "no-slots": ({"rollout": {"maxConcurrent": 0}}, "spec.rollout.maxConcurrent"),
    "duration": ({"rollout": {"timeout": "10 minutes"}}, "spec.rollout.timeout"),
    "no-time": ({"rollout": {"timeout": "0s"}}, "spec.rollout.timeout"),
    "space-in-flags": ({"agentCliFlags": "--a --b"}, "spec.agentCliFlags"),
    "lone-quote": ({"agentCliFlags": "--a='b"}, "spec.agentCliFlags"),
    "variable": ({"agentEnvVarName": "JAVA OPTS"}, "spec.agentEnvVarName"),
    "secret": ({"secretName": "../other"}, "spec.secretName"),
    "no-secret": ({"secretName": None}, "spec.secretName"),
    "space-in-path": (installer(sharedVolumeMountPath="/light run"), "spec.initContainer.sharedVolumeMountPath"),
    "root-path": (installer(sharedVolumeMountPath="/"), "spec.initContainer.sharedVolumeMountPath"),
    "volume": (installer(sharedVolumeName="Shared_1"), "spec.initContainer.sharedVolumeName"),
    "reserved-volume": (installer(sharedVolumeName="lightrun-secret"), "spec.initContainer.sharedVolumeName"),
    "image": (installer(image="installer:1\n"), "spec.initContainer.image"),
    "pull-policy": (installer(imagePullPolicy="always"), "spec.initContainer.imagePullPolicy"),
    "quantity": (installer(resources={"limits": {"memory": "64MB"}}), "spec.initContainer.resources.limits.memory"),
    "negative": (installer(resources={"limits": {"cpu": -1}}), "spec.initContainer.resources.limits.cpu"),
    "over-limit": (
        installer(resources={"limits": {"memory": "1G"}, "requests": {"memory": "1Gi"}}),
        "spec.initContainer.resources.requests",
    ),
    "privileged": (installer(securityContext={"privileged": True}), "spec.initContainer.securityContext.privileged"),
    "contradiction": (
        installer(securityContext={"runAsUser": 0, "runAsNonRoot": True}),
        "spec.initContainer.securityContext.runAsUser",
    ),
}


@pytest.fixture
def dry_run(cluster, operator):
    def create(obj):
        obj["metadata"]["namespace"] = "default"
        return cluster.plane.client.dry_run().create(AGENT.resource, obj)

    return create


@pytest.mark.parametrize("spec", ACCEPTED.values(), ids=ACCEPTED)
def test_a_good_spec_is_stored_as_written(dry_run, spec):
    assert dry_run(agent(**spec))["spec"] == agent(**spec)["spec"] == AGENT.parse(agent(**spec)).as_given()


@pytest.mark.parametrize(("spec", "field"), REFUSED.values(), ids=REFUSED)
def test_a_bad_spec_is_refused_by_name(dry_run, spec, field):
    with pytest.raises(Invalid) as by_server:
        dry_run(agent(**spec))
    with pytest.raises(ValidationError) as by_model:
        AGENT.parse(agent(**spec))
    assert field in str(by_server.value)
    assert field in describe(by_model.value, "spec")


def test_no_default_is_stored(cluster, dry_run):
    assert dry_run(short_agent())["spec"] == short_agent()["spec"]
    stored = cluster.plane.client.dry_run().create(CLUSTER_AGENT.resource, cluster_agent())
    assert stored["spec"] == cluster_agent()["spec"]


@pytest.mark.parametrize(
    "spec",
    [{"namespaceSelector": None}, {"runtime": "Cobol"}, {"secretName": "a" * 240}, {"agentConfig": TOO_LARGE_INLINE}],
    ids=lambda spec: next(iter(spec)),
)
def test_a_bad_cluster_agent_is_refused_by_name(cluster, operator, spec):
    assert_refused(cluster, CLUSTER_AGENT, merged(cluster_agent(), {"spec": spec}), f"spec.{next(iter(spec))}")


CERTIFICATE = "-----BEGIN CERTIFICATE-----\r\nAAAA\r\n-----END CERTIFICATE-----\r\n"
FOR_LOADERS = {
    "imageEnvVarValue": "/app",
    "ignoreEnvFrom": True,
    "caCertificates": CERTIFICATE * 2,
    "proxyUrl": "http://proxy.example:3128",
}
REFUSED_BY_LOADERS = {
    "agentEnvVarName": "JAVA_TOOL_OPTIONS",
    "agentCliFlags": "--a=1",
    "initContainer": {"sharedVolumeMountPath": "/a:b"},
    "imageEnvVarValue": "a\nb",
    "caCertificates": CERTIFICATE + CERTIFICATE.replace("CERTIFICATE", "PRIVATE KEY"),
    "proxyUrl": "http://user:password@proxy.example:3128",
}
LOADER_KINDS = {"Node": NODE_AGENT, "Python": PYTHON_AGENT}


def both_scopes(runtime, **spec):
    own = merged(agent_for(runtime, **spec), {"metadata": {"namespace": "default"}})
    return [(LOADER_KINDS[runtime], own), (CLUSTER_AGENT, cluster_agent(runtime=runtime, **spec))]


def assert_refused(cluster, definition, bad, field):
    with pytest.raises(Invalid, match=field):
        cluster.plane.client.dry_run().create(definition.resource, bad)
    with pytest.raises(ValidationError) as by_model:
        definition.parse(bad)
    assert field in describe(by_model.value, "spec")


@pytest.mark.parametrize("runtime", LOADER_KINDS)
def test_node_and_python_take_their_own_fields_and_refuse_what_would_not_work(cluster, operator, runtime):
    for definition, good in both_scopes(runtime, agentEnvVarName=VARIABLES[runtime], **FOR_LOADERS):
        assert cluster.plane.client.dry_run().create(definition.resource, good)["spec"] == good["spec"]
        assert definition.parse(good).proxy_url
    for field, value in REFUSED_BY_LOADERS.items():
        for definition, bad in both_scopes(runtime, **{field: value}):
            assert_refused(cluster, definition, bad, f"spec.{field}")


def test_a_cluster_agent_for_java_refuses_those_fields(cluster, operator):
    for field, value in FOR_LOADERS.items():
        assert_refused(cluster, CLUSTER_AGENT, cluster_agent(**{field: value}), f"spec.{field}")


def test_a_name_too_long_for_its_config_map_is_refused(dry_run):
    assert dry_run(agent("a" * 236))
    with pytest.raises(Invalid, match="at most 236"):
        dry_run(agent("a" * 237))


def test_kubectl_explains_the_fields(cluster, operator):
    explained = run(cluster.env, "kubectl", "explain", "lrja.spec.initContainer").stdout
    assert "copies the agent into each pod" in explained
    assert "no description" not in explained
