"""One agent and one Secret for many namespaces. The pods are simulated."""

import base64
import itertools

import orjson
import pytest

from controller.agents.copies import COPY_LABEL
from kube.errors import Invalid
from kube.objects import Key, annotations_of, condition_of, dig
from kube.resources import DEPLOYMENTS, REPLICA_SETS, SECRETS
from kubegraft.sandbox.installation import NAMESPACE
from kubegraft.sandbox.kubelet import SimulatedKubelet
from tests.support.audit import lease_renewals
from tests.support.fleet import by_image, complete, image, progress, service, start, watched
from tests.support.lightrun import (
    ENABLED,
    JAVA,
    SECRET,
    agent_of,
    bare_pod,
    cluster_agent,
    image_of,
    policy,
    restored,
    revisions,
    short_agent,
    workload,
)
from tests.support.policies import broken_webhook
from tests.support.runtimes import agent_for, installer_images
from tests.support.space import Space
from tests.support.values import merged
from tests.support.waiting import eventually
from webhook.injection.target import template_of

_serial = itertools.count()


class Fleet:
    """A Secret and a label that only one test uses. Cluster agents are seen by every test on the same sandbox."""

    def __init__(self, cluster):
        self.cluster, self.home, self.name = cluster, Space(cluster, name=NAMESPACE), f"fleet-{next(_serial)}"
        self.labels, self.copy_name = {"fleet": self.name}, f"lightrun-cluster-{self.name}"
        self.secret = SECRET | {"metadata": {"name": self.name}}
        self.agents, self.spaces = [], []
        self.home.create(self.secret)

    def start(self, suffix="", **spec):
        base = {"secretName": self.name, "initContainer": {"image": image("good")}, "rollout": {"soak": "0s"}}
        self.agents.append(cluster_agent(self.name + suffix, self.labels, **merged(base, spec)))
        self.home.create(self.agents[-1])
        return self.agents[-1]

    def space(self, labels=None):
        self.spaces.append(Space(self.cluster, self.labels | ENABLED if labels is None else labels))
        return self.spaces[-1]

    def change(self, **spec):
        self.home.patch(self.agents[0], {"spec": spec})

    def progress(self, reason, **counts):
        return progress(self.home, reason, self.agents[0], **counts)

    def settled(self, *expected):
        return self.home.settled(self.agents[0], *expected)

    def key_in(self, space):
        copy = space.client.find(SECRETS, Key(space.name, self.copy_name))
        return copy and base64.b64decode(copy["data"]["lightrun_key"]).decode()

    def holders(self):
        return {
            each["metadata"]["namespace"]
            for each in self.home.client.items(SECRETS, fields=f"metadata.name={self.copy_name}")
        }

    def close(self):
        for space in self.spaces:
            for deployment in space.items(DEPLOYMENTS):
                space.delete(deployment, wait=False)
        for each in self.agents:
            self.home.delete(each)


@pytest.fixture
def fleet(cluster, operator):
    fleet = Fleet(cluster)
    yield fleet
    fleet.close()


@pytest.fixture
def running(fleet):
    """Three namespaces with three services each, which were running before the agent came."""
    with SimulatedKubelet(
        fleet.home.client,
        "",
        lambda pod: by_image(pod) if pod["metadata"]["namespace"] in {each.name for each in fleet.spaces} else None,
    ):
        for space in [fleet.space() for _ in range(3)]:
            start(space, *(service(name=name) for name in ("app", "cart", "user")))
        yield fleet


@pytest.mark.slow
def test_210_workloads_in_30_namespaces_from_one_resource(fleet):
    spaces, outsider, unlabelled = [fleet.space() for _ in range(30)], fleet.space(ENABLED), fleet.space(fleet.labels)
    kinds = ["Deployment"] * 4 + ["StatefulSet", "DaemonSet", "CronJob"]
    apps = [workload(name=f"app-{number}", kind=kind, labels=JAVA) for number, kind in enumerate(kinds)]
    for space in spaces:
        space.create(*apps)
    for space in (outsider, unlabelled):
        space.create(apps[0])
    fleet.start(agentTagTemplates=["{namespace}/{name}"])

    status = fleet.progress("Complete", namespaces=30, matched=211, injected=210, updated=210)["status"]
    fleet.settled("True", "Injected")
    assert [(each["namespace"], each["reason"]) for each in status["workloads"]] == [
        (unlabelled.name, "NamespaceNotEnabled")
    ]
    for space, app in itertools.product(spaces, apps):
        assert f"{space.name}/{app['metadata']['name']}" in str(template_of(space.get(app)))
    assert fleet.holders() == {space.name for space in spaces}
    assert (agent_of(outsider.get(apps[0])), agent_of(unlabelled.get(apps[0]))) == ("", "")

    fleet.home.delete(fleet.agents[0])
    assert not any(agent_of(space.get(app)) for space, app in itertools.product(spaces, apps))
    eventually(lambda: not fleet.holders())


@pytest.mark.slow
def test_a_new_namespace_and_its_deployment_in_one_apply_give_one_replica_set(fleet):
    fleet.start()
    fleet.settled("False", "NamespaceNotFound")
    names, objects = [f"{fleet.name}-{number}" for number in range(50)], []
    for name in names:
        namespace = {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": name, "labels": fleet.labels | ENABLED},
        }
        objects += [namespace, merged(workload(labels=JAVA), {"metadata": {"namespace": name}})]
    fleet.home.kubectl(
        "apply",
        "--namespace=",
        "-f",
        "-",
        stdin=orjson.dumps({"apiVersion": "v1", "kind": "List", "items": objects}).decode(),
    )
    fleet.spaces += [Space(fleet.cluster, name=name) for name in names]
    fleet.progress("Complete", injected=50)
    assert [(revisions(space), len(space.items(REPLICA_SETS))) for space in fleet.spaces] == [(1, 1)] * 50


def test_a_namespace_that_is_not_selected_never_gets_the_key_whatever_it_claims(fleet, audit, stopped, operator):
    member, outsider, mark = fleet.space(), fleet.space(ENABLED), audit.mark()
    fleet.start()
    member.create(app := workload(labels=JAVA))
    fleet.progress("Complete", injected=1)
    stolen = member.get(app)
    metadata = {key: stolen["metadata"][key] for key in ("name", "labels", "annotations")}
    with stopped(operator.webhook):
        outsider.create(app | {"metadata": metadata, "spec": stolen["spec"]})
    restored(outsider, app)
    assert [write for write in audit.writes(mark, outsider.name) if write[1] == "secrets"] == []


def test_copies_are_kept_current_and_hold_only_the_two_keys(fleet):
    space = fleet.space()
    fleet.home.patch(fleet.secret, {"stringData": {"unrelated": "private"}})
    fleet.start()
    space.create(app := workload(labels=JAVA))
    fleet.progress("Complete", injected=1)
    copy = SECRET | {"metadata": {"name": fleet.copy_name}}
    assert space.get(copy)["data"].keys() == {"lightrun_key", "pinned_cert_hash"}

    for tamper in (
        {"stringData": {"lightrun_key": "edited"}},
        {"stringData": {"lightrun_key": "fixed"}, "immutable": True},
    ):
        space.patch(copy, tamper)
        eventually(lambda: fleet.key_in(space) == "key-one")
    space.delete(copy, wait=False)
    eventually(lambda: fleet.key_in(space) == "key-one")
    assert revisions(space) == 1

    fleet.home.patch(fleet.secret, {"stringData": {"lightrun_key": "key-two"}})
    eventually(lambda: "lightrun.com/secret-rotation" in annotations_of(template_of(space.get(app))))
    assert fleet.key_in(space) == "key-two"

    fleet.home.delete(fleet.secret)
    fleet.settled("False", "SecretMissing")
    assert (fleet.key_in(space), revisions(space)) == ("key-two", 2)


@pytest.mark.parametrize("obstacle", ["foreign", "quota"])
def test_a_namespace_that_cannot_have_the_copy_is_left_out_and_reported(fleet, obstacle):
    space, other = fleet.space(), fleet.space()
    foreign = merged(SECRET, {"metadata": {"name": fleet.copy_name}, "stringData": {"lightrun_key": "theirs"}})
    space.create(in_the_way := foreign if obstacle == "foreign" else policy("ResourceQuota", hard={"secrets": "0"}))
    eventually(lambda: obstacle == "foreign" or dig(space.get(in_the_way), "status", "used"))
    for each in (space, other):
        each.create(app := workload(labels=JAVA))
    fleet.start()
    eventually(lambda: agent_of(other.get(app)))
    assert space.name in condition_of(fleet.settled("False", "SecretNotCopied"), "Ready")["message"]
    new = workload(name="new", labels=JAVA)
    # A first injection is answered from the webhook's cache, which may not have that status yet.
    eventually(lambda: "SecretNotCopied" in space.apply(new, flags=["--dry-run=server"]).stderr)
    assert "SecretNotCopied" in space.apply(new).stderr
    assert (revisions(space), fleet.key_in(space)) == (1, "theirs" if obstacle == "foreign" else None)
    space.delete(in_the_way, wait=False)
    fleet.progress("Complete", injected=3)


def test_nothing_is_restarted_onto_a_copy_that_an_outage_keeps_from_being_made(fleet):
    (space := fleet.space()).create(app := workload(labels=JAVA))
    with broken_webhook(space, "secrets"):
        eventually(lambda: space.apply(SECRET, flags=["--dry-run=server"], check=False).returncode)
        fleet.start()
        fleet.settled("False", "SecretNotCopied")
        assert revisions(space) == 1
    eventually(lambda: agent_of(space.get(app)))


def test_a_workload_keeps_its_old_copy_where_the_new_one_cannot_be_made(fleet):
    space = fleet.space()
    fleet.start()
    space.create(app := workload(labels=JAVA))
    fleet.progress("Complete", injected=1)
    space.create(quota := policy("ResourceQuota", hard={"secrets": "1"}))
    eventually(lambda: dig(space.get(quota), "status", "used"))
    fleet.home.create(SECRET | {"metadata": {"name": f"{fleet.name}-next"}})
    fleet.change(secretName=f"{fleet.name}-next")
    fleet.settled("False", "SecretNotCopied")
    lease_renewals(space.client)
    assert (agent_of(space.get(app)), revisions(space), fleet.key_in(space)) == (f"cluster/{fleet.name}", 1, "key-one")


def test_a_copy_from_a_backup_waits_for_its_agent(fleet):
    space = fleet.space()
    space.create(merged(SECRET, {"metadata": {"name": fleet.copy_name, "labels": {COPY_LABEL: "true"}}}))
    lease_renewals(space.client)
    assert fleet.key_in(space) == "key-one"
    fleet.start()
    fleet.settled("False", "WorkloadNotFound")
    fleet.change(enabled=False)
    eventually(lambda: not fleet.holders())


@pytest.mark.parametrize("reader", ["Job", "StatefulSet"])
@pytest.mark.slow
def test_a_copy_stays_for_an_older_template_that_may_still_make_pods(fleet, reader):
    space = fleet.space()
    space.create(quota := policy("ResourceQuota", hard={"pods": "0"}))
    eventually(lambda: dig(space.get(quota), "status", "used"))
    fleet.start()
    eventually(lambda: fleet.key_in(space))
    if reader == "Job":
        space.create(app := workload(kind="CronJob", labels=JAVA))
        space.kubectl("create", "job", "app", "--from=cronjob/app")
    else:
        partitioned = {"updateStrategy": {"rollingUpdate": {"partition": 1}}}
        space.create(app := service(kind="StatefulSet", spec=partitioned))
        space.patch(app, {"status": {"currentRevision": eventually(lambda: _revision_of(space))}}, subresource="status")
    space.patch(app, {"metadata": {"labels": {"lightrun.com/injection": "disabled"}}})
    fleet.change(enabled=False)
    fleet.settled("True", "Disabled")
    lease_renewals(space.client)
    assert (agent_of(space.get(app)), fleet.key_in(space)) == ("", "key-one")
    space.kubectl("delete", reader, "app")
    eventually(lambda: not fleet.holders())


def _revision_of(space):
    return space.json("get", "controllerrevisions")["items"][0]["metadata"]["name"]


def test_a_namespaces_own_agent_wins_and_gives_the_workload_back(fleet):
    space = fleet.space()
    fleet.start(priority=100)
    space.create(app := workload(labels=JAVA))
    fleet.progress("Complete", injected=1)
    space.create(SECRET, own := short_agent(fleet.name))
    space.settled(own)
    assert agent_of(space.get(app)) == fleet.name
    assert fleet.settled("False", "ClaimedByOtherAgent")["status"]["injected"] == 0
    space.delete(own)
    assert agent_of(space.get(app)) == f"cluster/{fleet.name}"


def test_two_cluster_agents_share_the_copies_and_hand_over_without_a_restart(fleet):
    space, installer = fleet.space(), {"image": image("good")}
    broad = fleet.start(initContainer=installer)
    space.create(app := workload(labels=JAVA))
    fleet.progress("Complete", injected=1)
    progress(fleet.home, "Complete", fleet.start("-canary", initContainer=installer, priority=1), injected=1)
    fleet.home.delete(broad)
    assert (agent_of(space.get(app)), revisions(space), fleet.key_in(space)) == (
        f"cluster/{fleet.name}-canary",
        1,
        "key-one",
    )


def test_pacing_withdrawal_and_switching_off_span_its_namespaces(running, audit):
    fleet, names = running, {space.name for space in running.spaces}
    with watched(fleet.home.client) as history:
        fleet.start(rollout={"maxConcurrent": 2})
        fleet.progress("Complete", updated=9)
        assert 1 <= history.peak <= 2

        good = image_of(fleet.spaces[0].get(service()))
        fleet.change(initContainer={"image": (bad := image("crash"))})
        halted = fleet.progress("Halted", withdrawn=1)
        ((namespace, name),) = eventually(lambda: history.touched[bad])
        assert halted["status"]["rollout"]["failures"][0]["workload"] == f"{namespace}/Deployment/{name}"
        assert f"rollout retry cluster/{fleet.name}" in condition_of(halted, "Ready")["message"]
        eventually(lambda: image_of(complete(Space(fleet.cluster, name=namespace), service(name=name))) == good)

        assert fleet.holders() == names
        fleet.change(enabled=False)
        fleet.progress("Removed", injected=0)
        fleet.settled("True", "Disabled")
        assert history.peak <= 2
    eventually(lambda: not fleet.holders())


@pytest.mark.parametrize(
    "label",
    [{"fleet": None}, {"lightrun.com/injection": "disabled"}, {"lightrun.com/injection": None}],
    ids=["deselected", "disabled", "unlabelled"],
)
def test_a_namespace_that_leaves_keeps_its_copy_while_it_is_read_but_gets_no_new_key(fleet, label):
    leaving, staying = fleet.space(), fleet.space()
    fleet.start(rollout={"paused": True})
    fleet.settled("False", "WorkloadNotFound")
    for space in (leaving, staying):
        space.create(app := workload(labels=JAVA))
    fleet.progress("Complete", injected=2)
    leaving.label(label)
    fleet.progress("Paused", namespaces=1)
    fleet.home.patch(fleet.secret, {"stringData": {"lightrun_key": "key-two"}})
    eventually(lambda: fleet.key_in(staying) == "key-two")
    assert fleet.key_in(leaving) == "key-one"
    fleet.change(rollout={"paused": None})
    restored(leaving, app)
    eventually(lambda: fleet.holders() == {staying.name})


def test_pods_keep_their_copy_after_the_agent_has_gone(fleet):
    space = fleet.space()
    fleet.start(podSelector={"matchLabels": JAVA})
    fleet.settled("True", "AwaitingPods")
    pod = bare_pod()
    eventually(
        lambda: agent_of(space.json("run", "probe", "--image=probe", "--labels=runtime=java", "--dry-run=server"))
    )
    assert agent_of(space.create(pod)) == f"cluster/{fleet.name}"
    fleet.progress("Complete", injected=1)
    fleet.home.delete(fleet.agents[0])
    lease_renewals(space.client)
    assert fleet.key_in(space) == "key-one"
    space.delete(pod)
    eventually(lambda: not fleet.holders())


def test_a_settled_cluster_agent_writes_nothing(fleet, audit):
    (space := fleet.space()).create(workload(labels=JAVA))
    fleet.start()
    fleet.progress("Complete", injected=1)
    eventually(lambda: "Injected" in fleet.home.events(fleet.agents[0]))
    lease_renewals(space.client, 1)
    mark = audit.mark()
    space.label({"unrelated": "label"})
    lease_renewals(space.client)
    assert [write for write in audit.writes(mark) if write[1] in ("secrets", "clusterlightrunagents")] == []


def test_an_own_agent_wins_only_within_its_runtime_which_cannot_be_changed(fleet):
    space, app = fleet.space(), workload(labels=JAVA)
    fleet.start(runtime="Node")
    fleet.settled("False", "WorkloadNotFound")
    space.create(SECRET, own := agent_for("Java"))
    space.settled(own, "False", "WorkloadNotFound")
    assert installer_images(space.create(app)).keys() == {"Java", "Node"}
    fleet.progress("Complete", injected=1)
    assert fleet.key_in(space) == "key-one"
    for runtime in ("Python", None):
        with pytest.raises(Invalid, match="cannot be changed"):
            fleet.change(runtime=runtime)
    fleet.change(enabled=False)
    eventually(lambda: installer_images(space.get(app)) == {"Java": "installer:1"})
