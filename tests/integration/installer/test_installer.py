import base64
import hashlib
import io
import re

import orjson
from rich.console import Console

from controller.installer.reconciler import InstallerReconciler
from crds.installer import INSTALLER
from kube import manifests
from kube.client import Patch, Selection
from kube.objects import dig
from kubegraft.sandbox.demo.installer import tour
from kubegraft.sandbox.demo.presenter import Presenter
from tests.support.audit import lease_renewals
from tests.support.installer import (
    Gate,
    applying,
    config_map,
    deployer,
    devtrons_crd,
    fetches,
    installer,
    is_running,
    problems,
    reached,
    refusing,
    runs,
    sync_when,
)
from tests.support.releases import ROOT
from tests.support.waiting import eventually

RE_SYNC = {"spec": {"reSync": True}}


def test_a_script_runs_once_through_every_state(space, site, start, audit):
    space.create(*deployer(space))
    selection = Selection(INSTALLER.resource, space.name)
    watch = space.client.watch(selection, next(space.client.pages(selection))["metadata"]["resourceVersion"], 60)
    script = f"# é\r\n{applying(space.name, config_map('b'), config_map('a'))}"
    obj = start(space, "setup", script, reSync=True, sha256=hashlib.sha256(script.encode()).hexdigest().upper())

    states = []
    for _, seen in watch:
        states.append((dig(seen, "status", "sync", "status"), seen["spec"].get("reSync")))
        if states[-1][0] in ("Applied", "Failed"):
            break
    assert list(dict.fromkeys(states)) == [(None, True), ("OutOfSync", None), ("Downloaded", None), ("Applied", None)]
    sync = reached(space, obj, "Applied")
    entry = {"version": "v1", "kind": "ConfigMap", "namespace": space.name, "operation": "APPLY", "status": "Synced"}
    assert sync["resources"] == [entry | {"name": name, "message": "created"} for name in "ba"]
    assert (sync["url"], sync["data"], sync["health"]["status"]) == (obj["spec"]["url"], script, "Healthy")
    assert (sync["status_message"], problems(sync)) == ("Applied: 2 objects done", {})
    assert sync["history"][0]["revision"] == obj["spec"]["sha256"].lower()

    eventually(lambda: space.events(obj) == ["Applied"])
    lease_renewals(space.client, 1)
    mark = audit.mark()
    space.delete(config_map("a"))
    space.patch(obj, {"metadata": {"labels": {"touched": "yes"}}})
    lease_renewals(space.client, 1)
    assert (audit.writes(mark, space.name), fetches(site, "/setup")) == ([], 1)

    space.patch(obj, RE_SYNC)
    assert [each["message"] for each in runs(space, obj, 2)["resources"]] == ["unchanged", "created"]
    space.patch(obj, [{"op": "remove", "path": "/status"}], kind=Patch.JSON)
    runs(space, obj, 1)
    assert fetches(site, "/setup") == 3
    space.delete(obj)
    assert space.get(config_map("b"))["metadata"].get("ownerReferences") is None


def test_a_failed_run_says_why_and_where(space, site, start):
    space.create(*deployer(space))
    first = applying(space.name, config_map("never")).replace("\n", "\\n")
    cases = {
        "syntax": (f"{first}\nb = ;", "SyntaxError", "line 2, column 5: unexpected ';'"),
        "shell": (f'{first}\nif false {{ a = shellScript "true"; }}', "ShellNotAllowed", "line 2: shellScript is not"),
        "exit": ("log 1;\nexit 7;", "RunFailed", "line 2: the script exited with 7"),
        "manifest": (f'm = download("{site.url}/no");\n\nx = kubectl apply m;', "RunFailed", "line 3: cannot apply m"),
        "growth": ('a = "x";\nwhile true a = a + a;', "RunFailed", "line 2: a value is larger than the limit"),
        "large": ("#" * 300_000, "ScriptTooLarge", "larger than the limit of 256 KiB"),
        "binary": (b"log 1;\n\xff", "SyntaxError", "line 2: the script is not UTF-8"),
        "pinned": (first, "DigestMismatch", "is not spec.sha256"),
    }
    for name, (script, _, _) in cases.items():
        start(space, name, script, sha256="0" * 64 if name == "pinned" else "")
    for name, (_, reason, message) in cases.items():
        sync = reached(space, installer(name), "Failed")
        assert message in problems(sync)["SyncError"]
        assert (sync["health"]["status"], sync.get("history"), sync.get("resources", [])) == ("Degraded", None, [])
        eventually(lambda name=name, reason=reason: space.events(installer(name)) == [reason])
        assert fetches(site, f"/{name}") == 1

    site.put("/exit", "exit 0;")
    space.patch(installer("exit"), RE_SYNC)
    assert problems(runs(space, installer("exit"), 1)) == {}


def test_a_script_has_only_the_rights_of_its_account(space, start):
    script = applying(space.name, config_map("mine")) + applying("default", config_map("theirs"))
    obj = start(space, "setup", f"{script} x = kubectl delete cm absent -n {space.name};", serviceAccountName="named")
    waiting = sync_when(space, obj, problems)
    assert waiting["status"] == "Downloaded"
    assert f"ServiceAccount {space.name}/named does not exist" in problems(waiting)["SyncError"]

    space.create(*deployer(space, "named"))
    sync = reached(space, obj, "Applied")
    assert [each["status"] for each in sync["resources"]] == ["Synced", "OutOfSync", "Synced"]
    assert f"system:serviceaccount:{space.name}:named" in problems(sync)["SyncError"]
    assert "DeletionError" not in problems(sync)
    assert sync["health"] == {"status": "Degraded", "message": "3 objects done, of which 1 failed"}


def test_a_bad_address_is_reported_until_it_is_repaired(space, site, start, operator):
    obj = start(space, "setup", "log 1;")
    runs(space, obj, 1)
    space.patch(obj, {"spec": {"url": ""}})
    assert sync_when(space, obj, lambda sync: "InvalidSpecError" in problems(sync))["status"] == "Applied"
    space.patch(obj, {"spec": obj["spec"]})
    assert len(sync_when(space, obj, lambda sync: not problems(sync))["history"]) == 1

    space.patch(obj, {"spec": {"url": f"http://me:hunter2@127.0.0.1:{site.port}/late?token=hunter2"}})
    failing = sync_when(space, obj, problems)
    assert (failing["status"], failing["data"]) == ("OutOfSync", "log 1;")
    assert problems(failing) == {"SyncError": f"cannot fetch {site.url}/late: the server answered 404"}
    site.put("/late", "log 2;")
    sync = runs(space, obj, 2)
    assert (sync["data"], problems(sync)) == ("log 2;", {})
    assert "hunter2" not in repr(sync) + operator.controller.process.log.read_text()

    space.create(empty := installer("empty"), local := installer("local", url="file:///script"))
    assert "it is empty" in problems(reached(space, empty, "Unknown"))["InvalidSpecError"]
    assert "must start with http" in problems(reached(space, local, "Unknown"))["InvalidSpecError"]
    refusal = space.apply(installer("pin", sha256="abc"), check=False).stderr
    assert "spec.sha256" in refusal
    assert "64 hexadecimal digits" in refusal


def test_progress_shows_and_edits_during_a_run_lose_nothing(space, site, start):
    space.create(*deployer(space))
    gate = Gate(site)
    obj = start(space, "slow", f'{applying(space.name, config_map("a"))} stepInfo "waiting"; {gate.statement}')
    progress = sync_when(space, obj, lambda sync: sync["health"]["message"] == "waiting: 1 object done")
    assert (progress["status"], progress["health"]["status"]) == ("Downloaded", "Progressing")
    reached(space, start(space, "quick", "log 1;"), "Applied")

    space.patch(obj, {"metadata": {"labels": {"edited": "yes"}}, **RE_SYNC})
    gate.open.set()
    runs(space, obj, 2)
    assert (fetches(site, "/slow"), fetches(site, "/gate")) == (2, 2)


def test_a_result_that_cannot_be_saved_at_first_is_not_run_again(space, site, start):
    with refusing(space, "Applied"):
        obj = start(space, "setup", f'x = download("{site.put("/once", "x")}");')
        assert "denied" in problems(sync_when(space, obj, problems))["SyncError"]
    assert problems(runs(space, obj, 1)) == {}
    assert fetches(site, "/once") == 1


def test_a_download_that_hangs_holds_no_worker(space, site, start):
    gate = Gate(site)
    for number in range(InstallerReconciler.workers + 1):
        start(space, f"slow-{number}", site.routes["/gate"])
    eventually(lambda: len(site.requests) == InstallerReconciler.workers + 1)
    reached(space, start(space, "quick", "log 1;"), "Applied")
    gate.open.set()


def test_generated_secrets_survive_a_second_run(shell_space, start, operator):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "generated"}}
    script = f"""
        m = `{manifests.dump(secret)}`;
        existing = kubectl get secret generated -n installer-shell;
        token = jsonSelect(existing, "data.token");
        if !token {{ token = shellScript `head -c 24 /dev/urandom | base64 | tr -d '\\n'`; }}
        kubeYamlEdit(m, "data.token", token, "/Secret//generated");
        ok = kubectl apply -n installer-shell m;
        log "the token is " + token;
    """
    obj = start(shell_space, "secrets", script)
    runs(shell_space, obj, 1)
    before = shell_space.get(secret)
    shell_space.patch(obj, RE_SYNC)
    runs(shell_space, obj, 2)
    assert shell_space.get(secret) == before
    log = operator.controller.process.log.read_text()
    assert "the token is ***" in log
    assert before["data"]["token"] not in log


def test_the_manuals_script_makes_a_password_and_never_replaces_it(space, start, operator):
    script = re.findall(r"(?ms)^```text\n(.*?)^```", (ROOT / "docs/klang.md").read_text())[0]
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}}
    space.create(*deployer(space))
    obj = start(space, "setup", script.replace("-n shop", f"-n {space.name}"))
    assert problems(runs(space, obj, 1)) == {}
    made = space.get(secret)
    password = base64.b64decode(made["data"]["password"]).decode()
    assert re.fullmatch("[A-Za-z0-9]{32}", password)
    space.patch(obj, RE_SYNC)
    runs(space, obj, 2)

    space.kubectl("create", "serviceaccount", "blind")
    space.kubectl("create", "role", "blind", "--verb=create,patch", "--resource=secrets")
    space.kubectl("create", "rolebinding", "blind", "--role=blind", f"--serviceaccount={space.name}:blind")
    space.patch(obj, {"spec": {"serviceAccountName": "blind"}})
    refused = reached(space, obj, "Failed")
    assert ("a read was refused" in problems(refused)["SyncError"], refused["resources"]) == (True, [])
    assert space.get(secret) == made
    assert password not in operator.controller.process.log.read_text()


def test_a_new_address_a_deletion_or_a_shutdown_ends_the_run(shell_space, site, start, tmp_path, operator, stopped):
    def waiting(name):
        pid = tmp_path / name
        shell = f"test -e {pid} && exit; echo $$ > {pid}.new; mv {pid}.new {pid}; exec sleep 600"
        obj = start(shell_space, name, f'x = shellScript "{shell}"; {applying(shell_space.name, config_map(name))}')
        return obj, eventually(pid.read_text).strip()

    (moved, first), (deleted, second), (restarted, third) = map(waiting, ["moved", "deleted", "restarted"])
    shell_space.patch(moved, {"spec": {"url": site.put("/next", "log 2;")}})
    shell_space.delete(deleted)
    assert runs(shell_space, moved, 1)["data"] == "log 2;"
    eventually(lambda: not is_running(first) and not is_running(second))
    assert is_running(third)

    with stopped(operator.controller):
        assert not is_running(third)
        reached(shell_space, restarted, "Downloaded")
    runs(shell_space, restarted, 1)
    assert fetches(site, "/restarted") == 1
    assert [name for name in ("moved", "deleted", "restarted") if shell_space.find(config_map(name))] == ["restarted"]


def test_it_works_under_a_crd_without_messages_as_devtron_installs(space, site, start, audit):
    space.create(*deployer(space))
    with devtrons_crd(space):
        # As upstream leaves it: finished, and not to be run again.
        url = site.put("/inherited", "exit 1;")
        left = {"current_spec_hash": "", "sync": {"status": "Applied", "url": url, "data": "exit 1;"}}
        space.create(inherited := installer("inherited", url=url) | {"status": left}, installer("empty"))
        obj = start(space, "setup", applying(space.name, config_map("good"), config_map("Bad")), reSync=True)
        sync = runs(space, obj, 1)
        assert b"status_message" not in orjson.dumps(sync)
        assert "RFC 1123" in sync["resources"][1]["health"]["message"]
        assert "RFC 1123" in problems(sync)["SyncError"]
        reached(space, installer("empty"), "Unknown")

        lease_renewals(space.client, 1)
        mark = audit.mark()
        for each in (obj, inherited, installer("empty")):
            space.patch(each, {"metadata": {"labels": {"touched": "yes"}}})
        lease_renewals(space.client, 1)
        assert (audit.writes(mark, space.name), space.get(inherited)["status"]) == ([], left)


def test_the_tour_passes(cluster, operator):
    tour(Presenter(Console(file=(shown := io.StringIO())), cluster))
    assert "ok: the setting was kept" in shown.getvalue()
