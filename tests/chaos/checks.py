"""What must hold. None of it asks the code under test for the right answer."""

import re

from kube.objects import condition_of, dig, labels_of
from kube.resources import CONFIG_MAPS, DEPLOYMENTS, SECRETS
from tests.chaos.users import Violation, insist
from tests.support.lightrun import KINDS, SECRET, as_stored, installer_of, opt_in, pod_of
from tests.support.oapserver import child
from tests.support.space import Space
from tests.support.waiting import eventually
from webhook.injection.target import template_of

# A stalled watch is noticed when it should have ended, and a retry may be two minutes away.
CONVERGENCE_SECONDS = 300
_ARGUMENT = re.compile(r" ?-agentpath:(\S+)/agent/lightrun_agent\.so\S*")


def every_deploy_can_start_and_keeps_its_settings(users):
    while users.stored:
        manifest, stored = users.stored.pop()
        pod = pod_of(stored)
        volumes = {volume["name"] for volume in pod.get("volumes", ())}
        for asked, got in zip(pod_of(manifest)["containers"], pod["containers"], strict=True):
            env = {entry["name"]: entry for entry in got.get("env", ())}
            folders = [folder for entry in env.values() for folder in _ARGUMENT.findall(entry.get("value", ""))]
            mounted = {mount["mountPath"] for mount in got.get("volumeMounts", ()) if mount["name"] in volumes}
            if folders and not (installer_of(stored) and set(folders) <= mounted):
                raise Violation(f"a JVM would not find the agent that it is told to load: {pod}")
            for entry in asked.get("env", ()):
                kept = env.get(entry["name"], {})
                if entry != (kept | {"value": _ARGUMENT.sub("", kept["value"])} if "value" in kept else kept):
                    raise Violation(f"the user's {entry} became {kept}")


class Releases:
    """A release that is uninstalled and installed again gets a new ConfigMap."""

    def __init__(self):
        self._seen = {}

    def none_is_lost(self, users):
        present = {
            each["metadata"]["name"]: each["metadata"]["uid"] for each in insist(lambda: users.home.items(CONFIG_MAPS))
        }
        for name in [manifest["metadata"]["name"] for key, manifest in users.wanted.items() if key[1] == "ArmadaChart"]:
            if name in self._seen and present.get(name) != self._seen[name]:
                raise Violation(f"the Helm release {name} was removed")
            if name in present:
                self._seen[name] = present[name]


def only_the_holder_of_the_lease_wrote(audit, since):
    """Returns how many writes were looked at."""
    writes = [
        entry
        for entry in audit.requests(since)
        if entry["verb"] in ("create", "update", "patch", "delete")
        and entry["user"]["username"].endswith("-controller")
        and not entry["objectRef"]["resource"].endswith("reviews")
        and entry["responseStatus"]["code"] < 300
    ]
    holder, count = None, 0
    for entry in sorted(writes, key=lambda entry: entry["requestReceivedTimestamp"]):
        (token,) = entry["user"]["extra"]["authentication.kubernetes.io/credential-id"]
        if entry["objectRef"]["resource"] == "leases":
            holder = token
            continue
        count += 1
        if holder not in (None, token):
            raise Violation(
                f"a replica without the Lease wrote {entry['requestURI']} at {entry['requestReceivedTimestamp']}"
            )
    return count


def everything_converges(users):
    try:
        eventually(lambda: _settled(users), CONVERGENCE_SECONDS)
        eventually(users.services.have_settled, CONVERGENCE_SECONDS)
        for fate in ("crash", "good"):  # whatever the faults have left behind must not spoil the next rollouts
            users.services.change_agent(fate)
            eventually(users.services.have_settled, CONVERGENCE_SECONDS)
        for space in users.spaces:
            _same_as_a_fresh_run(users, space)
    except (AssertionError, LookupError) as failure:
        raise Violation(f"no convergence: {failure!r}") from None


def _settled(users):
    for space, manifest in users.deleted:
        name = manifest["metadata"]["name"]
        assert space.find(manifest) is None, f"a finalizer sticks on {name}"
        assert not space.items(SECRETS, labels=f"owner=helm,name={name}"), f"the release {name} outlived its resource"
    users.deleted.clear()
    runtimes = {labels_of(each).get("runtime") for space in users.spaces for each in space.items(DEPLOYMENTS)}
    for (space, kind, _), manifest in users.wanted.items():
        stored, name = space.get(manifest), manifest["metadata"]["name"]
        made = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
        ready = condition_of(stored, "Ready")
        if kind == "Installer":
            assert dig(stored, "status", "sync", "status") == "Applied", (name, stored.get("status"))
            assert space.get(made)["data"]["v"] == manifest["spec"]["url"].rpartition("/")[2], (name, stored["status"])
        elif kind not in KINDS:
            assert dig(ready, "observedGeneration") == stored["metadata"]["generation"], (name, ready)
        if kind == "ArmadaChart":
            assert ready["status"] == "True", (name, ready)
            assert space.get(made)["data"]["greeting"] == manifest["data"]["values"]["greeting"], name
        if kind == "Feature":
            wanted = manifest["spec"]["readinessChecks"]["workloads"][0]["selector"]["runtime"]
            assert stored["status"]["enabled"] == (wanted in runtimes), (name, stored["status"])
    return True


def _same_as_a_fresh_run(users, space):
    """Give an untroubled namespace the same manifests, and compare."""
    manifests = [manifest for key, manifest in users.wanted.items() if key[0] is space]
    agents, servers = (
        [each for each in manifests if each["kind"] == kind] for kind in ("LightrunJavaAgent", "OAPServer")
    )
    apps = [each for each in manifests if each["kind"] in KINDS]
    fresh = Space(space.cluster)
    if users.enabled[space.name]:
        opt_in(fresh)
    fresh.create(SECRET, *agents, *servers, *apps)
    deployments = [child(name=each["metadata"]["name"]) for each in servers]

    def same():
        for each in (*apps, *deployments):
            ours, theirs = (_essence(template_of(side.get(each)), side.name) for side in (space, fresh))
            assert ours == theirs, (each["metadata"]["name"], ours, theirs)
        for each in agents:
            ours, theirs = (side.get(each)["status"] for side in (space, fresh))
            assert [ours[field] for field in ("matched", "injected", "workloadStatus")] == [
                theirs[field] for field in ("matched", "injected", "workloadStatus")
            ], (ours, theirs)
            made = {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"name": f"lightrunagent-cm-{each['metadata']['name']}"},
            }
            assert space.get(made)["data"] == fresh.get(made)["data"]
        return True

    eventually(same, CONVERGENCE_SECONDS)
    for each in apps:
        assert installer_of(space.get(each)) or template_of(space.get(each)) == as_stored(space, each)
    for each in (*agents, *servers, *apps):
        fresh.delete(each)


def _essence(value, namespace):
    """Without what depends on history or place: the order of lists, past rotations, the namespace's name."""
    if isinstance(value, dict):
        return {
            key: _essence(each, namespace)
            for key, each in sorted(value.items())
            if key != "lightrun.com/secret-rotation"
        }
    if isinstance(value, list):
        return sorted((_essence(each, namespace) for each in value), key=str)
    return value.replace(namespace, "") if isinstance(value, str) else value
