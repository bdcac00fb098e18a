"""ArmadaCharts and Installers in a process of their own, under the chart's roles."""

import signal
import ssl
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import groupby

import pytest

from certs.issuing import issue_authority, issue_leaf
from kube.objects import Key, utcnow
from kubegraft.bundle import CHART
from kubegraft.sandbox.installation import CERTIFICATE_SECRET, NAMESPACE, render
from kubegraft.sandbox.sandbox import bare_cluster, installed
from tests.support import chart, lightrun
from tests.support.armada import Releases, hook
from tests.support.armada import chart as packaged
from tests.support.audit import Audit, lease_renewals
from tests.support.chart import APART
from tests.support.cli import ask
from tests.support.features import MANAGED, Catalogue
from tests.support.installer import installer, reached
from tests.support.releases import ROOT, importing_from
from tests.support.reviews import metric
from tests.support.space import Space, kubegraft
from tests.support.waiting import eventually
from tests.support.web import serving

pytestmark = pytest.mark.slow

CONTROLLER, RELEASE_CONTROLLER = "kubegraft-controller", "kubegraft-release-controller"
SHORT_LEASES = {"KUBEGRAFT_LEASE_SECONDS": "7"}


@contextmanager
def running(cluster, values, source=CHART):
    with installed(cluster, values, source) as installation:
        try:
            yield installation
        finally:
            logs = "".join(f"--- {log.name}\n{log.read_text()}" for log in cluster.folder.glob("*controller.log"))
            print(logs[-20_000:])
    assert "Traceback" not in logs


def leads(replica):
    return metric(replica, "kubegraft_leader") == 1


def may(cluster, account, verb, resource, namespace="", name=""):
    plural, _, group = resource.partition(".")
    spec = {
        "user": f"system:serviceaccount:{NAMESPACE}:{account}",
        "groups": ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{NAMESPACE}"],
        "resourceAttributes": {"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": name},
    }
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return cluster.plane.client.request("POST", path, body={"spec": spec})["status"]["allowed"]


def run_hook(cluster, installation, values, component):
    """The chart's own command line, as the hook's own account."""
    objects = chart.render(cluster.binaries / "helm", values)
    own = [obj for obj in objects if obj["metadata"]["name"].startswith(f"kubegraft-{component}")]
    (runner,) = (obj for obj in own if obj["kind"] in ("Job", "Pod"))
    home, account = Space(cluster, name=NAMESPACE), Key(NAMESPACE, f"kubegraft-{component}")
    for obj in own:
        if obj is not runner:
            home.client.apply(home.locate(obj)[0], obj)
    eventually(lambda: may(cluster, account.name, "get", "leases.coordination.k8s.io", NAMESPACE, CONTROLLER))
    (container,) = runner["spec"].get("template", runner)["spec"]["containers"]
    # There is no Service, and no Deployment for the hook to scale down.
    arguments = [each.replace("--webhook", "--no-webhook") for each in container["args"]]
    if component == "cleanup":
        installation.controller.process.stop()
    return kubegraft(cluster.env | {"KUBECONFIG": str(cluster.plane.kubeconfig_for(account))}, *arguments).stdout


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """An HTTPS site, and the file of the CA that signed its certificate."""
    folder, authority = tmp_path_factory.mktemp("company"), issue_authority(utcnow(), timedelta(days=1))
    leaf = issue_leaf(authority, ["127.0.0.1"], utcnow(), timedelta(days=1))
    (folder / "tls.pem").write_bytes(leaf.certificate_pem + leaf.key_pem)
    (folder / "ca.crt").write_bytes(authority.certificate_pem)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "tls.pem")
    with serving(tls=tls) as site:
        site.url = site.url.replace("http:", "https:")
        yield site, folder / "ca.crt"


@pytest.fixture(scope="module")
def apart(binaries, company):
    values = APART | {"controller": {"env": [{"name": "REQUESTS_CA_BUNDLE", "value": str(company[1])}]}}
    with bare_cluster(binaries) as cluster:
        cluster.env.pop("REQUESTS_CA_BUNDLE", None)  # in the sandbox, this machine's would win
        with running(cluster, values) as installation:
            eventually(lambda: leads(installation.release_controller))
            yield cluster, installation


def test_each_account_has_only_its_own_rights(apart):
    cluster, _ = apart
    writes = "create", "update", "patch", "delete"

    def who(verbs, *what):
        return [
            each for each in (CONTROLLER, RELEASE_CONTROLLER) if any(may(cluster, each, verb, *what) for verb in verbs)
        ]

    assert who(["impersonate"], "serviceaccounts", "default") == [RELEASE_CONTROLLER]
    assert who(["impersonate"], "users") == who(["impersonate"], "groups") == []
    for resource in ("armadacharts.armada.airshipit.org", "installers.installer.devtron.ai"):
        assert who(writes, resource, "default") == [RELEASE_CONTROLLER]
    for resource in ("deployments.apps", "statefulsets.apps", "daemonsets.apps", "cronjobs.batch", "pods"):
        assert who(writes, resource, "default") == [CONTROLLER]
    assert who(writes, "mutatingwebhookconfigurations.admissionregistration.k8s.io", "", "kubegraft") == [CONTROLLER]
    assert who(writes, "secrets", *CERTIFICATE_SECRET) == [CONTROLLER]
    for name in (CONTROLLER, RELEASE_CONTROLLER):
        assert who(["update", "patch", "delete"], "leases.coordination.k8s.io", NAMESPACE, name) == [name]

    # What docs/security.md warns of.
    assert may(cluster, RELEASE_CONTROLLER, "list", "secrets", NAMESPACE)
    assert may(cluster, RELEASE_CONTROLLER, "impersonate", "serviceaccounts", NAMESPACE, CONTROLLER)
    assert may(cluster, CONTROLLER, "patch", "deployments.apps", NAMESPACE, RELEASE_CONTROLLER)


def test_both_kinds_work_there_with_the_controllers_ca_bundle_and_a_feature_sees_the_chart(apart, company):
    (cluster, installation), (site, _) = apart, company
    space = Space(cluster)
    releases = Releases(space, site)
    releases.account()
    with closing(Catalogue(space)) as c:
        space.patch(releases.create("web"), {"metadata": {"labels": c.release_labels("app")}})
        c.expect(c.feature("app"), MANAGED)
    reached(space, space.create(installer(url=site.put("/script", "x = 1;"))), "Applied")
    for kind in ("ArmadaChart", "Installer"):
        passes = f'kubegraft_reconcile_duration_seconds_count{{kind="{kind}"}}'
        assert metric(installation.controller, passes) == 0 < metric(installation.release_controller, passes)
    assert not any("forbidden" in replica.process.log.read_text() for replica in installation.replicas)


def test_doctor_and_selftest_look_at_both_leaders(apart):
    cluster, installation = apart
    lightrun.opt_in(Space(cluster))
    checks = [
        (check["name"], check["message"]) for check in ask(cluster, "doctor")["checks"] if check["result"] == "passed"
    ]
    assert any(name == "Leader" and f"holds Lease {RELEASE_CONTROLLER}" in message for name, message in checks)
    assert any(name == "Permissions" and message.startswith(RELEASE_CONTROLLER) for name, message in checks)
    assert ("Release", f"kubegraft in {NAMESPACE}, with lightrun, feature, installer, armada, oapserver") in checks
    assert "ok: a release controller is renewing" in run_hook(cluster, installation, APART, "selftest")

    installation.release_controller.process.stop()
    try:
        (fault,) = (check for check in ask(cluster, "doctor", status=1)["checks"] if check["result"] == "failed")
    finally:
        installation.release_controller.start()
    assert fault["message"] == f"no controller is renewing Lease {RELEASE_CONTROLLER}"


def test_neither_stops_when_the_other_does(apart, site):
    cluster, installation = apart
    space = Space(cluster)
    releases = Releases(space, site)
    releases.account()
    installation.controller.process.stop()
    releases.create("web")
    releases.deployed("web", 1)
    installation.controller.start()
    eventually(lambda: leads(installation.controller))
    assert "lost the Lease" not in installation.release_controller.process.log.read_text()

    installation.release_controller.process.stop(signal.SIGKILL)
    try:
        lightrun.opt_in(space)
        space.create(lightrun.SECRET, lightrun.workload(), lightrun.agent())
        space.settled(lightrun.agent())
    finally:
        installation.release_controller.start()


def test_in_namespaced_mode_with_only_these_kinds_until_the_hook_cleans_up(binaries, site):
    values = APART | {"namespaces": ["one"], "kinds": {name: {"enabled": False} for name in ("feature", "oapserver")}}
    alone = values | {"kinds": values["kinds"] | {"lightrun": {"enabled": False}}}
    with bare_cluster(binaries, SHORT_LEASES) as cluster, running(cluster, values) as installation:
        # The sandbox cannot start without a webhook, so that kind goes afterwards.
        installation.controller.process.stop()
        installation.apply(render(binaries / "helm", alone, cluster.env), cluster.env)
        installation.controller = installation.launch("controller", "idle-controller").start()
        eventually(lambda: leads(installation.controller))
        releases = Releases(Space(cluster, name="one"), site)
        releases.account()
        releases.create("web")
        assert releases.deployed("web", 1)["metadata"]["finalizers"]
        assert "kubegraft_queue_depth{" not in installation.controller.get("/metrics")[1]
        for verb, resource in (("impersonate", "serviceaccounts"), ("list", "secrets")):
            assert [may(cluster, RELEASE_CONTROLLER, verb, resource, each) for each in ("one", NAMESPACE)] == [
                True,
                False,
            ]
            assert not may(cluster, CONTROLLER, verb, resource, "one")

        assert "Nothing of kubegraft's is left" in run_hook(cluster, installation, alone, "cleanup")
        assert installation.release_controller.process.running
        assert not leads(installation.release_controller)
        assert not releases.get("web")["metadata"].get("finalizers")
        assert releases.history("web") == {1: "deployed"}


def test_turning_it_on_and_off_never_lets_two_processes_act(binaries, release, site, tmp_path):
    """From a release, with a script and a helm under way. Each old pod stays up for as long as it could."""
    audit, beats = Audit(tmp_path), tmp_path / "beats"
    values = {"kinds": {"installer": {"shellNamespaces": ["shell"]}}}

    def runs():
        """A run that overlapped another would show up more than once."""
        return [pid for pid, _ in groupby(beats.read_text().split())]

    with bare_cluster(binaries, SHORT_LEASES, audit.flags) as cluster:
        # The last run outlives the controller that the sandbox kills, so it ends with the sandbox's folder.
        script = f'x = shellScript "while test -d {cluster.folder}; do echo $$ >> {beats}; sleep 0.02; done";'
        as_released, env = replace(cluster, env=importing_from(release, cluster.env)), importing_from(ROOT, cluster.env)
        with running(as_released, values, release / "charts/kubegraft") as installation:
            space = Space(cluster, name="shell")
            releases = Releases(space, site)
            releases.account()
            space.create(installer(url=site.put("/script", script)))
            releases.create("web", packaged(hook=hook("pre-install,pre-upgrade")))
            first_hook = releases.pod("web-hook")
            eventually(runs)

            installation.apply(render(binaries / "helm", values | APART, env), env)
            delegate = installation.launch("release-controller").start()
            delegating = installation.launch("controller", "delegating-controller").start()
            lease_renewals(space.client, 3)
            assert (leads(installation.controller), leads(delegate), len(runs())) == (True, False, 1)
            installation.controller.process.stop()
            eventually(lambda: len(runs()) >= 2)
            releases.pod("web-hook", other_than=first_hook)
            releases.set_pod("web-hook", "Succeeded")
            releases.settled("web")

            # As with a GitOps tool that does not prune, the release controller keeps its pod and its rights.
            installation.apply(render(binaries / "helm", values, env), env)
            whole = installation.launch("controller", "whole-controller").start()
            lease_renewals(space.client, 3)
            assert (leads(whole), leads(delegate), len(runs())) == (False, True, 2)
            delegating.process.stop()
            eventually(lambda: len(runs()) >= 3)
            releases.change("web", packaged(), values={"greeting": "again"})
            releases.settled("web")
            assert releases.greeting("web") == "again"
            assert (leads(whole), leads(delegate), delegate.process.running, len(runs())) == (True, False, True, 3)

    writers = [
        entry["user"]["username"].rpartition(":")[2]
        for entry in sorted(audit.requests(), key=lambda entry: entry["requestReceivedTimestamp"])
        if entry["verb"] not in ("get", "list", "watch") and entry.get("objectRef", {}).get("namespace") == space.name
    ]
    assert [name for name, _ in groupby(writers)] == [CONTROLLER, RELEASE_CONTROLLER, CONTROLLER]
