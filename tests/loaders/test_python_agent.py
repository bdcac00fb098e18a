"""The real Python agent does its work: it registers, finds the application's files and returns snapshots."""

import os
import shutil

import pytest

from tests.loaders.python_pod import LEFT_OUT, USER, VARIABLES
from tests.loaders.pythons import DEFAULT, SUPPORTED
from tests.support.waiting import eventually

NOT_FOUND = "couldn't be found"
LOG = {"action": "LOG", "logMessageFormat": "total is $0", "expressions": ["total"], "pipingStatus": "BOTH"}


@pytest.mark.parametrize("version", SUPPORTED)
def test_each_version_returns_a_snapshot_and_no_warning(pod, version):
    pod.install(name="shop=1", tags=["blue", 'a "b"'])
    app = pod.start("-Werror", "-Xdev", "console.py", version=version, LIGHTRUN_TAGS="other")
    assert pod.snapshot(app) == VARIABLES
    (agent,) = pod.server.agents
    assert (agent.name, agent.tags) == ("shop=1", ["blue", 'a "b"'])
    assert agent.debuggee["runtimeEnvironmentVersion"].startswith(f"{version}.")
    assert (app.end(), app.stderr) == (0, "")


def test_the_default_is_the_host_name_and_no_tags(pod):
    agent = pod.registration(pod.start().pid)
    assert (agent.name, agent.tags) == (os.uname().nodename, [])


def test_control_the_plain_agent_does_not_find_the_applications_files(pod):
    status = pod.set_breakpoint(pod.registration(pod.start_plain().pid))
    assert status["isError"]
    assert NOT_FOUND in status["description"]["format"]


def test_files_are_found_from_the_root_folder_without_searching_all_of_it(pod):
    app = pod.start("-m", "console", cwd="/", path=f"{{L}}:{pod.app}")
    assert app.ask("sys.path[0]") == "/"
    pod.write("elsewhere/stray.py", "print()\n")
    assert pod.snapshot(app, path="repository/src/shop.py") == VARIABLES
    (agent,) = pod.server.agents
    eventually(lambda: len(agent.reports) == 2)
    assert NOT_FOUND in pod.set_breakpoint(agent, "stray.py", 1)["description"]["format"]


def test_a_breakpoint_waits_for_a_module_in_a_folder_that_the_application_added(pod):
    late = pod.write("plugins/late.py", "def double(number):\n    return number * 2\n")
    app = pod.start()
    agent = pod.registration(app.pid)
    app.run(f"sys.path.append('{late.parent}')")
    pod.server.set_breakpoint(agent, "late.py", 2)
    eventually(lambda: "Breakpoint activation successful" in pod.log())
    app.run("import late")
    assert app.ask("late.double(4)") == 8
    assert eventually(agent.variables) == {"number": "4"}


def test_a_dynamic_log_goes_to_standard_output(pod):
    app = pod.start()
    pod.set_breakpoint(pod.registration(app.pid), condition="quantity == 6", **LOG)
    assert app.ask("price(5), price(6)") == (35, 42)
    (line,) = (line for line in app.stdout.splitlines() if "LOGPOINT" in line)
    assert "total is 42" in line


def test_agent_config_reaches_the_agent_but_cannot_redirect_it(pod):
    config = """
        # a comment
        max_variable_size = 40
        max_collection_size=999999
        max_dynamic_log_rate=60
        unknown=a=b
        com_lightrun_server=https://127.0.0.1:1
        company_key=other
        agent_log_level=info
        alsologtostderr=true
        is_serverless=false
    """
    pod.install(config=config)
    app = pod.start()
    agent = pod.registration(app.pid)
    pod.set_breakpoint(agent)
    app.ask("price('x' * 100)")
    assert 40 <= eventually(agent.variables)["total"].count("x") <= 41
    assert "max_collection_size was updated to fit the limits" in pod.log()
    assert (app.end(), app.stderr) == (0, "")


def test_a_setting_that_the_agent_refuses_leaves_it_out(pod):
    pod.install(config="max_variable_size=large")
    app = pod.start()
    (line,) = eventually(lambda: app.stderr).splitlines()
    assert line.startswith(LEFT_OUT)
    assert "'large'" in line
    assert (app.ask("price(6)"), app.end()) == (42, 0)


def _serve_policy(server, monkeypatch, ending, policy):
    answer = server.answer
    monkeypatch.setattr(
        server,
        "answer",
        lambda method, path, *rest: (200, policy) if path.endswith(ending) else answer(method, path, *rest),
    )


def test_the_servers_blocklist_is_obeyed(pod, monkeypatch):
    _serve_policy(pod.server, monkeypatch, "/blacklist", {"blacklist": ["shop"]})
    status = pod.set_breakpoint(pod.registration(pod.start().pid))
    assert status["isError"]
    assert "blacklist" in status["description"]["format"].lower()


@pytest.mark.parametrize("own_re2", [False, True])
def test_dynamic_logs_are_redacted(pod, monkeypatch, own_re2):
    _serve_policy(pod.server, monkeypatch, "/redaction", [{"name": "n", "type": "BY_VALUE", "pattern": "4[0-9]"}])
    pod.install(config="enable_pii_redaction=true")
    if own_re2:
        for file in (pod.agent / "builds" / DEFAULT).glob("*re2.*[oy]"):
            shutil.copy(file, pod.app)
    app = pod.start()
    pod.set_breakpoint(pod.registration(app.pid), **LOG)
    assert app.ask("price(6)") == 42
    assert "total is REDACTED" in app.stdout
    if own_re2:
        assert app.ask("__import__('re2').sub('b+', '-', 'abbc')") == "a-c"


def test_the_log_is_one_bounded_file_in_the_volume(pod):
    pod.install()
    (log := pod.agent / f"logs/python.{USER}.log").write_text("x" * 1024 * 1024)
    os.chown(log, USER, USER)
    pod.registration(pod.start().pid)
    assert sorted(file.name for file in log.parent.iterdir()) == [log.name, f"{log.name}.1"]
    assert "registered successfully" in log.read_text()


def test_a_read_only_temporary_folder_does_no_harm(pod):
    app = pod.start(
        setup=f"mount --bind {pod.agent} {pod.agent}; mount --rbind /tmp /tmp; mount -o remount,bind,ro /tmp"
    )
    assert not app.ask("os.access('/tmp', os.W_OK)")
    assert pod.snapshot(app) == VARIABLES
    assert (app.end(), app.stderr) == (0, "")
