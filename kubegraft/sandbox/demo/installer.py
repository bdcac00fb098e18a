"""The tour of Installer."""

import shlex
import tempfile
from pathlib import Path

from crds.installer import INSTALLER
from kube import manifests
from kube.objects import Key, Obj, dig
from kube.resources import CONFIG_MAPS
from kubegraft.bundle import EXAMPLES
from kubegraft.sandbox.demo.guide import Guide
from kubegraft.sandbox.demo.serving import serving
from kubegraft.sandbox.processes import wait_until

TEAROOM, MENU = Key("tearoom", "tearoom"), Key("tearoom", "menu")


def tour(guide: Guide) -> None:
    def after_runs(count: int) -> Obj:
        def sync() -> Obj:
            return dig(guide.client.get(INSTALLER.resource, TEAROOM), "status", "sync") or {}

        wait_until("the script", lambda: len(sync().get("history", ())) == count or sync().get("status") == "Failed")
        return sync()

    guide.step("Check an Installer's script", "It is written in Klang. Checking it needs no cluster.")
    guide.run("kubegraft klang check examples/installer.klang")

    script = EXAMPLES / "installer.klang"
    with serving(script.name, script.read_bytes()) as url, tempfile.TemporaryDirectory() as folder:
        guide.step("Have it run", "This is examples/installer.yaml, with the address of a server on loopback.")
        objects = manifests.load_all((EXAMPLES / "installer.yaml").read_text())
        objects[-1]["spec"]["url"] = url
        (file := Path(folder, "installer.yaml")).write_text(manifests.dump_all(objects))
        guide.run(f"kubectl apply -f {shlex.quote(str(file))}")
        results = [(each["kind"], each["message"]) for each in after_runs(1).get("resources", ())]
        guide.run("kubectl get installers -n tearoom -o wide")
        guide.check("status lists what the script did", results == [("ConfigMap", "created"), ("Service", "created")])

        guide.step("Change a setting, and run it again", "The script reads what is there before it applies.")
        guide.run("""kubectl patch configmap menu -n tearoom -p '{"data": {"teaOfTheDay": "oolong"}}'""")
        guide.run("""kubectl patch installer tearoom -n tearoom --type merge -p '{"spec": {"reSync": true}}'""")
        guide.check("the second run ended as Applied", after_runs(2)["status"] == "Applied")
        guide.check("the setting was kept", guide.client.get(CONFIG_MAPS, MENU)["data"] == {"teaOfTheDay": "oolong"})
