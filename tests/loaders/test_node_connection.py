"""The key goes to the pinned server alone, and no server can harm the application."""

import base64
import socket

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from tests.loaders.node_app import LEFT_OUT, registered, snapshot
from tests.support.connect_proxy import ConnectProxy
from tests.support.lightrun_server import KEY, LightrunServer
from tests.support.waiting import eventually

WRONG_PIN = "0" * 64
UNCHECKED = {"NODE_TLS_REJECT_UNAUTHORIZED": "0", "NO_CHECK_CERTIFICATE": "true", "NODE_NO_WARNINGS": "1"}


def refusal(job, server):
    """The job's one line about a server that was never sent anything."""
    eventually(lambda: job.stderr and server.connections)
    assert (job.finish(), job.stdout, server.authorizations) == (3, "done\n", [])
    (line,) = job.stderr.splitlines()
    return line.removeprefix(f"kubegraft: the Lightrun agent does not trust {server.address}: ")


def test_a_wrong_pin_is_refused_whatever_switches_the_check_off(node_pod, server):
    node_pod.install(pin=WRONG_PIN, config=f"noCheckCertificate=true\npinned_certs={server.pin}\n")
    job = node_pod.start("node", "job.cjs", **UNCHECKED)
    assert refusal(job, server) == f"its pin is {server.pin}, which is not pinned_cert_hash"


def test_plain_injection_lets_a_variable_switch_the_check_off(node_pod, server):
    node_pod.install(pin=WRONG_PIN)
    node_pod.start("node", "job.cjs", plain=True, **UNCHECKED)
    eventually(lambda: f"Bearer {KEY}" in server.authorizations)


def test_the_agents_built_in_pin_is_not_trusted(node_pod, server):
    """Nobody here has the key of the real one, so the stand-in's is put in its place."""
    node_pod.install(pin=WRONG_PIN)
    with (node_pod.agent / "node_modules/lightrun/build/src/agent/config.js").open("a") as defaults:
        defaults.write(f"\n;exports.defaultConfig.pinnedCerts[1] = '{server.pin}';")
    assert refusal(node_pod.start("node", "job.cjs"), server).startswith("its pin is")
    node_pod.start("node", "job.cjs", plain=True)
    eventually(lambda: f"Bearer {KEY}" in server.authorizations)


def test_an_ec_key_is_pinned_as_any_other(node_pod):
    with LightrunServer(key=ec.generate_private_key(ec.SECP256R1())) as server:
        node_pod.install(server, pin=WRONG_PIN)
        assert refusal(node_pod.start("node", "job.cjs"), server).startswith(f"its pin is {server.pin}")
        node_pod.install(server, pin=f"{WRONG_PIN}, {server.pin.upper()}")
        node_pod.start("node", "job.cjs")
        registered(server)


def test_the_right_pin_still_needs_a_trusted_chain(node_pod, server):
    node_pod.install(LIGHTRUN_CA="")
    assert refusal(node_pod.start("node", "job.cjs"), server).startswith("unable to verify the first certificate")
    node_pod.write("ca.pem", server.ca_pem)
    node_pod.start("node", "job.cjs", NODE_EXTRA_CA_CERTS="ca.pem")
    registered(server)


def test_the_applications_variables_and_agent_config_redirect_nothing(node_pod, server):
    with LightrunServer() as other, ConnectProxy(other.address) as proxy:
        host, port = proxy.url.removeprefix("http://").split(":")
        config = f"apiEndpoint={other.address}\ncom.lightrun.secret=x\nproxy_host={host}\nproxy_port={port}\n"
        node_pod.install(config=config, tags=["ours"], LIGHTRUN_SERVER=f"{server.address}/company/acme")
        env = {"LIGHTRUN_API_ENDPOINT": other.address, "LIGHTRUN_TAGS": "theirs", "https_proxy": proxy.url}
        node_pod.start("node", "job.cjs", **env)
        assert registered(server).tags == ["ours"]
        assert (server.paths[0], other.paths, proxy.requests) == ("/company/acme/debuggees/register", [], [])


def test_a_proxy_carries_a_snapshot_and_never_sees_the_key(node_pod, server):
    with ConnectProxy(server.address) as proxy:
        # Nothing listens on that port, so only the proxy leads to the server.
        node_pod.install(LIGHTRUN_SERVER="localhost:1", LIGHTRUN_PROXY=proxy.url.replace("//", "//me:p%40ss@"))
        assert snapshot(server, node_pod.start("node", "service.cjs"))["total"] == "42"
        assert {request[:2] for request in proxy.requests} == {("CONNECT", "localhost:1")}
        assert proxy.requests[0][2]["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
        assert KEY not in str(proxy.requests)


def test_the_pin_is_enforced_through_a_proxy(node_pod, server):
    with ConnectProxy(server.address) as proxy:
        node_pod.install(pin=WRONG_PIN, LIGHTRUN_PROXY=proxy.url)
        assert refusal(node_pod.start("node", "job.cjs"), server).startswith("its pin is")
        assert proxy.requests


@pytest.mark.parametrize("secured", [False, True])
def test_a_script_ends_while_it_polls_through_a_proxy(node_pod, server, secured):
    with ConnectProxy(server.address, tls=secured and server.tls) as proxy:
        node_pod.install(LIGHTRUN_PROXY=proxy.url)
        job = node_pod.start("node", "job.cjs")
        eventually(lambda: registered(server).polls == 2)
        assert (job.finish(), job.stderr) == (3, "")
        assert proxy.requests


def test_a_script_ends_after_reaching_the_servers_second_address(node_pod, server):
    node_pod.write("hosts", "::1 localhost\n127.0.0.1 localhost\n")
    node_pod.install(LIGHTRUN_SERVER=server.address.replace("127.0.0.1", "localhost"))
    job = node_pod.start("node", "job.cjs", mounts="mount --bind hosts /etc/hosts")
    eventually(lambda: registered(server).polls == 2)
    assert (job.finish(), job.stderr) == (3, "")


def test_an_unusable_proxy_is_not_bypassed_or_shown(node_pod, server):
    node_pod.install(LIGHTRUN_PROXY="socks5://me:password@127.0.0.1:1")
    job = node_pod.start("node", "job.cjs")
    assert eventually(lambda: job.stderr) == f"{LEFT_OUT}the proxy is not a valid address\n"
    assert (job.finish(), server.paths) == (3, [])


def test_a_hanging_server_delays_no_shutdown(node_pod, server):
    server.hanging = True
    service = node_pod.start("node", "service.cjs")
    eventually(lambda: server.paths)
    assert service.get() == "42"
    service.popen.terminate()
    assert (service.finish(), service.stdout.split()[-1], service.stderr) == (0, "drained", "")


@pytest.mark.parametrize("trouble", ["refuses", "drops packets", "stays silent"])
def test_a_script_ends_whatever_the_server_does_with_a_connection(node_pod, trouble):
    with socket.socket() as listener, socket.socket() as filler:
        listener.bind(("127.0.0.1", 0))
        if trouble != "refuses":
            listener.listen(0)
        if trouble == "drops packets":
            filler.connect(listener.getsockname())  # Linux ignores a SYN while the backlog is full
        node_pod.install(LIGHTRUN_SERVER=f"127.0.0.1:{listener.getsockname()[1]}")
        job = node_pod.start("node", "job.cjs")
        eventually(lambda: "Debugger is attached" in node_pod.logs())
        assert (job.finish(), job.stdout, job.stderr) == (3, "done\n", "")


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("/register", (401, {})),
        ("/register", (200, "<html>")),
        ("/blacklist", (500, None)),
        ("/breakpoints", (200, None)),
        ("/breakpoints", (200, {"breakpoints": [{"id": "b"}, None]})),
        ("/breakpoints", None),
    ],
)
def test_a_senseless_answer_does_no_harm(node_pod, server, path, answer):
    usual, given = server.answer, []

    def answer_badly(method, asked, *rest):
        if not asked.endswith(path):
            return usual(method, asked, *rest)
        given.append(asked)
        return answer

    server.answer = answer_badly
    service = node_pod.start("node", "service.cjs")
    # The agent closes a connection once it has read the answer.
    eventually(lambda: given and server.connections > len(server.paths))
    assert service.get() == "42"
    service.popen.terminate()
    assert (service.finish(), service.stderr) == (0, "")
