"""The pin, the key, the proxy, and servers that misbehave."""

import base64
import signal
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from tests.loaders.python_pod import LEFT_OUT, VARIABLES, PythonPod
from tests.support.connect_proxy import ConnectProxy
from tests.support.lightrun_server import KEY, LightrunServer
from tests.support.waiting import eventually

WRONG_PIN = "0" * 64


def test_control_the_plain_agent_sends_the_key_despite_a_wrong_pin(pod):
    pod.start_plain(pin=WRONG_PIN)
    assert eventually(lambda: pod.server.authorizations[0]) == f"Bearer {KEY}"


def test_with_a_wrong_pin_nothing_is_sent_whatever_the_config_says(pod):
    server = pod.server
    pod.install(pin=WRONG_PIN, config=f"default_certificate_pinning_enabled=false\npinned_certs={server.pin}")
    app = pod.start()
    eventually(lambda: server.connections >= 2)
    assert server.authorizations == []
    assert (app.ask("price(6)"), app.end()) == (42, 0)
    reason = f"the certificate of 127.0.0.1 has the pin {server.pin}, which is not the Secret's"
    assert app.stderr == f"{LEFT_OUT}{reason}\n"


def test_one_of_several_pins_is_enough_and_no_ca_is_needed(folder):
    with LightrunServer(key=ec.generate_private_key(ec.SECP256R1())) as server, PythonPod(folder, server) as pod:
        pod.install(pin=f"{WRONG_PIN}, {server.pin.upper()}", LIGHTRUN_CA="")
        assert pod.snapshot(pod.start()) == VARIABLES


def test_the_key_is_in_no_log_variable_or_command_line(pod):
    app = pod.start()
    assert pod.snapshot(app) == VARIABLES
    assert set(pod.server.authorizations) == {f"Bearer {KEY}"}
    seen = [pod.log(), app.stderr, str(app.ask("dict(os.environ)")), Path(f"/proc/{app.pid}/cmdline").read_text()]
    assert "registered successfully" in seen[0]
    assert KEY not in "".join(seen)


def test_a_key_that_no_header_can_carry_is_not_quoted(pod):
    pod.install(LIGHTRUN_KEY="top\nsecret")
    app = pod.start()
    assert eventually(lambda: app.stderr) == f"{LEFT_OUT}the key holds a character that a header cannot carry\n"
    assert "secret" not in pod.log()


@pytest.mark.parametrize("named_in", ["variable", "config"])
def test_a_proxy_carries_every_request_and_never_sees_the_key(pod, named_in):
    with ConnectProxy(pod.server.address) as proxy:
        config, env = "proxy_username=me\nproxy_password=a=b\n", {"LIGHTRUN_PROXY": proxy.url}
        if named_in == "config":
            config, env = f"{config}proxy_host=127.0.0.1\nproxy_port={proxy.url.rpartition(':')[2]}", {}
        pod.install(config=config, LIGHTRUN_SERVER="lightrun.invalid/company/shop", **env)
        assert pod.snapshot(pod.start()) == VARIABLES
    assert {request[:2] for request in proxy.requests} == {("CONNECT", "lightrun.invalid:443")}
    assert proxy.requests[0][2]["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:a=b').decode()}"
    assert KEY not in str(proxy.requests)
    assert "a=b" not in pod.log()


def test_the_pin_holds_behind_a_proxy(pod):
    with ConnectProxy(pod.server.address) as proxy:
        pod.install(pin=WRONG_PIN, LIGHTRUN_PROXY=proxy.url)
        app = pod.start()
        eventually(lambda: "has the pin" in app.stderr and pod.server.connections)
    assert proxy.requests
    assert pod.server.authorizations == []


def test_a_proxy_that_it_cannot_use_is_not_bypassed(pod):
    pod.install(LIGHTRUN_PROXY="https://127.0.0.1:1")
    app = pod.start()
    assert eventually(lambda: app.stderr) == f"{LEFT_OUT}the proxy's URL must be http://HOST:PORT\n"
    assert (app.end(), pod.server.connections) == (0, 0)


def test_the_applications_proxy_is_not_the_agents(pod):
    with ConnectProxy(pod.server.address) as proxy:
        pod.registration(pod.start(HTTPS_PROXY=proxy.url, https_proxy=proxy.url).pid)
    assert proxy.requests == []


def test_an_unreachable_server_is_tried_again_quietly(pod):
    key = ec.generate_private_key(ec.SECP256R1())
    with LightrunServer(key=key) as gone:
        pod.install(LIGHTRUN_SERVER=gone.address, pin=gone.pin)
    app = pod.start()
    eventually(lambda: "ConnectionRefusedError" in pod.log())
    assert app.ask("price(6)") == 42
    with LightrunServer(port=int(gone.address.partition(":")[2]), key=key) as back:
        eventually(back.polling)
    assert (app.end(), app.stderr) == (0, "")


def test_control_the_plain_agent_outlives_sigterm_while_the_server_hangs(pod):
    app = pod.start_plain()
    pod.registration(app.pid)
    assert app.ask("price(6)") == 42
    pod.server.hanging = True
    app.send_signal(signal.SIGTERM)
    app.send("pass")  # Python does not see a signal that comes just before it blocks
    eventually(lambda: any(path.endswith("/deregister") for path in pod.server.paths))  # a last poll may follow it
    assert app.poll() is None


@pytest.mark.parametrize("registered", [False, True])
@pytest.mark.parametrize("ending", ["sigterm", "by itself"])
def test_a_hanging_server_does_not_delay_the_end(pod, registered, ending):
    pod.server.hanging = not registered
    app = pod.start()
    eventually(pod.server.polling if registered else lambda: pod.server.paths)
    pod.server.hanging = True
    assert app.ask("price(6)") == 42
    if ending == "sigterm":
        app.send_signal(signal.SIGTERM)
        assert app.wait() == -signal.SIGTERM
    else:
        assert app.end() == 0
    assert app.stderr == ""
