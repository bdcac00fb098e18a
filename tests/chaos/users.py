"""People at work on every kind. They remember what they asked for, which is what the checks go by."""

import itertools

import orjson

from kube.client import Patch
from kube.errors import ApiError, Conflict, KubeError
from kube.objects import dig
from tests.support import armada, installer, oapserver
from tests.support.lightrun import BY_LABEL, ENABLED, KINDS, SECRET, agent, container, workload
from tests.support.space import Space
from tests.support.waiting import eventually
from webhook.injection.target import template_of, template_path, with_template

APPS = 6
SLOTS = 3
REFERENCE = {"configMapKeyRef": {"name": "jvm", "key": "options"}}


class Violation(Exception):
    """A promise was broken."""


def insist(call):
    """Retry through outages of the API server. Any other refusal is a violation."""

    def attempt():
        try:
            return [call()]
        except Conflict as error:
            if "Apply failed" in str(error):
                raise Violation(f"a deploy met a field conflict: {error}") from None
            raise
        except ApiError as error:
            if error.code in (400, 422) or "webhook" in str(error):
                raise Violation(f"a request was refused: {error}") from None
            raise

    try:
        return eventually(attempt, 180)[0]
    except KubeError as error:
        raise Violation(f"the API server did not come back: {error}") from None


class Users:
    def __init__(self, cluster, site, services, random):
        self.services = services
        self._site, self._random, self._serial = site, random, itertools.count(1)
        # Rollbacks happen in the first; the second has its label switched on and off.
        self.spaces = [Space(cluster, ENABLED), Space(cluster, ENABLED)]
        self.home = self.spaces[0]
        self.enabled = {space.name: True for space in self.spaces}
        self.wanted = {}
        """The manifest last applied to each (space, kind, slot)."""
        self.deleted = []
        self.stored = []
        """Each deploy as (manifest, what the API server stored)."""
        self._history, self._rolled_back = {}, set()
        self._chart = site.put("/web.tgz", armada.chart())
        self.home.create(*installer.deployer(self.home))
        for space in self.spaces:
            space.create(SECRET)

    def act(self):
        actions = {
            self.deploy: 8,
            self.roll_back: 2,
            self.change_agent: 4,
            self.change_running_agent: 4,
            self.rotate_secret: 1,
            self.switch_namespace: 1,
            self.change_chart: 2,
            self.change_installer: 1,
            self.change_feature: 1,
            self.change_server: 1,
            self.delete_something: 2,
        }
        self._random.choices(list(actions), list(actions.values()))[0]()

    def _apply(self, space, slot, manifest):
        resource, key = insist(lambda: space.locate(manifest))
        stored = insist(lambda: space.client.writing_as("user").patch(resource, key, manifest, Patch.APPLY))
        self.wanted[space, manifest["kind"], slot] = manifest
        return stored

    def _replace(self, key, manifest):
        space = key[0]
        resource, name = insist(lambda: space.locate(manifest))
        stored = insist(
            lambda: space.client.replace(resource, manifest | {"metadata": manifest["metadata"] | name._asdict()})
        )
        self.wanted[key] = manifest
        return stored

    def _name(self, space, kind, slot):
        """A deleted resource may still be terminating, so its successor gets another name."""
        known = dig(self.wanted.get((space, kind, slot)), "metadata", "name")
        return known or f"{kind.lower()}-{next(self._serial)}"

    def deploy(self):
        pick = self._random.choice
        space, slot = pick(self.spaces), self._random.randrange(APPS)
        literal = container(options=pick(["-Xmx1g", " -Da=b  ", f"-Dv={next(self._serial)}"]))
        # No app goes straight from undeclared to valueFrom: docs/injection.md lists that as unsafe in an outage.
        other = container() if slot % 2 else container(env=[{"name": "JAVA_TOOL_OPTIONS", "valueFrom": REFERENCE}])
        labels = {"runtime": pick(["java", "java", "go"]), "lightrun.com/injection": pick(["on"] * 7 + ["disabled"])}
        app = pick([literal, literal, other])
        manifest = workload(app, container("worker"), name=f"app-{slot}", kind=KINDS[slot % 4], labels=labels)
        key = space, manifest["kind"], slot
        # With or without kubegraft, a rollback takes fields over from server-side apply.
        stored = self._replace(key, manifest) if key in self._rolled_back else self._apply(space, slot, manifest)
        self.stored.append((manifest, stored))
        self._history.setdefault(key, []).append((manifest, template_of(stored)))

    def roll_back(self):
        """As `kubectl rollout undo` does, with an old template whole."""
        if not (keys := [key for key in self._history if key in self.wanted and key[0] is self.home]):
            return
        key = self._random.choice(keys)
        old, template = self._random.choice(self._history[key])
        manifest = with_template(self.wanted[key], template_of(old))
        undo = [{"op": "replace", "path": "/" + "/".join(template_path(old)), "value": template}]
        resource, name = insist(lambda: self.home.locate(old))
        stored = insist(lambda: self.home.client.writing_as("undo").patch(resource, name, undo, Patch.JSON))
        self.stored.append((manifest, stored))
        self.wanted[key] = manifest
        self._rolled_back.add(key)

    def change_agent(self):
        pick = self._random.choice
        space, slot = pick(self.spaces), self._random.randrange(SLOTS + 1)
        app = slot + pick([0, SLOTS])  # no two agents name one app, so history cannot decide between them
        target = BY_LABEL if slot == SLOTS else {"workloadName": f"app-{app}", "workloadType": KINDS[app % 4]}
        manifest = agent(
            self._name(space, "LightrunJavaAgent", slot),
            **target,
            containerSelector=pick([["app"], ["app", "worker"]]),
            agentCliFlags=pick(["", "--flag"]),
            agentTags=[pick(["blue", "green"])],
            useSecretsAsMountedFiles=pick([True, False]),
            initContainer={
                "image": pick(["installer:1", "installer:2"]),
                "sharedVolumeMountPath": pick(["/lightrun", "/lr"]),
            },
        )
        self._apply(space, slot, manifest)

    def change_running_agent(self):
        self.services.move_on(self._random)

    def rotate_secret(self):
        space, change = self._random.choice(self.spaces), {"stringData": {"lightrun_key": str(next(self._serial))}}
        insist(lambda: space.patch(SECRET, change))

    def switch_namespace(self):
        space = self.spaces[1]
        enabled = self.enabled[space.name] = self._random.random() < 0.7
        insist(lambda: space.label(ENABLED if enabled else dict.fromkeys(ENABLED)))

    def change_chart(self):
        slot, values = self._random.randrange(SLOTS), {"greeting": f"hello-{next(self._serial)}"}
        name = self._name(self.home, "ArmadaChart", slot)
        self._apply(
            self.home,
            slot,
            armada.armada_chart(name, source={"location": self._chart}, values=values, wait=armada.NO_WAIT),
        )

    def change_installer(self):
        slot, version = self._random.randrange(SLOTS), next(self._serial)
        name = self._name(self.home, "Installer", slot)
        made = orjson.dumps(installer.config_map(name, v=str(version))).decode()
        url = self._site.put(f"/script/{version}", f'm = {made}; ok = kubectl apply -n "{self.home.name}" m;')
        self._apply(self.home, slot, installer.installer(name, url=url))

    def change_feature(self):
        slot, runtime = self._random.randrange(SLOTS), self._random.choice(["java", "go"])
        check = {"group": "apps", "version": "v1", "kind": "Deployment", "selector": {"runtime": runtime}}
        spec = {"title": "t", "description": "d", "featureSet": "set", "readinessChecks": {"workloads": [check]}}
        metadata = {"name": self._name(self.home, "Feature", slot)}
        self._apply(
            self.home,
            slot,
            {"apiVersion": "ui.k8s.appscode.com/v1alpha1", "kind": "Feature", "metadata": metadata, "spec": spec},
        )

    def change_server(self):
        slot, version = self._random.randrange(SLOTS), self._random.choice(["8.5.0", "9.7.0"])
        config = oapserver.variables(SW_SETTING=str(next(self._serial)))
        name = self._name(self.home, "OAPServer", slot)
        self._apply(self.home, slot, oapserver.server(name, version=version, instances=0, config=config))

    def delete_something(self):
        if self.wanted:
            key = self._random.choice(list(self.wanted))
            space, manifest = key[0], self.wanted.pop(key)
            self._rolled_back.discard(key)
            insist(lambda: space.delete(manifest, wait=False))
            if manifest["kind"] not in KINDS:
                self.deleted.append((space, manifest))
