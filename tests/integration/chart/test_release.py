"""The chart as a Helm release, on an API server without a node. Pods and hooks run in tests/e2e."""

import shutil

import orjson
import pytest

from crds.lightrun import AGENT
from kube.objects import Key
from kube.resources import CRDS, DEPLOYMENTS, MUTATING_WEBHOOKS
from kubegraft.bundle import CHART
from kubegraft.sandbox.sandbox import bare_cluster, installed
from tests.support.chart import APART, CA_BUNDLE
from tests.support.lightrun import ENABLED, SECRET, agent, installer_of, opt_in, workload
from tests.support.space import Space
from tests.support.waiting import eventually

CRD, REGISTRATION = Key("", str(AGENT.resource)), Key("", "kubegraft")
CRD_FOLDER = CHART.parents[1] / "crds"


def test_install_upgrade_rollback_and_uninstall(home, tmp_path):
    client = home.client
    older = shutil.copytree(CHART, tmp_path / "older")
    crd_file = older / "files/crds/lightrun/lightrunjavaagents.yaml"
    crd_file.write_text(crd_file.read_text().replace("agentEnvVarFallback:", "somethingOlder:"))
    done = home.helm("install", "kubegraft", older, values={})
    assert "kubectl label namespace" in done.stdout
    assert "PodSecurity" not in done.stderr
    assert len(home.items(DEPLOYMENTS)) == 2

    # As the controller does.
    registration = client.get(MUTATING_WEBHOOKS, REGISTRATION)
    for entry in registration["webhooks"]:
        entry["clientConfig"]["caBundle"] = "YnVuZGxl"
    client.replace(MUTATING_WEBHOOKS, registration)

    assert "agentEnvVarFallback" not in str(client.get(CRDS, CRD)["spec"])
    home.helm("upgrade", "kubegraft", CHART, values={"webhook": {"timeoutSeconds": 7}})
    assert "agentEnvVarFallback" in str(client.get(CRDS, CRD)["spec"])
    for command, timeout in ((["status", "kubegraft"], 7), (["rollback", "kubegraft", "1"], 5)):
        home.helm(*command)
        entries = client.get(MUTATING_WEBHOOKS, REGISTRATION)["webhooks"]
        assert [entry["timeoutSeconds"] for entry in entries] == [timeout, timeout, 2]
        assert {entry["clientConfig"]["caBundle"] for entry in entries} == {"YnVuZGxl"}

    home.create(agent())
    home.helm("uninstall", "kubegraft", "--no-hooks")
    assert home.items(DEPLOYMENTS) == []
    assert home.find(agent())
    assert "will not upgrade it" not in home.helm("install", "kubegraft", CHART, values={}).stdout


def test_reused_values_of_an_older_release_can_turn_the_release_controller_on_and_off(home, release):
    def deployments():
        return {each["metadata"]["name"]: each["spec"]["template"]["spec"] for each in home.items(DEPLOYMENTS)}

    def upgrade(values):
        done = home.helm(
            "upgrade", "kubegraft", CHART, "--reuse-values", "-f-", stdin=orjson.dumps(values).decode() + "\n"
        )
        assert "PodSecurity" not in done.stderr

    proxy = {"name": "HTTPS_PROXY", "value": "http://proxy.example:3128"}
    older = {"kinds": {"armada": {"enabled": True}}, "crds": {"install": False}, "controller": {"env": [proxy]}}
    home.helm("install", "kubegraft", release / "charts/kubegraft", values=older)
    upgrade({})
    before = deployments()
    assert before.keys() == {"kubegraft-controller", "kubegraft-webhook"}

    upgrade(APART | {"controller": {name: CA_BUNDLE[name] for name in ("extraVolumes", "extraVolumeMounts")}})
    pod = deployments()["kubegraft-release-controller"]
    (container,) = pod["containers"]
    assert proxy in container["env"]
    assert (container["resources"]["limits"], pod["nodeSelector"]) == ({"memory": "512Mi"}, {"pool": "a"})
    assert container["volumeMounts"][1:] == CA_BUNDLE["extraVolumeMounts"]

    upgrade({"releaseController": {"enabled": False}, "controller": {"extraVolumes": [], "extraVolumeMounts": []}})
    assert deployments() == before
    assert "release-controller" not in home.kubectl("get", "sa,svc,pdb,netpol,roles,clusterroles", "-oname").stdout


def test_an_upgrade_keeps_what_aks_has_added_to_the_selectors_and_opts_out_of_more(home, release):
    home.helm("install", "kubegraft", release / "charts/kubegraft", values={})
    registration = home.client.get(MUTATING_WEBHOOKS, REGISTRATION)
    added = {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}
    for entry in registration["webhooks"]:
        entry["namespaceSelector"]["matchExpressions"].append(added)
    home.client.writing_as("admissionsenforcer").replace(MUTATING_WEBHOOKS, registration)

    for timeout in (6, 7):
        home.helm("upgrade", "kubegraft", CHART, values={"webhook": {"timeoutSeconds": timeout}})
        upgraded = home.client.get(MUTATING_WEBHOOKS, REGISTRATION)
        assert upgraded["metadata"]["annotations"]["admissions.enforcer/disabled"] == "true"
        for before, after in zip(registration["webhooks"], upgraded["webhooks"], strict=False):
            assert (after["namespaceSelector"], after["timeoutSeconds"]) == (before["namespaceSelector"], timeout)


def test_the_operator_deploys_in_its_own_labelled_namespace_with_the_webhook_down(home):
    home.label(ENABLED)
    strict = {"webhook": {"failurePolicy": "Fail"}}
    home.helm("install", "kubegraft", CHART, values=strict)
    other = Space(home.cluster, ENABLED)
    eventually(
        lambda: "failed calling webhook" in other.apply(workload(), flags=["--dry-run=server"], check=False).stderr
    )
    home.helm("upgrade", "kubegraft", CHART, values=strict | {"logLevel": "debug"})
    assert {each["metadata"]["generation"] for each in home.items(DEPLOYMENTS)} == {2}
    Space(home.cluster, name="kube-system").label(ENABLED)
    assert Space(home.cluster, name="kube-system").apply(workload(), flags=["--dry-run=server"]).stdout


def test_crds_applied_beforehand_are_left_to_their_owner(home):
    home.kubectl("apply", "-f", CRD_FOLDER)
    assert "will not upgrade it" in home.helm("install", "kubegraft", CHART, values={}).stdout
    assert "helm" not in str(home.client.get(CRDS, CRD)["metadata"]["annotations"].keys())


def test_upstreams_crd_stops_the_install_until_it_is_replaced(home):
    theirs = AGENT.manifest() | {"metadata": {"name": CRD.name}}
    theirs["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": True,
    }
    home.client.writing_as("helm").create(CRDS, theirs)
    assert "docs/migrating.md" in home.helm("install", "kubegraft", CHART, values={}, check=False).stderr
    home.kubectl("apply", "--server-side", "--force-conflicts", "-f", CRD_FOLDER / "lightrunjavaagents.yaml")
    home.helm("install", "kubegraft", CHART, values={})


@pytest.mark.slow
def test_namespaced_mode_works_under_its_own_roles(binaries):
    with bare_cluster(binaries) as cluster, installed(cluster, {"namespaces": ["one", "two"]}) as operator:
        for name in ("one", "two"):
            opt_in(inside := Space(cluster, name=name))
            inside.create(SECRET, workload(), agent())
            inside.settled(agent())
        outside = Space(cluster, ENABLED)
        assert installer_of(outside.create(SECRET, agent(), workload())) is None
        account = "--as=system:serviceaccount:kubegraft-system:kubegraft-controller"
        assert outside.kubectl("auth", "can-i", "list", "secrets", account, check=False).stdout == "no\n"
        assert "forbidden" not in operator.controller.process.log.read_text()

        # As when a listed namespace is deleted: the others must not wait for it after a restart.
        Space(cluster, name="one").kubectl("delete", "rolebindings", "--all")
        for replica in (operator.webhook, operator.controller):
            replica.process.stop()
            replica.start()
        inside.patch(agent(), {"spec": {"agentTags": ["later"]}})
        inside.settled(agent())
