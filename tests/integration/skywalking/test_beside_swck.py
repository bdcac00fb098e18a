"""Manifests as SWCK's users have them, and a cluster in which SWCK goes on."""

import shlex

from kube import manifests
from kube.objects import Key
from kube.resources import MUTATING_WEBHOOKS, SERVICES
from kubegraft.bundle import EXAMPLES
from kubegraft.sandbox.installation import NAMESPACE, RELEASE
from tests.support.cli import ask, reasons
from tests.support.oapserver import child, server
from tests.support.skywalking import SIDECAR, config, pod, sw_agent, ui
from tests.support.space import run
from tests.support.waiting import eventually

AS_SWCK = ["--as=system:serviceaccount:skywalking-swck-system:manager", "--as-group=system:masters", "--dry-run=server"]


def test_fields_that_swck_accepts_and_ignores_pass_strict_validation(space):
    objects = [
        sw_agent(selector=None, containerMatcher="", javaSidecar={"resources": {}}),
        config(labelSelector="app=oap", enableDynamicConfiguration=True),
        ui(kind="horizon", service={"template": {"type": "ClusterIP"}, "ingress": {}}),
    ]
    space.apply(*objects, flags=["--validate=strict"])
    for obj, reason in zip(objects, ("NamespaceNotEnabled", "NoServer", "RollingOut"), strict=True):
        space.settled(obj, "Unknown" if reason == "RollingOut" else "False", reason)


def test_the_policy_keeps_swck_from_our_objects_and_from_no_others(space):
    policy = manifests.load_all((EXAMPLES / "beside-swck.yaml").read_text())
    for obj in (server(instances=0), ui(instances=0), config()):
        space.create(obj)
    space.settled(config())
    space.create(child(SERVICES, "satellite") | {"spec": {"ports": [{"port": 1}]}}, *policy)

    def is_refused(*words):
        return "kubegraft looks after" in space.kubectl(*words, *AS_SWCK, check=False).stderr

    try:
        for subject in ("deployment/sw-oap", "service/sw-ui", "configmap/alarms"):
            eventually(lambda subject=subject: is_refused("annotate", subject, "a=b"))
        assert is_refused("delete", "configmap/alarms")
        assert is_refused("patch", "ui/sw", "--subresource=status", "--type=merge", "-p", '{"status": {"ports": [0]}}')
        space.kubectl("annotate", "service/satellite-oap", "a=b", *AS_SWCK)
        space.kubectl("create", "configmap", "unlabelled", *AS_SWCK)
    finally:
        for obj in policy:
            space.delete(obj)


def test_doctor_finds_swcks_injector_and_its_command_removes_only_that(space):
    def entry(name, label):
        return {
            "name": name,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"name": "absent", "namespace": space.name}},
            "namespaceSelector": {"matchLabels": {label: "enabled"}},
        }

    identity = {"apiVersion": MUTATING_WEBHOOKS.api_version, "kind": MUTATING_WEBHOOKS.kind}
    swck = identity | {
        "metadata": {"name": "swck"},
        "webhooks": [entry("mpod.kb.io", "swck-injection"), entry("a.kb.io", "a")],
    }
    other = identity | {"metadata": {"name": "other"}, "webhooks": [entry("mpod.kb.io", "other")]}
    space.create(swck, other)
    try:
        report = ask(space.cluster, "doctor", "-n", NAMESPACE, status=1)
        assert reasons(report) == ["UpstreamWebhookRegistered"]
        run(space.env, *shlex.split(next(each["cure"] for each in report["checks"] if each["result"] == "failed")))
        assert [each["name"] for each in space.get(swck)["webhooks"]] == ["a.kb.io"]
        ask(space.cluster, "doctor", "-n", NAMESPACE, status=0)
    finally:
        space.delete(swck)
        space.delete(other)


def test_with_the_switch_off_the_command_line_leaves_swcks_work_out(space, operator, stopped):
    key = Key("", RELEASE)
    with stopped(operator.controller):
        entries = space.client.get(MUTATING_WEBHOOKS, key)["webhooks"]
        space.create(ui(), pod(annotations={f"{SIDECAR}succeed": "true"}))

        def seen():
            explanation = ask(space.cluster, "explain", "pod/cart", "-n", space.name)
            return len(ask(space.cluster, "status", "-n", space.name)["items"]), explanation.get("skywalking")

        listed, explained = seen()
        assert (listed, explained["injected"]) == (1, True)
        space.client.patch(MUTATING_WEBHOOKS, key, {"webhooks": entries[:-1]})
        try:
            assert seen() == (0, None)
        finally:
            space.client.patch(MUTATING_WEBHOOKS, key, {"webhooks": entries})
