"""The real Node.js agent does its work under our loader."""

import pytest

from tests.loaders.node_app import SUPPORTED, USUAL, registered, snapshot
from tests.support.lightrun_server import KEY
from tests.support.waiting import eventually

VARIABLES = {"quantity": "6", "total": "42"}


@pytest.mark.parametrize(
    ("version", "script"),
    [*((version, "service.cjs") for version in SUPPORTED), *((each, "service.mjs") for each in (16, USUAL))],
)
def test_a_service_registers_and_returns_its_variables(node_pod, server, version, script):
    node_pod.install(name="shop", tags=["blue", "eu"])
    service = node_pod.start("node", script, version=version)
    assert snapshot(server, service, script) == VARIABLES
    assert [(agent.name, agent.tags) for agent in server.agents] == [("shop", ["blue", "eu"])]
    assert (len(service.stdout.splitlines()), service.stderr) == (1, "")


@pytest.mark.parametrize(("plain", "tags"), [(False, []), (True, ["Production"])])
def test_no_tags_means_none(node_pod, server, plain, tags):
    node_pod.start("node", "job.cjs", plain=plain)
    assert registered(server).tags == tags


def test_the_users_options_are_kept_and_ours_may_stand_twice(node_pod, server):
    node_pod.write("own.cjs", "console.log('own');")
    options = f"{node_pod.option} --require=./own.cjs {node_pod.option}"
    job = node_pod.start("node", "job.cjs", NODE_OPTIONS=options)
    registered(server)
    assert (job.finish(), job.stdout, job.stderr, len(server.agents)) == (3, "own\ndone\n", "", 1)


@pytest.mark.parametrize("script", ["service.cjs", "dist/main.js", "node_modules/runner/cli.js"])
def test_sources_are_found_from_the_root_folder(node_pod, server, script):
    node_pod.write("package.json", "{}")
    for launcher in ("dist/main.js", "node_modules/runner/cli.js"):
        node_pod.write(launcher, f"require('{node_pod.app}/service.cjs');")
    service = node_pod.start("node", node_pod.app / script, cwd="/")
    assert snapshot(server, service) == VARIABLES


def test_each_process_of_a_family_registers_and_no_thread_does(node_pod, server):
    node_pod.write(
        "family.cjs",
        """
        const cluster = require('cluster');
        const { Worker, isMainThread } = require('worker_threads');
        if (isMainThread) {
          console.log(process.pid);
          new Worker(__filename);
          if (cluster.isPrimary) {
            cluster.fork();
            console.log(require('child_process').spawn('node', ['job.cjs']).pid);
          }
        } else {
          setInterval(() => {}, 1000);
          if (Object.keys(require.cache).some((file) => file.endsWith('start.cjs'))) console.error('in a thread');
        }
        """,
    )
    family = node_pod.start("node", "family.cjs")
    eventually(lambda: len(server.polling()) == 3)
    assert sorted(agent.debuggee["pid"] for agent in server.agents) == sorted(family.stdout.split())
    assert family.stderr == ""


def test_agent_config_reaches_the_agent_and_the_key_reaches_no_log(node_pod, server):
    node_pod.install(config="agent_log_level=debug\nunknown=a=b\n")
    service = node_pod.start("node", "service.cjs")
    assert snapshot(server, service) == VARIABLES
    eventually(lambda: '"level":"debug"' in node_pod.logs() and "Breakpoint hit" in node_pod.logs())
    assert KEY not in node_pod.logs() + service.stdout + service.stderr
    assert (node_pod.agent / "logs/4321").stat().st_mode & 0o777 == 0o700


def test_a_logpoint_prints_to_standard_output(node_pod, server):
    service = node_pod.start("node", "service.cjs")
    message = {"action": "LOG", "logMessageFormat": "total is $0", "expressions": ["total"], "logLevel": "INFO"}
    server.set_breakpoint(registered(server), "service.cjs", 6, **message)
    eventually(lambda: service.get() and "total is 42" in service.stdout)
    assert service.stderr == ""
