"""The tour of Installer."""

import shlex
import tempfile
from pathlib import Path

from crds.installer import INSTALLER
from kube import manifests
from kube.objects import Key, Obj, dig
from kube.resources import CONFIG_MAPS
from kubegraft.bundle import EXAMPLES
from kubegraft.sandbox.demo.presenter import Presenter
from kubegraft.sandbox.demo.serving import serving
from kubegraft.sandbox.processes import wait_until

TEAROOM, MENU = Key("tearoom", "tearoom"), Key("tearoom", "menu")


def tour(presenter: Presenter) -> None:
    def after_runs(count: int) -> Obj:
        def sync() -> Obj:
            return dig(presenter.client.get(INSTALLER.resource, TEAROOM), "status", "sync") or {}

        wait_until("the script", lambda: len(sync().get("history", ())) == count or sync().get("status") == "Failed")
        return sync()

    presenter.step("Check an Installer's script", "It is written in Klang. Checking it needs no cluster.")
    presenter.run("kubegraft klang check examples/installer.klang")

    script = EXAMPLES / "installer.klang"
    with serving(script.name, script.read_bytes()) as url, tempfile.TemporaryDirectory() as folder:
        presenter.step("Have it run", "This is examples/installer.yaml, with the address of a server on loopback.")
        objects = manifests.load_all((EXAMPLES / "installer.yaml").read_text())
        objects[-1]["spec"]["url"] = url
        (file := Path(folder, "installer.yaml")).write_text(manifests.dump_all(objects))
        presenter.run(f"kubectl apply -f {shlex.quote(str(file))}")
        presenter.run("kubectl wait -n tearoom installer/tearoom --for=condition=Ready --timeout=60s")
        results = [(each["kind"], each["message"]) for each in after_runs(1).get("resources", ())]
        presenter.run("kubectl get installers -n tearoom -o wide")
        presenter.check(
            "status lists what the script did", results == [("ConfigMap", "created"), ("Service", "created")]
        )

        presenter.step("Change a setting, and run it again", "The script reads what is there before it applies.")
        presenter.run("""kubectl patch configmap menu -n tearoom -p '{"data": {"teaOfTheDay": "oolong"}}'""")
        presenter.run("""kubectl patch installer tearoom -n tearoom --type merge -p '{"spec": {"reSync": true}}'""")
        presenter.check("the second run ended as Applied", after_runs(2)["status"] == "Applied")
        presenter.check(
            "the setting was kept", presenter.client.get(CONFIG_MAPS, MENU)["data"] == {"teaOfTheDay": "oolong"}
        )
