"""Replacing the upstream operator, and taking kubegraft out again."""

import pytest

from kube.client import Patch
from kube.errors import Conflict
from kube.objects import Key, condition_of
from kube.resources import MUTATING_WEBHOOKS, NAMESPACES
from tests.support.audit import lease_renewals
from tests.support.lightrun import ARGUMENT, SECRET, agent, as_stored, container, env_of, installer_of, opt_in, workload
from tests.support.space import kubegraft
from tests.support.upstream import HALF_PATCHED, STATES
from tests.support.waiting import eventually
from webhook.injection.target import template_of

UPSTREAM_MANAGERS = {"lightrun-conrtoller", "lightrun-controller", "manager"}


def managers(obj):
    return {entry["manager"] for entry in obj["metadata"].get("managedFields", ())}


def apply_again(space, manifest):
    return space.client.writing_as("gitops").patch(*space.locate(manifest), manifest, Patch.APPLY)


def test_no_state_that_upstream_leaves_is_restarted_and_each_is_restored_exactly(space, operator, stopped):
    with stopped(operator.controller):
        space.create(SECRET)
        before = {name: state.leave_in(space, name) for name, state in STATES.items()}
        with pytest.raises(Conflict):
            apply_again(space, STATES["latest"].manifest("latest"))
        opt_in(space)
        # The webhook may be asked before the controller has seen anything.
        for obj in before.values():
            assert template_of(space.patch(obj, {})) == template_of(obj), obj["metadata"]["name"]

    for name, state in STATES.items():
        space.settled(state.agent(name), reason="Injected")
        manifest = state.manifest(name)
        assert not managers(space.get(manifest)) & UPSTREAM_MANAGERS, name
        assert template_of(apply_again(space, manifest)) == template_of(before[name]), name
        replaced = space.patch(
            manifest, [{"op": "replace", "path": "/spec", "value": manifest["spec"]}], kind=Patch.JSON
        )
        assert template_of(replaced) == template_of(before[name]), name

    for name, state in STATES.items():
        space.delete(state.agent(name))
        assert template_of(space.get(state.manifest(name))) == as_stored(space, state.manifest(name)), name


def test_after_a_takeover_the_image_can_be_changed_and_the_mode_stays(space):
    state = STATES["mode-never-stored"]
    space.create(SECRET)
    state.leave_in(space, "app")
    opt_in(space)
    space.settled(state.agent("app"), reason="Injected")
    newer = workload(container(options="-Xmx2g", image="app:2"))
    assert env_of(apply_again(space, newer)) == {"JAVA_TOOL_OPTIONS": f"-Xmx2g {ARGUMENT}"}
    space.delete(newer)
    assert "LIGHTRUN_KEY" in str(installer_of(space.create(newer))["env"])


def test_a_secret_that_is_missing_at_takeover_restarts_nothing(space, operator, stopped):
    with stopped(operator.controller):
        before = STATES["latest"].leave_in(space, "app")
        opt_in(space)
    space.settled(agent("app"), "False", "SecretMissing")
    assert template_of(space.get(before)) == template_of(before)


def test_a_half_patched_workload_is_completed(space):
    space.create(SECRET)
    HALF_PATCHED.leave_in(space, "app")
    opt_in(space)
    space.settled(agent("app"), reason="Injected")
    assert env_of(space.get(workload())) == {"JAVA_TOOL_OPTIONS": f"-Xmx1g {ARGUMENT}"}


def test_another_operator_named_manager_keeps_its_fields(space):
    space.create(SECRET)
    stored = STATES["latest"].leave_in(space, "app")
    space.client.writing_as("manager").patch(*space.locate(stored), {"spec": {"minReadySeconds": 7}})
    opt_in(space)
    space.settled(agent("app"), reason="Injected")
    (entry,) = (each for each in space.get(stored)["metadata"]["managedFields"] if each["manager"] == "manager")
    assert entry["fieldsV1"] == {"f:spec": {"f:minReadySeconds": {}}}


def test_without_the_label_nothing_is_touched_until_the_agent_is_deleted(space):
    space.create(SECRET)
    before = STATES["latest"].leave_in(space, "app")
    ready = condition_of(space.settled(agent("app"), "False", "NamespaceNotEnabled"), "Ready")
    assert "kubectl label namespace" in ready["message"]
    lease_renewals(space.client, 1)
    assert space.get(before)["metadata"]["generation"] == before["metadata"]["generation"]
    assert managers(space.get(before)) >= {"lightrun-conrtoller", "manager"}

    space.delete(agent("app"))
    after = space.get(before)
    assert template_of(after) == as_stored(space, workload())
    assert managers(after) <= {"gitops", "kube-controller-manager"}


def cleanup(space, *flags, **options):
    return kubegraft(space.env, "cleanup", "--kinds=lightrun", f"--namespaces={space.name}", *flags, **options)


def test_cleanup_restores_and_releases_with_the_operator_gone(shop, operator, stopped):
    apps = [workload(name=kind.lower(), kind=kind) for kind in ("Deployment", "CronJob")]
    agents = [
        agent(app["metadata"]["name"], workloadName=app["metadata"]["name"], workloadType=app["kind"]) for app in apps
    ]
    shop.apply(*agents, *apps, flags=["--server-side"])
    for each in agents:
        shop.settled(each)
    shop.patch(
        agents[0], [{"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/keep"}], kind=Patch.JSON
    )

    with stopped(operator.controller, operator.webhook):
        shop.delete(agents[1], wait=False)
        assert len(cleanup(shop, "--dry-run").stdout.splitlines()) == 4
        assert all(installer_of(shop.get(app)) for app in apps)

        cleanup(shop)
        for app in apps:
            stored = shop.get(app)
            assert template_of(stored) == as_stored(shop, app)
            assert managers(stored) <= {"kubectl", "kube-controller-manager"}
            assert "lightrun" not in str([stored["metadata"].get(field) for field in ("labels", "annotations")])
        shop.apply(*apps, flags=["--server-side"])
        assert shop.get(agents[0])["metadata"]["finalizers"] == ["example.com/keep"]
        assert shop.find(agents[1]) is None


def test_a_dry_run_of_cleanup_says_that_the_installation_would_stop_for_everyone(injected):
    stop, delete, *others = cleanup(
        injected, "--dry-run", "--installation=kubegraft-system/kubegraft"
    ).stdout.splitlines()
    assert stop == "stop Deployment kubegraft-system/kubegraft-controller, for every namespace and kind (dry run)"
    assert delete.startswith("delete MutatingWebhookConfiguration kubegraft, which ends injection in every namespace")
    assert [line.split()[0] for line in others] == ["restore", "release"]
    assert injected.client.find(MUTATING_WEBHOOKS, Key("", "kubegraft"))


def test_cleanup_leaves_upstreams_work_unless_asked(space, operator, stopped):
    with stopped(operator.controller):
        before = STATES["latest"].leave_in(space, "app")
        assert "--unmarked restores that too" in cleanup(space).stdout
        assert template_of(space.get(before)) == template_of(before)
        assert space.get(agent("app"))["metadata"]["finalizers"], "it keeps the ConfigMap that the pods mount"
        cleanup(space, "--unmarked")
        assert template_of(space.get(before)) == as_stored(space, workload())
        assert not managers(space.get(before)) & UPSTREAM_MANAGERS


def test_an_agent_in_a_namespace_excluded_since_says_how_to_restore_its_workload(injected, controller_with):
    with controller_with(KUBEGRAFT_KINDS="lightrun", KUBEGRAFT_EXCLUDED_NAMESPACES=injected.name):
        injected.delete(agent(), wait=False)
        assert (
            "kubegraft cleanup"
            in condition_of(injected.settled(agent(), "False", "NamespaceExcluded"), "Ready")["message"]
        )


def test_cleanup_fails_and_keeps_the_finalizer_while_the_webhook_undoes_it(injected):
    done = cleanup(injected, check=False)
    assert done.returncode == 1
    assert "kubegraft is still running" in done.stderr
    assert injected.get(agent())["metadata"]["finalizers"]
    assert injected.get(workload())["metadata"]["generation"] == 1


def test_a_namespace_with_an_injected_workload_can_be_deleted(injected):
    injected.client.delete(NAMESPACES, Key("", injected.name))
    assert eventually(lambda: injected.find(agent()) is None)
