"""What is generated, and how it is laid over what exists."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.skywalking.configs.overrides import Overrides
from controller.skywalking.parts import sources
from controller.skywalking.parts.names import OF_SERVER, OWNED_ANNOTATION, ROTATION_ANNOTATION
from controller.skywalking.parts.overlay import overlay, rival
from controller.skywalking.server import desired
from controller.skywalking.server.storage import Storage, connection
from controller.skywalking.server.template import modernised, pod_template
from kube import manifests
from kube.objects import Key, owner_reference
from kube.resources import DEPLOYMENTS, SECRETS
from tests.support.oapserver import env_of, server, spec_of, variables, wanted_for
from tests.support.values import merged

KEY, SERVER_LABEL = Key("apm", "sw"), OF_SERVER.owner_label
OWNER = owner_reference(merged(server(), {"metadata": {"uid": "1"}}))
GOLDEN = Path(__file__).with_name("golden.yaml")
EVERYTHING = {
    "version": "11.0.0",
    "instances": 2,
    "config": variables(SW_TELEMETRY="none", EMPTY="", IP={"fieldRef": {"fieldPath": "status.podIP"}}),
    "envFrom": [{"prefix": "SW_", "configMapRef": {"name": "tuning"}}],
    "resources": {"requests": {"cpu": 1}, "limits": {"memory": "3G"}},
    "nodeSelector": {"disk": "ssd"},
    "tolerations": [{"key": "apm", "operator": "Exists"}],
    "imagePullSecrets": [{"name": "registry"}],
    "service": {"ingress": {"host": "oap.example.com"}},
}


def generated():
    """Every object of a full spec, then the Deployments of an Elasticsearch and a bare one."""
    spec, secured = spec_of(**EVERYTHING), {"tls": True, "tls_secret": "ca", "user_secret": "login"}
    template = pod_template(KEY, spec, connection(Storage(Key("apm", "db"), "banyandb", **secured), ""), Overrides())

    def rotation(value, deployment):
        found = {source: sources.contents_of({"data": {"password": value}}) for source in sources.sources_of(template)}
        return sources.rotation(KEY, found, deployment)

    rotated = rotation("bmV3", {"metadata": {"annotations": rotation("b2xk", None).notes}})
    full = desired.objects(KEY, spec, rotated.onto(template), rotated.notes)
    search = connection(Storage(Key("apm", "db"), "elasticsearch", **secured), "elasticsearch")
    others = [desired.objects(KEY, spec_of(), pod_template(KEY, spec_of(), search, Overrides()), {}), wanted_for(KEY)]
    return [overlay(None, each, OWNER) for each in (*full.values(), *(each[DEPLOYMENTS] for each in others))]


def deployment(live=None, **spec):
    return overlay(live, wanted_for(KEY, **spec)[DEPLOYMENTS], OWNER, modernised)


def test_what_is_generated_never_changes():
    """A difference in a template or a digest would restart users' pods when they upgrade kubegraft."""
    assert generated() == manifests.load_all(GOLDEN.read_text())


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ({}, "-Xmx2048M"),
        ({"resources": {"requests": {"memory": "8Gi"}}}, "-Xmx2048M"),
        ({"resources": {"limits": {"memory": "1Gi"}}}, "-Xmx768M"),
        ({"resources": {"limits": {"memory": 2**32}}}, "-Xmx3072M"),
        ({"resources": {"limits": {"memory": "1Gi"}}, "config": variables(JAVA_OPTS="-Xmx1g")}, "-Xmx1g"),
        ({"config": variables(JAVA_OPTS="$(JAVA_OPTS) -Da=$$(JAVA_OPTS)")}, "-Xmx2048M -Da=$$(JAVA_OPTS)"),
    ],
)
def test_the_heap(spec, options):
    assert env_of(deployment(**spec))["JAVA_OPTS"] == options


entries = st.fixed_dictionaries({"name": st.sampled_from(["A", "B", "JAVA_OPTS"]), "value": st.text(max_size=3)})
specs = st.fixed_dictionaries(
    {},
    optional={name: st.just(value) for name, value in EVERYTHING.items()}
    | {"config": st.lists(entries), "startupTimeoutSeconds": st.sampled_from([120, 600, 1800])},
)


@given(specs, specs)
def test_an_earlier_spec_leaves_no_trace(first, second):
    assert deployment(deployment(**first), **second) == deployment(**second)


@pytest.mark.parametrize(
    "record", ["", "{", "[]", '{"spec": 1}', '{"spec": {"template": {"spec": {"containers": 1}}}}']
)
def test_a_damaged_record_is_written_anew(record):
    assert deployment(merged(deployment(), {"metadata": {"annotations": {OWNED_ANNOTATION: record}}})) == deployment()


@pytest.mark.parametrize(
    ("metadata", "ours"),
    [
        ({"ownerReferences": [OWNER]}, True),
        ({"ownerReferences": [OWNER | {"uid": "an earlier one"}]}, True),
        ({"labels": {SERVER_LABEL: "sw"}}, True),
        ({}, False),
        ({"labels": {SERVER_LABEL: "other"}}, False),
        ({"labels": {SERVER_LABEL: "sw"}, "ownerReferences": [OWNER | {"name": "other"}]}, False),
        ({"labels": {SERVER_LABEL: "sw"}, "ownerReferences": [OWNER | {"kind": "App", "controller": False}]}, False),
    ],
)
def test_what_may_be_taken_over(metadata, ours):
    assert (rival({"metadata": metadata}, OWNER, SERVER_LABEL) == "") == ours


@pytest.mark.parametrize(
    ("optional", "history", "rollouts"),
    [
        (False, ["a", "a"], 0),
        (False, ["a", "b", "b", "a"], 2),
        (False, ["a", None, "a"], 0),
        (False, ["a", None, "b"], 1),
        (False, [None, "a"], 0),
        (True, [None, "a"], 1),
        (True, ["a", None, "a"], 0),
    ],
)
def test_only_a_new_value_rolls_the_pods(optional, history, rollouts):
    notes, stamps = {}, [None]
    for position, value in enumerate(history):
        contents = value and sources.contents_of({"data": {"used": value, "unused": str(position)}})
        found = {sources.Source(SECRETS, "login", "used", optional): contents}
        rotation = sources.rotation(KEY, found, {"metadata": {"annotations": notes}})
        assert bool(rotation.missing) == (value is None and not optional)
        notes = rotation.notes
        if notes.get(ROTATION_ANNOTATION) != stamps[-1]:
            stamps.append(notes[ROTATION_ANNOTATION])
    assert len(stamps) - 1 == rollouts
