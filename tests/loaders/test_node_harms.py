"""The application comes first. Each `plain` case is a control, which shows the harm without our loader."""

import json
import signal

import pytest

from tests.loaders.node_app import LEFT_OUT, TOO_OLD, registered, snapshot
from tests.support.lightrun_server import KEY
from tests.support.waiting import eventually

# True in a process that is going to load the agent.
SCHEDULED = "Object.keys(require.cache).some((file) => file.endsWith('/start.cjs'))"


def read_only(folder):
    return f"mount --bind -o ro {folder} {folder}"


def test_a_missing_loader_ends_the_application(node_pod):
    """No loader can cure this, so the variable must never outlive the volume."""
    job = node_pod.start("node", "job.cjs", mounts=f"mount -t tmpfs empty {node_pod.agent}")
    assert (job.finish(), job.stdout) == (1, "")
    assert "Cannot find module" in job.stderr


def test_a_read_only_temporary_folder_does_no_harm(node_pod, server):
    mounts = read_only(node_pod.folder / "tmp")
    control = node_pod.start("node", "job.cjs", mounts=mounts, plain=True)
    assert control.wait() == 1
    assert "EROFS" in control.stderr

    job = node_pod.start("node", "job.cjs", mounts=mounts)
    registered(server)
    assert (job.finish(), job.stdout, job.stderr) == (3, "done\n", "")


def test_a_full_volume_does_no_harm(node_pod, server):
    logs = node_pod.agent / "logs"
    mounts = f"mount -t tmpfs -o size=4k full {logs}; head -c 4096 /dev/zero >{logs}/ballast"
    service = node_pod.start("node", "service.cjs", mounts=mounts)
    assert snapshot(server, service)["total"] == "42"
    assert (service.get(), service.stderr) == ("42", "")


def test_an_evaluated_probe_gets_no_agent(node_pod):
    assert node_pod.start("node", "-e", "process.stdin.resume()", plain=True).wait() == 1
    for arguments in (["-p", SCHEDULED], ["-e", f"console.log({SCHEDULED})", "job.cjs"]):
        probe = node_pod.start("node", *arguments)
        assert (probe.wait(), probe.stdout, probe.stderr) == (0, "false\n", "")


def test_a_short_script_never_loads_the_agent(node_pod, server):
    node_pod.write("probe.cjs", f"console.log({SCHEDULED});")
    probe = node_pod.start("node", "probe.cjs")
    assert (probe.wait(), probe.stdout, probe.stderr) == (0, "true\n", "")
    assert (list((node_pod.agent / "logs").iterdir()), server.paths) == ([], [])


def test_a_service_drains_on_sigterm(node_pod, server):
    service = node_pod.start("node", "service.cjs")
    registered(server)
    service.popen.terminate()
    eventually(lambda: "draining" in service.stdout)
    assert service.get() == "42"
    assert (service.finish(), service.stdout.split()[1:], service.stderr) == (0, ["draining", "drained"], "")


def test_plain_injection_kills_a_draining_service(node_pod, server):
    service = node_pod.start("node", "service.cjs", plain=True)
    registered(server)
    service.popen.terminate()
    assert service.wait() == -signal.SIGTERM


def test_sigterm_ends_an_application_that_has_no_handler(node_pod, server):
    job = node_pod.start("node", "job.cjs")
    registered(server)
    job.popen.terminate()
    assert job.wait() == -signal.SIGTERM


def test_a_script_ends_by_itself_while_a_poll_is_open_and_a_breakpoint_is_set(node_pod, server):
    job = node_pod.start("node", "job.cjs")
    server.set_breakpoint(agent := registered(server), "service.cjs", 6)
    eventually(lambda: agent.reports and agent.polls >= 3)
    assert (job.finish(), job.stdout, job.stderr) == (3, "done\n", "")


def test_plain_injection_keeps_a_finished_script_alive(node_pod, server):
    job = node_pod.start("node", "job.cjs", plain=True)
    agent = registered(server)
    job.popen.stdin.close()
    eventually(lambda: job.stdout == "done\n")
    server.set_breakpoint(agent, "service.cjs", 6)
    eventually(lambda: agent.reports)
    assert job.popen.poll() is None


@pytest.mark.parametrize(("plain", "count"), [(False, 1), (True, 2)])
def test_npm_itself_does_not_register(node_pod, server, plain, count):
    node_pod.write("package.json", json.dumps({"scripts": {"start": "exec node job.cjs"}}))
    npm = node_pod.start("npm", "start", plain=plain, npm_config_update_notifier="false")
    eventually(lambda: len(server.polling()) == count)
    assert (str(npm.popen.pid) in [agent.debuggee["pid"] for agent in server.agents]) == plain


def test_other_package_managers_get_no_agent(node_pod):
    expected = {"yarn.js": "false", "yarn-4.1.0.cjs": "false", "pnpm.cjs": "false", "npm-proxy.js": "true"}
    for name in expected:
        node_pod.write(name, f"console.log({SCHEDULED});")
    started = {name: node_pod.start("node", name) for name in expected}
    assert {name: each.wait() or each.stdout.strip() for name, each in started.items()} == expected


def test_plain_injection_switches_itself_off_in_the_root_folder(node_pod, server):
    """test_sources_are_found_from_the_root_folder has the cure."""
    job = node_pod.start("node", node_pod.app / "job.cjs", cwd="/", plain=True)
    assert (job.finish(), server.paths) == (3, [])


def test_the_application_sees_nothing_of_the_agent(node_pod, server):
    node_pod.write(
        "look.cjs",
        """
        const https = require('https');
        const look = () => [
          process.eventNames(), Reflect.ownKeys(globalThis).map(String), process.env, process.noDeprecation,
          Object.keys(require.cache), [setTimeout, https.request, process.on, process.emit].map(String),
        ];
        process.stdin.resume().on('end', () => console.log(JSON.stringify([before, look()])));
        const before = JSON.parse(JSON.stringify(look()));
        """,
    )
    application = node_pod.start("node", "look.cjs")
    registered(server)
    assert application.finish() == 0
    before, after = json.loads(application.stdout)
    assert after == before
    assert KEY not in application.stdout


def test_untidy_sources_and_strict_flags_do_no_harm(node_pod, server):
    node_pod.write("broken.js.map", "{")
    node_pod.write("empty.js.map", '{"version": 3, "sources": [], "mappings": ""}')
    node_pod.write("private/secret.js", "")
    (node_pod.app / "private").chmod(0o700)
    (node_pod.app / "dangling.js").symlink_to("nowhere")
    (node_pod.app / "loop").symlink_to(".")
    service = node_pod.start("node", "--throw-deprecation", "--pending-deprecation", "service.cjs")
    assert snapshot(server, service)["total"] == "42"
    assert service.stderr == ""


@pytest.mark.parametrize(
    ("flags", "how", "reason"),
    [
        ([], {"version": TOO_OLD}, f"it needs Node.js 16 or later, and this is v{TOO_OLD}."),
        (["--permission", "--allow-fs-read=*"], {}, "Node.js's permission model forbids a debugger"),
        ([], {"DISABLE_LIGHTRUN_AGENT": "true"}, "DISABLE_LIGHTRUN_AGENT is set"),
        ([], {"mounts": read_only("$pod/volume")}, "it cannot write its log to "),
        ([], {"mounts": "rm $pod/volume/agent/settings/key"}, "ENOENT"),
        ([], {"mounts": "rm -r $pod/volume/agent/node_modules/axios"}, "Cannot find module 'axios'"),
        ([], {"mounts": "chmod 600 service.cjs"}, "it could not start; see its log in "),
        (["--require=./node_modules/lightrun"], {}, "the application loads its own copy"),
    ],
)
def test_the_agent_is_left_out_with_one_line(node_pod, server, flags, how, reason):
    node_pod.write("node_modules/lightrun/index.js", "")
    job = node_pod.start("node", *flags, "job.cjs", **how)
    eventually(lambda: job.stderr)
    assert (job.finish(), job.stdout, server.paths) == (3, "done\n", [])
    (line,) = job.stderr.splitlines()
    assert line.startswith(LEFT_OUT + reason)


def test_the_agent_is_left_out_of_an_application_directly_in_the_root_folder(node_pod):
    # A root of its own, since nothing may be written to that of the host.
    root = node_pod.folder / "root"
    mounts = f"""
        mkdir {root}; cp job.cjs {root}
        for each in /bin /dev /lib* /proc /tmp /usr; do mkdir {root}$each; mount --rbind $each {root}$each; done
        exec /usr/sbin/chroot --userspec=4321:4321 {root} "$@"
    """
    job = node_pod.start("node", "job.cjs", mounts=mounts)
    eventually(lambda: job.stderr)
    assert (job.finish(), job.stdout) == (3, "done\n")
    assert job.stderr == f"{LEFT_OUT}the application is directly in /; move it into a folder of its own\n"
