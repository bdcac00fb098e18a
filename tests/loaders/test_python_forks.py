"""Servers with workers, and other applications that fork."""

import http.client
import json
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.loaders.python_pod import LEFT_OUT, VARIABLES
from tests.loaders.pythons import SUPPORTED
from tests.support.waiting import TIMEOUT, eventually

GUNICORN = ("-m", "gunicorn", "--workers=2", "--bind=127.0.0.1:0", "--no-control-socket", "service:app")


def children(process):
    return {int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()}


def workers(master):
    return eventually(lambda: len(found := children(master)) == 2 and found)


def port_of(server):
    return int(eventually(lambda: re.search(r"http://127.0.0.1:(\d+)", server.stderr))[1])


def get(port):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)) as connection:
        connection.request("GET", "/")
        return json.load(connection.getresponse())


def snapshots_of(pod, pids, port):
    agents = [pod.registration(pid) for pid in pids]
    for agent in agents:
        assert not pod.set_breakpoint(agent)["isError"]
    served = set()
    with ThreadPoolExecutor(8) as clients:
        eventually(lambda: served.update(each["pid"] for each in clients.map(get, [port] * 16)) or served >= pids)
    return [eventually(agent.variables) for agent in agents]


def test_control_with_the_plain_agent_only_gunicorns_master_has_one(pod):
    master = pod.start_plain(*GUNICORN, path=str(pod.libraries("servers")))
    pod.registration(master.pid)
    assert get(port_of(master))["total"] == 42
    assert [len(list(Path(f"/proc/{pid}/task").iterdir())) for pid in workers(master)] == [1, 1]
    assert len(pod.server.agents) == 1


@pytest.mark.parametrize("option", ["--worker-class=sync", "--preload", "--threads=4", "--worker-class=gevent"])
def test_each_of_gunicorns_workers_returns_a_snapshot(pod, option):
    pod.install(name="shop", tags=["blue", "eu"])
    master = pod.start(*GUNICORN, option, path=f"{{L}}:{pod.libraries('servers')}")
    assert snapshots_of(pod, workers(master), port_of(master)) == [VARIABLES] * 2
    pod.registration(master.pid)
    assert [(agent.name, agent.tags) for agent in pod.server.agents] == [("shop", ["blue", "eu"])] * 3
    master.send_signal(signal.SIGTERM)
    assert master.wait() == 0
    assert [line for line in master.stderr.splitlines() if "[INFO]" not in line] == []
    assert master.stdout == ""


def test_gunicorn_replaces_workers_and_then_drains_while_the_server_hangs(pod):
    master = pod.start(*GUNICORN, path=f"{{L}}:{pod.libraries('servers')}")
    first, port = workers(master), port_of(master)
    pod.registration(master.pid)
    master.send_signal(signal.SIGHUP)
    eventually(lambda: not children(master) & first)
    assert snapshots_of(pod, workers(master), port) == [VARIABLES] * 2

    pod.server.hanging = True
    with socket.create_connection(("127.0.0.1", port), TIMEOUT) as client:
        client.sendall(b"GET / HTTP/1.0\r\n")
        get(port)  # the other worker answers, so the first connection has been accepted
        master.send_signal(signal.SIGTERM)
        eventually(lambda: "Worker exiting" in master.stderr.partition("Handling signal: term")[2])
        client.sendall(b"\r\n")
        assert b'"total":42' in client.makefile("rb").read()
    assert master.wait() == 0


def test_uvicorns_workers_register_and_its_resource_tracker_does_not(pod):
    options = ["--workers=2", "--port=0", "--interface=wsgi", "service:app"]
    master = pod.start("-m", "uvicorn", *options, path=f"{{L}}:{pod.libraries('servers')}")
    started = eventually(lambda: len(pids := re.findall(r"server process \[(\d+)", master.stderr)) == 2 and pids)
    expected = {master.pid, *map(int, started)}
    for pid in expected:
        pod.registration(pid)
    assert children(master) - expected
    assert {agent.debuggee["pid"] for agent in pod.server.agents} == expected


@pytest.mark.parametrize("version", SUPPORTED)
def test_a_fork_while_the_agent_is_busy_waits_for_it(pod, version):
    app = pod.start("-Werror", "fork_while_busy.py", version=version)
    pod.registration(int(eventually(lambda: app.stdout)))
    pod.registration(app.pid)
    assert (app.end(), app.stderr) == (0, "")


def test_a_fork_does_not_wait_for_ever(pod):
    pod.install()
    lifecycle = pod.agent / "kubegraft_loader/lifecycle.py"
    lifecycle.write_text(re.sub(r"PATIENCE_SECONDS = \d+", "PATIENCE_SECONDS = 0.1", lifecycle.read_text()))
    app = pod.start("fork_while_busy.py", "stuck")
    eventually(lambda: app.stdout)
    pod.registration(app.pid)
    assert (app.end(), app.stderr) == (0, f"{LEFT_OUT}it was busy when this process was forked\n")


def test_each_generation_has_its_own_agent_and_none_of_its_parents_breakpoints(pod):
    app = pod.start()
    pod.set_breakpoint(pod.registration(app.pid), maxHitCount=100)
    for _ in range(2):
        app.run("if os.fork(): os.wait(); os._exit(0)")
        agent = pod.registration(app.ask("os.getpid()"))
        assert app.ask("price(1)") == 7
    pod.set_breakpoint(agent)
    assert app.ask("price(6)") == 42
    assert eventually(agent.variables) == VARIABLES
    assert [len(each.snapshots) for each in pod.server.agents] == [0, 0, 1]
    assert (app.end(), app.stderr) == (0, "")


def test_a_child_can_exit_at_once(pod):
    """Python aborts if it exits while a thread is yet to begin, and only one that has begun has a frame."""
    app = pod.start(version="3.10")
    for _ in range(10):
        assert app.ask("os.wait()[1] if os.fork() else sys.exit(len(sys._current_frames()) != 2)") == 0
    assert (app.end(), app.stderr) == (0, "")


def test_agent_config_can_keep_the_agent_out_of_forks(pod):
    pod.install(config="should_allow_forked_agents=false")
    app = pod.start()
    pod.registration(app.pid)
    app.run("if os.fork(): os.wait(); os._exit(0)")
    eventually(lambda: app.ask("len(os.listdir('/proc/self/task'))") == 1)
    assert (len(pod.server.agents), app.end(), app.stderr) == (1, 0, "")
