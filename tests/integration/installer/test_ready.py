"""The Ready condition, and asking for another run with the annotation."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from crds.installer import INSTALLER
from crds.requests import REQUESTED_AT, request_of
from kube.client import Selection
from kube.objects import condition_of
from tests.support.audit import lease_renewals
from tests.support.installer import (
    Gate,
    applying,
    config_map,
    deployer,
    devtrons_crd,
    fetches,
    installer,
    problems,
    reached,
    runs,
    sync_when,
)
from tests.support.space import kubegraft
from tests.support.waiting import eventually


def is_ready(space, obj, timeout="0"):
    arguments = "--for=condition=Ready", f"--timeout={timeout}", f"installer/{obj['metadata']['name']}"
    return space.kubectl("wait", *arguments, check=False).returncode == 0


def requested(space, obj, value):
    """Whether it is healthy once the request has been taken up and has come to an end."""
    space.patch(obj, {"metadata": {"annotations": {REQUESTED_AT: value}}})

    def state():
        status = INSTALLER.read_status(current := space.get(obj))
        found = status.state(current["metadata"]["generation"])
        return status.has_taken(value) and found.healthy is not None and found

    return eventually(state).healthy


def test_kubectl_waits_for_the_run_of_the_current_spec(space, site, start, operator, stopped):
    space.create(*deployer(space))
    obj = start(space, "setup", f"{applying(space.name, config_map('a'))} x = kubectl delete cm b -n {space.name};")
    assert is_ready(space, obj, "100s")
    assert reached(space, obj, "Applied")["health"]["status"] == "Healthy"

    gate = Gate(site)
    with stopped(operator.controller):
        space.patch(obj, {"spec": {"url": site.put("/next", gate.statement)}})
        assert not is_ready(space, obj)
    space.settled(obj, "Unknown", "Progressing")
    gate.open.set()
    assert is_ready(space, obj, "100s")

    space.patch(obj, {"spec": {"reSync": False}})
    space.settled(obj, "True", "Applied")
    assert (len(reached(space, obj, "Applied")["history"]), fetches(site, "/gate")) == (2, 1)


def test_ready_gives_the_reason_of_each_failure(space, site, start):
    space.create(*deployer(space))
    for reason, (script, spec) in {
        "ObjectsFailed": (applying(space.name, config_map("good"), config_map("Bad")), {}),
        "RunFailed": ("exit 1;", {}),
        "SyntaxError": ("a = ;", {}),
        "DownloadFailed": ((500, {}, ""), {}),
        "ServiceAccountMissing": ("x = kubectl get cm;", {"serviceAccountName": "absent"}),
    }.items():
        space.settled(start(space, reason.lower(), script, **spec), "False", reason)
    space.settled(space.create(installer("empty")), "False", "InvalidSpec")


def test_an_edit_that_did_nothing_is_a_warning_in_status(space, start):
    obj = start(space, "setup", 'm = "a: 1";\nyamlEdit(m, "a", pasword);')
    sync = space.settled(obj)["status"]["sync"]
    assert problems(sync) == {"ScriptWarning": "line 2: yamlEdit left m as it was: pasword is unset"}
    assert sync["health"]["message"] == "0 objects done, with 1 warning"


def test_a_result_of_an_earlier_release_gets_its_condition_without_a_run(space, site):
    url = site.put("/script", "exit 1;")
    entry = {"kind": "Job", "name": "a", "operation": "DELETE", "status": "OutOfSync", "message": "not found"}
    sync = {"status": "Applied", "url": url, "data": "exit 1;", "resources": [entry]}
    sync["conditions"] = [{"type": "DeletionError", "message": "1 object failed: Job a: not found"}]
    obj = space.create(installer(url=url) | {"status": {"current_spec_hash": "", "sync": sync}})
    assert (space.settled(obj)["status"]["sync"], site.requests) == (sync, [])


def test_a_request_during_a_run_keeps_that_runs_result_from_being_ready(space, site, start):
    gate = Gate(site)
    obj = start(space, "setup", gate.statement)
    eventually(lambda: fetches(site, "/gate"))
    asked = space.patch(obj, {"metadata": {"annotations": {REQUESTED_AT: "1"}}})
    watch = space.client.watch(Selection(INSTALLER.resource, space.name), asked["metadata"]["resourceVersion"], 100)
    gate.open.set()
    ready = next(seen for _, seen in watch if condition_of(seen, "Ready")["status"] == "True")
    assert len(ready["status"]["sync"]["history"]) == 2


@pytest.mark.parametrize("crd", [nullcontext, devtrons_crd], ids=["ours", "devtrons"])
def test_each_request_is_one_run(space, site, start, operator, stopped, audit, crd):
    with crd(space):
        obj = start(space, "setup", "exit 1;")
        reached(space, obj, "Failed")
        assert requested(space, obj, "1") is False
        site.put("/setup", "log 1;")
        assert requested(space, obj, "2") is True
        assert fetches(site, "/setup") == 3

        with stopped(operator.controller):
            space.patch(obj, {"metadata": {"annotations": {REQUESTED_AT: "3"}}})
        runs(space, obj, 2)
        with stopped(operator.controller):
            pass
        lease_renewals(space.client)
        mark = audit.mark()
        for value in (None, "3"):
            space.patch(obj, {"metadata": {"annotations": {REQUESTED_AT: value}}})
            lease_renewals(space.client, 1)
        assert (audit.writes(mark, space.name), fetches(site, "/setup")) == ([], 4)


def test_a_request_is_answered_while_something_holds_the_installer_up(space, site, start):
    no_account, no_url = start(space, "account", "x = kubectl get cm;"), start(space, "url", "log 1;")
    sync_when(space, no_account, problems)
    assert (requested(space, no_account, "1"), fetches(site, "/account")) == (False, 2)

    runs(space, no_url, 1)
    space.patch(no_url, {"spec": {"url": ""}})
    assert requested(space, no_url, "1") is False
    space.patch(no_url, {"spec": no_url["spec"]})
    runs(space, no_url, 2)


def test_the_command_waits_for_the_run_that_it_asks_for(space, site, start):
    def reconcile():
        return kubegraft(space.env, "reconcile", "installer/setup", "-n", space.name, check=False)

    reached(space, start(space, "setup", "log 1;"), "Applied")
    site.put("/setup", "exit 3;")
    failed = reconcile()
    assert (failed.returncode, "exited with 3" in failed.stdout + failed.stderr) == (1, True)
    site.put("/setup", "log 2;")
    assert (reconcile().returncode, fetches(site, "/setup")) == (0, 3)


def test_the_command_notices_that_its_request_was_undone(space, site, start, operator, stopped):
    obj = start(space, "setup", "log 1;")
    assert requested(space, obj, "git")
    with stopped(operator.controller), ThreadPoolExecutor() as pool:
        command = pool.submit(kubegraft, space.env, "reconcile", "installer/setup", "-n", space.name, check=False)
        eventually(lambda: request_of(space.get(obj)) != "git")
        space.patch(obj, {"metadata": {"annotations": {REQUESTED_AT: "git"}}})
        assert (command.result().returncode, "has undone" in command.result().stderr) == (1, True)
