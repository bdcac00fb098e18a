"""cert-manager's controller and CA injector look after the webhook's certificate."""

import pytest

from kube.client import Patch
from kube.objects import condition_holds
from kubegraft.bundle import CHART
from kubegraft.sandbox.installation import NAMESPACE, RELEASE
from tests.interop.peers import WEBHOOK_HOST, install_crds, peer, processes_of_the_chart
from tests.support.cli import ask, reasons
from tests.support.lightrun import SECRET, agent, opt_in
from tests.support.space import Space, run
from tests.support.waiting import eventually
from tests.support.webhook_tls import Tls

pytestmark = pytest.mark.usefixtures("logs")


@pytest.fixture(scope="module")
def home(request):
    names = "controller", "cainjector"
    programs = {name: peer(f"CERT_MANAGER_{name.upper()}", f"cert-manager's {name}") for name in names}
    crds = peer("CERT_MANAGER_CRDS", "a file or folder with cert-manager's CRDs")
    cluster = request.getfixturevalue("cluster")
    install_crds(cluster, crds)
    cluster.plane.start_controller_manager()
    for name, program in programs.items():
        metrics = f"--metrics-listen-address=127.0.0.1:{cluster.supervisor.free_port()}"
        flags = f"--kubeconfig={cluster.plane.kubeconfig}", "--leader-elect=false", metrics
        cluster.supervisor.start(f"cert-manager-{name}", [program, *flags], cluster.env)
    return Space(cluster, name=NAMESPACE)


def helm_upgrade(home, *flags):
    mode = "--set=certificates.mode=cert-manager"
    run(home.env, "helm", "upgrade", "--install", RELEASE, CHART, "-n", NAMESPACE, mode, *flags)


def renew(home, name):
    """As `cmctl renew` asks for it."""
    certificate = {"apiVersion": "cert-manager.io/v1", "kind": "Certificate", "metadata": {"name": f"{RELEASE}-{name}"}}
    eventually(
        lambda: condition_holds(stored := home.get(certificate), "Ready") and not condition_holds(stored, "Issuing")
    )
    revision = home.get(certificate)["status"]["revision"]
    issuing = {"type": "Issuing", "status": "True", "reason": "ManuallyTriggered", "message": "by a test"}
    change = [{"op": "add", "path": "/status/conditions/-", "value": issuing}]
    home.patch(certificate, change, kind=Patch.JSON, subresource="status")
    eventually(lambda: home.get(certificate)["status"]["revision"] > revision)


def test_no_admission_fails_from_the_first_issue_through_renewals_and_an_upgrade(home):
    helm_upgrade(home)
    with processes_of_the_chart(home.cluster) as operator:
        opt_in(space := Space(home.cluster))
        space.create(SECRET, agent())
        tls = Tls(space, operator, WEBHOOK_HOST)
        tls.wait_until_consistent()
        assert "ca.key" not in tls.stored()
        served, authorities, pid = {tls.served()}, {tls.stored()["ca.crt"]}, operator.webhook.process.pid

        with tls.traffic():
            for name in ("webhook", "ca", "webhook"):
                renew(home, name)
                eventually(lambda: tls.served() == tls.stored()["tls.crt"])
                eventually(lambda: tls.stored()["ca.crt"] in tls.bundles().pop())
                served.add(tls.served())
                authorities.add(tls.stored()["ca.crt"])
            helm_upgrade(home, "--set=webhook.timeoutSeconds=6")
        assert (len(served), len(authorities), operator.webhook.process.pid) == (3, 2, pid)

        report = ask(home.cluster, "doctor", status=None)
        assert set(reasons(report)) == {"PodsNotReady"}  # there is no node
