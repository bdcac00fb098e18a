"""SkyWalking's real Java agent in a real JVM. The backend is a stand-in, unless OAP_HOME gives a real one."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import urllib3

from kube import manifests
from kube.client import Patch
from kube.objects import condition_holds
from kube.resources import MUTATING_WEBHOOKS, SERVICES
from kubegraft.bundle import EXAMPLES
from tests.e2e.builder import sh
from tests.e2e.images import INSTALLER, JAVA, PYTHON, SKYWALKING_INSTALLER
from tests.e2e.release import HOST, PATIENCE, ready_pods
from tests.support import lightrun
from tests.support.cli import ask
from tests.support.collector import Collector
from tests.support.oapserver import child, server, variables
from tests.support.skywalking import LOCKED_DOWN, OPTIONS, app, deployment, opt_in, sw_agent
from tests.support.waiting import eventually

AGENT = sw_agent(javaSidecar={"image": SKYWALKING_INSTALLER}, optionalPlugins=["webflux"])


@pytest.fixture(scope="module")
def _switched_on(_release):
    _release.upgrade({"kinds": {"skywalking": {"enabled": True}}})
    yield
    _release.upgrade()


@pytest.fixture
def shop(_switched_on, space):
    opt_in(space)
    return space


def service(space, address, name="checkout", annotations=None, **fields):
    """The node has no DNS, so the pod is told where the server's name leads."""
    aliases = [{"ip": address, "hostnames": [f"sw-oap.{space.name}"]}]
    container = app(image=JAVA, securityContext=LOCKED_DOWN, **fields)
    return deployment(
        container, name=name, annotations=annotations, hostAliases=aliases, terminationGracePeriodSeconds=0
    )


def test_the_agent_registers_beside_the_users_options_and_lightruns_agent(shop):
    shop.label({"pod-security.kubernetes.io/enforce": "restricted"})
    lightrun.opt_in(shop)
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "jvm"}}
    java = lightrun.agent(workloadName="checkout", initContainer={"image": INSTALLER})
    shop.create(lightrun.SECRET, java, settings | {"data": {"JAVA_TOOL_OPTIONS": "-Dflavour=env-from"}})
    shop.settled(java, "False", "WorkloadNotFound")
    awkward = "one, two = three"
    literal = service(
        shop,
        HOST,
        annotations={f"{OPTIONS}agent.instance_name": awkward},
        env=variables(JAVA_TOOL_OPTIONS="-Dflavour=literal"),
    )
    by_reference = service(shop, HOST, "cart", envFrom=[{"configMapRef": {"name": "jvm"}}])

    with Collector(f"{HOST}:11800") as collector:
        shop.apply(server(instances=0), AGENT, literal, by_reference)
        eventually(lambda: {name for name, _ in collector.instances} == {"checkout", "cart"}, PATIENCE)
        assert ("checkout", awkward) in collector.instances

    for name, flavour in (("checkout", "literal"), ("cart", "env-from")):
        log = eventually(
            lambda name=name: "started with" in (text := shop.kubectl("logs", f"deployment/{name}").stdout) and text
        )
        assert f"started with flavour {flavour}" in log
        assert ("stand-in agent loaded" in log) == (name == "checkout")
    listing = shop.kubectl("exec", "deployment/cart", "--", "ls", "/sky/agent/plugins", "/sky/agent/logs").stdout
    assert [each in listing for each in ("apm-webflux.jar", "skywalking-api.log", "gson")] == [True, True, False]
    assert shop.settled(AGENT, "True", "Injected")["status"]["injectedPods"] == 2
    shop.settled(java)
    shop.delete(java)


def test_a_missing_image_keeps_one_pod_waiting_and_the_next_starts_without_the_agent(shop):
    agent = sw_agent(javaSidecar={"image": "localhost/absent:1"})
    shop.apply(agent, service(shop, HOST))
    shop.settled(agent, "False", "InstallerFailed")
    shop.kubectl("delete", "pods", "--all")
    (running,) = eventually(lambda: ready_pods(shop, "app=checkout"), PATIENCE)
    assert "initContainers" not in running["spec"]


@pytest.fixture
def oap(tmp_path):
    """What a pod needs to run the installation in OAP_HOME, whose folders are config and oap-libs."""
    if not (home := os.environ.get("OAP_HOME")):
        pytest.skip("set OAP_HOME to an installation of OAP 10.1.0")
    sh(
        "/usr/lib/jvm/default-java/bin/jlink",
        "--add-modules=java.se,jdk.unsupported,jdk.management,jdk.crypto.ec,jdk.zipfs",
        f"--output={tmp_path}/java",
    )
    folders = {
        "/skywalking/config": Path(home, "config"),
        "/skywalking/oap-libs": Path(home, "oap-libs"),
        "/opt/java": tmp_path / "java",
    }
    main = "org.apache.skywalking.oap.server.starter.OAPServerStartUp"
    start = f'exec /opt/java/bin/java $JAVA_OPTS -cp "config:oap-libs/*" {main}'
    mounts = [{"name": Path(path).name, "mountPath": path, "readOnly": True} for path in folders]
    return {
        "containers": [
            {"name": "oap", "workingDir": "/skywalking", "command": ["sh", "-c", start], "volumeMounts": mounts}
        ],
        "volumes": [
            {"name": Path(path).name, "hostPath": {"path": str(source.resolve())}} for path, source in folders.items()
        ],
        "terminationGracePeriodSeconds": 0,
    }


@pytest.mark.timeout(1500)
def test_a_real_server_shows_the_agents_service(oap, shop):
    (alarms,) = manifests.load_all((EXAMPLES / "skywalking-alarms.yaml").read_text())
    zipkin = variables(SW_RECEIVER_ZIPKIN="default", SW_QUERY_ZIPKIN="default")
    backend = server(version="10.1.0", image=PYTHON, instances=0, config=zipkin, startupTimeoutSeconds=900)
    shop.apply(alarms, backend, AGENT)
    shop.settled(alarms)
    # An OAPServer sets no command, so this one is left in place.
    shop.patch(child(), {"spec": {"template": {"spec": oap}}}, kind=Patch.STRATEGIC)
    shop.patch(backend, {"spec": {"instances": 1}})
    eventually(lambda: ready_pods(shop, "app=oap"), 900)
    eventually(lambda: condition_holds(shop.get(backend), "Ready"))
    address = shop.get(child(SERVICES))["spec"]["clusterIP"]
    shop.create(service(shop, address))

    def get(port, path, method="GET", **options):
        try:
            return urllib3.request(method, f"http://{address}:{port}{path}", timeout=20, **options).json()
        except urllib3.exceptions.HTTPError as error:
            raise OSError from error

    def services():
        now = datetime.now(UTC)
        start, end = (f"{now + timedelta(hours=hours):%Y-%m-%d %H%M}" for hours in (-1, 1))
        query = f'{{ getAllServices(duration: {{start: "{start}", end: "{end}", step: MINUTE}}) {{ name }} }}'
        return [
            each["name"] for each in get(12800, "/graphql", "POST", json={"query": query})["data"]["getAllServices"]
        ]

    assert eventually(services, PATIENCE) == ["checkout"]
    assert (
        get(9090, "/api/v1/labels")["status"] == get(3100, "/loki/api/v1/labels?start=0&end=1")["status"] == "success"
    )
    assert get(9412, "/zipkin/api/v2/services") == []
    assert (
        "slow_service_rule"
        in shop.kubectl("exec", "deployment/sw-oap", "--", "cat", "config/alarm-settings.yml").stdout
    )
    assert shop.settled(alarms)["status"]["ready"] == 1
    shop.delete(backend)


def test_the_webhook_serves_this_agent_alone_where_lightruns_are_off(shop, release):
    release.upgrade({"kinds": {"lightrun": {"enabled": False}, "skywalking": {"enabled": True}}})
    release.helm("test", "kubegraft")
    opt_in(shop)
    report = eventually(lambda: ask(shop.cluster, "doctor", status=0))
    admissions = [each["message"].split()[1] for each in report["checks"] if each["name"] == "Admission"]
    assert admissions == ["skywalking"]
    release.helm("uninstall", "kubegraft")
    assert list(shop.client.items(MUTATING_WEBHOOKS)) == []
