from kube import manifests
from kube.client import Patch
from kube.resources import EVENTS
from tests.support.armada import ANY_FIELDS, DEPLOYMENT, JOB, chart, crd, named
from tests.support.space import kubegraft
from tests.support.waiting import eventually

WEB, SETTINGS, MIGRATION = (
    named("Deployment", "web", "apps/v1"),
    named("ConfigMap", "web"),
    named("Job", "web", "batch/v1"),
)
IMAGE = "/spec/template/spec/containers/0/image"


def set_image(space, image):
    space.patch(WEB, [{"op": "replace", "path": IMAGE, "value": image}], kind=Patch.JSON)


def test_drift_is_shown_and_left_in_place(releases):
    space = releases.space
    # Server-side apply refuses a field that does not exist.
    releases.create("web", chart(web=DEPLOYMENT + "  colour: blue\n"))
    releases.deployed("web", 1)
    assert not releases.remark("web", "Drifted")
    set_image(space, "edited")
    drift = "Drifted: changed since revision 1: deployment/web (spec.template.spec.containers[0].image)"
    assert drift in releases.reconcile("web").stdout
    heading, row = space.kubectl("get", "armadachart").stdout.splitlines()
    assert row[heading.index("DRIFTED") :] == "True"
    row = kubegraft(space.env, "status", "-n", space.name).stdout.splitlines()[1]
    assert row.split()[:4] == ["ArmadaChart", "web", "Ready", "Drifted"]
    assert space.get(WEB)["spec"]["template"]["spec"]["containers"][0]["image"] == "edited"


def test_repair_puts_back_all_but_jobs_and_what_is_ignored(controller, releases):
    space, group = releases.space, f"{releases.space.name}.example.com"
    releases.cluster_admin()
    space.create(manifests.load_all(crd(group, "widgets", schema=ANY_FIELDS))[0])
    widget = named("Widgets", "a", f"{group}/v1", spec={"size": 1})
    secret = named("Secret", "login", stringData={"password": "hunter2"})
    theirs = named("ConfigMap", "theirs", data={"a": "b"})
    ignore = [{"kind": "Deployment", "paths": ["spec.replicas"]}, {"name": "theirs"}]
    others = manifests.dump_all([widget, secret, theirs])
    releases.create("web", chart(web=DEPLOYMENT, job=JOB, others=others), drift={"repair": True, "ignore": ignore})
    releases.settled("web")
    revisions = releases.history("web")

    set_image(space, "edited")
    space.patch(WEB, {"spec": {"replicas": 5}, "metadata": {"labels": {"added": "yes"}}})
    space.patch(widget, {"spec": {"size": 2}})
    space.patch(secret, {"stringData": {"password": "changed"}})
    for obj in (SETTINGS, MIGRATION, theirs):
        space.delete(obj)
    releases.reconcile("web")

    web = space.get(WEB)
    assert (web["spec"]["template"]["spec"]["containers"][0]["image"], web["spec"]["replicas"]) == ("app:hello", 5)
    assert web["metadata"]["labels"]["added"] == "yes"
    assert (space.get(widget)["spec"], space.get(secret)["data"]) == ({"size": 1}, {"password": "aHVudGVyMg=="})
    assert (releases.greeting("web"), space.find(MIGRATION), space.find(theirs)) == ("hello", None, None)
    assert releases.remark("web", "Drifted").endswith(": job/web (missing; not repaired: it would run again)")
    (event,) = (each["message"] for each in space.items(EVENTS) if each["reason"] == "DriftRepaired")
    assert "secret/login (data.password)" in event
    assert releases.history("web") == revisions

    # Helm still takes what was made again for its own.
    releases.change("web", values={"greeting": "new"})
    releases.settled("web")
    assert releases.greeting("web") == "new"
    releases.delete("web")
    assert not space.find(SETTINGS)


def test_repair_comes_by_itself_and_then_writes_nothing(releases, controller_with, site, audit):
    with controller_with(KUBEGRAFT_ARMADA_INTERVAL="1s"):
        releases.create("web", chart(web=DEPLOYMENT), drift={"repair": True})
        releases.deployed("web", 1)
        releases.space.delete(SETTINGS, wait=False)
        eventually(lambda: "DriftRepaired" in releases.space.events(releases.get("web")))
        assert releases.greeting("web") == "hello"
        mark, fetches = audit.mark(), len(site.requests)
        eventually(lambda: len(site.requests) >= fetches + 3)
        assert audit.writes(mark, releases.space.name) == []


def test_repair_spares_what_others_have_added(releases):
    space = releases.space
    releases.cluster_admin()
    service = {"name": "absent", "namespace": space.name}
    entry = {"name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
    webhook = named("ValidatingWebhookConfiguration", space.name, "admissionregistration.k8s.io/v1")
    webhook["webhooks"] = [entry | {"clientConfig": {"caBundle": "", "service": service}, "timeoutSeconds": 5}]
    drift = {"repair": True, "ignore": [{"paths": ["spec.template.spec.containers[0].image"]}]}
    releases.create("web", chart(web=DEPLOYMENT, webhook=manifests.dump(webhook)), drift=drift)
    releases.deployed("web", 1)

    containers = [{"name": "sidecar", "image": "sidecar"}, {"name": "main", "image": "edited"}]
    space.patch(WEB, {"spec": {"replicas": 3, "template": {"spec": {"containers": containers}}}})
    space.patch(webhook, {"webhooks": [entry | {"clientConfig": {"caBundle": "YWJj", "service": service}}]})
    releases.reconcile("web")

    spec, (stored,) = space.get(WEB)["spec"], space.get(webhook)["webhooks"]
    assert (spec["replicas"], stored["timeoutSeconds"], stored["clientConfig"]["caBundle"]) == (1, 5, "YWJj")
    images = {each["name"]: each["image"] for each in spec["template"]["spec"]["containers"]}
    assert images == {"sidecar": "sidecar", "main": "edited"}
