"""The controller decides again only what has changed, and comes to what a fresh start would."""

import random
from collections import Counter
from functools import partial

import pytest

from controller.agents.fleet import Fleet
from controller.agents.namespaces import Namespaces
from controller.agents.reconciler import JavaAgentReconciler
from controller.agents.settings import LightrunSettings
from controller.agents.state import WorkloadState
from controller.agents.workloads import CachedWorkload, WorkloadKey
from crds.lightrun import AGENT
from kube.client import MAX_PAGE_BYTES, Selection
from kube.objects import Key, condition_of
from kube.resources import DEPLOYMENTS
from tests.support.in_process import is_idle, running
from tests.support.lightrun import BY_LABEL, JAVA, SECRET, agent, container, installer_of, opt_in, workload
from tests.support.values import merged
from tests.support.waiting import eventually

NAMES = [f"app-{number}" for number in range(8)]
BY_REFERENCE = [{"configMapRef": {"name": "settings"}}]


@pytest.fixture
def controller(space, operator, stopped):
    """`with controller() as reconciler:` is one term of a controller in this process."""
    with stopped(operator.controller):
        yield partial(running, space, JavaAgentReconciler, LightrunSettings())


@pytest.fixture
def decisions(monkeypatch):
    """How often each workload has been decided about."""
    counts, decide = Counter(), WorkloadState.of

    def counted(kind, cached, *arguments, **options):
        counts[cached.key.name] += 1
        return decide(kind, cached, *arguments, **options)

    monkeypatch.setattr(WorkloadState, "of", counted)
    return counts


def matched(space, name="agent"):
    return space.get(agent(name)).get("status", {}).get("matched")


def test_a_deploy_is_decided_alone_even_just_after_the_agents_first_status(shop, controller, decisions):
    shop.create(agent(**BY_LABEL), *(workload(name=name, labels=JAVA) for name in NAMES))
    with controller() as reconciler:
        shop.settled(agent())
        eventually(lambda: is_idle(reconciler))
        decisions.clear()
        shop.patch(workload(name="app-0"), {"spec": workload(container(image="app:2"), name="app-0")["spec"]})
        shop.create(workload(name="second", labels=JAVA))
        eventually(lambda: matched(shop) == len(NAMES) + 1)
        assert set(decisions) == {"app-0", "second"}


def _change_something(space, chance):
    name, rival = chance.choice(NAMES), chance.choice(["broad", "team", "named"])
    labels = {
        "runtime": chance.choice(["java", "java", None]),
        "team": chance.choice(["a", "b"]),
        "lightrun.com/injection": chance.choice([None, None, None, "disabled"]),
    }
    app = workload(
        chance.choice([container(), container(), container("other"), container(envFrom=BY_REFERENCE)]), name=name
    )
    existing = space.find(app)
    match chance.choice(["workload", "workload", "deletion", "agent"]):
        case "workload" if existing:
            space.patch(app, {"metadata": {"labels": labels}})
        case "workload" | "deletion" if not existing:
            space.create(
                app | {"metadata": {"name": name, "labels": {key: value for key, value in labels.items() if value}}}
            )
        case "deletion":
            space.delete(app)
        case _:
            target = {
                "broad": {},
                "team": {"workloadSelector": {"matchLabels": {"team": labels["team"]}}},
                "named": {"workloadName": name},
            }
            space.patch(agent(rival), {"spec": target[rival] | {"enabled": chance.random() > 0.2}})


def _statuses(space):
    """Once every agent has had its pass."""
    found = {}
    for obj in space.items(AGENT.resource):
        status = obj["status"]
        assert status["observedGeneration"] == obj["metadata"]["generation"]
        conditions = {each["type"]: (each["reason"], each["message"]) for each in status["conditions"]}
        counts = [status.get(name) for name in ("matched", "injected", "updated", "waiting", "workloads")]
        found[obj["metadata"]["name"]] = conditions.get("Ready"), conditions.get("RolledOut"), counts
    return found


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_a_fresh_controller_has_nothing_to_correct(shop, controller, seed):
    chance, by_team = random.Random(seed), {"workloadSelector": {"matchLabels": {"team": "a"}}}
    shop.create(agent("broad", **BY_LABEL), agent("team", **BY_LABEL | by_team), agent("named", workloadName="app-0"))
    shop.create(*(workload(name=name, labels=JAVA | {"team": "a"}) for name in NAMES))
    with controller() as reconciler:
        for _ in range(40):
            _change_something(shop, chance)
            eventually(lambda: is_idle(reconciler))
        kept_up = eventually(lambda: _at_rest(shop, reconciler))
    with controller() as reconciler:
        assert eventually(lambda: _at_rest(shop, reconciler)) == kept_up


def _at_rest(space, reconciler):
    """The statuses, if the controller has seen all that there is and has nothing left to do about it."""
    before, fleet = _statuses(space), reconciler._fleet
    for obj in space.items(DEPLOYMENTS):
        assert fleet.workload(WorkloadKey("Deployment", Key.of(obj))) == CachedWorkload.of(fleet.kind, obj)
    assert all(each.is_set() for each in reconciler.loop.needs)
    assert is_idle(reconciler)
    assert _statuses(space) == before
    return before


def test_templates_are_kept_only_once_an_agent_needs_them(space, controller):
    def has_template(name):
        return reconciler._fleet.workload(WorkloadKey("Deployment", Key(space.name, name))).has_template

    space.create(SECRET, workload(name="unwanted"), workload(), agent())
    with controller() as reconciler:
        space.settled(agent(), "False", "NamespaceNotEnabled")
        assert (has_template("app"), has_template("unwanted")) == (False, False)
        opt_in(space)
        space.settled(agent())
        assert (has_template("app"), has_template("unwanted")) == (True, False)
    assert installer_of(space.get(workload()))


def test_a_workload_that_has_opted_out_is_reported_without_its_template(shop, controller):
    shop.create(agent(), workload(labels={"lightrun.com/injection": "disabled"}))
    with controller() as reconciler:
        shop.settled(agent(), "True", "OptedOut")
        assert not reconciler._fleet.workload(WorkloadKey("Deployment", Key(shop.name, "app"))).has_template


def test_a_namespace_that_loses_its_label_for_part_of_a_pass_is_still_injected(space, controller, monkeypatch):
    space.create(SECRET, *(workload(name=name, labels=JAVA) for name in NAMES))
    opt_in(space)
    fetch, is_enabled, flicker = Fleet.fetch_template, Namespaces.is_enabled, []

    def fetch_and_flicker(fleet, cached):
        flicker.extend([False] if cached.key.name == NAMES[0] and not cached.has_template else [])
        return fetch(fleet, cached)

    monkeypatch.setattr(Fleet, "fetch_template", fetch_and_flicker)
    monkeypatch.setattr(
        Namespaces, "is_enabled", lambda *arguments: flicker.pop() if flicker else is_enabled(*arguments)
    )
    with controller():
        space.create(agent(**BY_LABEL))
        eventually(lambda: space.get(agent())["status"]["injected"] == len(NAMES))


def test_a_workload_that_comes_back_to_an_injected_pod_is_reported(live, controller):
    live.create(agent(**BY_LABEL), *(workload(name=name, labels=JAVA) for name in NAMES[:2]))
    with controller():
        live.create(app := workload(labels=JAVA, replicas=1))
        eventually(lambda: live.get(app)["status"]["readyReplicas"] == 1 and matched(live) == 3)
        live.client.delete(DEPLOYMENTS, Key(live.name, "app"), propagation="Orphan")
        eventually(lambda: live.find(app) is None and matched(live) == 2)
        live.create(merged(workload(replicas=1), {"spec": {"paused": True}}))
        eventually(lambda: "still have the agent" in condition_of(live.get(agent()), "RolledOut")["message"])


def test_a_list_of_large_objects_comes_whole_in_pages_of_bounded_size(space):
    names = [f"large-{number:02}" for number in range(12)]
    for name in names:
        space.create(workload(container(args=["x" * 1_000_000]), name=name))
    pages = list(space.client.pages(Selection(DEPLOYMENTS, space.name)))
    assert [obj["metadata"]["name"] for page in pages for obj in page["items"]] == names
    assert max(len(page["items"]) for page in pages) <= MAX_PAGE_BYTES // 1_000_000
    space.kubectl("delete", "deployments", "--all", "--wait=false")
