"""Which writes may change an injection, and the way back from a step."""

import copy
from functools import partial

import pytest
from hypothesis import assume, given

from tests.support.generated import agents, checked, workloads
from tests.support.lightrun import agent, image_of, pod_of, workload
from tests.support.states import admit, with_counts
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.decision import restore
from webhook.injection.step import Nudge, Step, step_annotation
from webhook.injection.target import template_of

OLD, NEW = ([checked(agent(initContainer={"image": image}))] for image in ("installer:1", "installer:2"))
RUNNING = with_counts(admit(workload(replicas=1), OLD), ready=1)
STEP_ANNOTATION = step_annotation(LightrunJavaAgent)
step_of = partial(Step.of, kind=LightrunJavaAgent)
STEPPED = admit(RUNNING, NEW, RUNNING, Nudge.TRIAL)


def serving(app):
    assume(app["kind"] in ("Deployment", "StatefulSet"))
    return with_counts(app | {"spec": app["spec"] | {"replicas": 1}}, ready=1)


@given(workloads(), agents(), agents())
def test_only_a_nudge_or_a_deploy_changes_the_template(app, first, second):
    stored = admit(app, [first])
    for submitted in (app, stored):
        for present in ([second], []):
            assert template_of(admit(submitted, present, stored)) == template_of(stored)
        assert admit(submitted, [], stored) == stored
    assert admit(app, [first], app) == app


@given(workloads(), agents(), agents())
def test_a_withdrawal_gives_back_the_stored_workload_and_a_second_the_users_own(app, first, second):
    stored = admit(app := serving(app), [first])
    stepped = admit(stored, [second], stored, Nudge.TRIAL)
    assume(template_of(stepped) != template_of(stored) and image_of(stepped))
    back = admit(stepped, [second], stepped, Nudge.WITHDRAW)
    assert admit(back, [second], back, Nudge.FINISH) == stored
    assert restore(stepped) == app
    assert template_of(admit(back, [second], back, Nudge.WITHDRAW)) == template_of(app)


@pytest.mark.parametrize("submitted", [workload(replicas=1), RUNNING], ids=["replace", "rollback"])
def test_the_record_of_a_step_outlasts_other_writes(submitted):
    assert step_of(admit(submitted, NEW, STEPPED)) == step_of(STEPPED) is not None


@pytest.mark.parametrize(
    "record",
    [
        "not json",
        '{"action": "Update"}',
        STEPPED["metadata"]["annotations"][STEP_ANNOTATION].replace("/spec/initContainers/0", "/spec/nowhere/7"),
        STEPPED["metadata"]["annotations"][STEP_ANNOTATION].replace("/spec/initContainers/0", "/spec/containers/0"),
    ],
    ids=["text", "incomplete", "no-such-path", "users-field"],
)
def test_a_damaged_record_leads_back_to_the_users_own_template(record):
    damaged = copy.deepcopy(STEPPED)
    damaged["metadata"]["annotations"][STEP_ANNOTATION] = record
    assert template_of(admit(damaged, NEW, damaged, Nudge.WITHDRAW)) == template_of(workload())


def test_an_injection_that_stops_its_pods_is_mended_by_any_write():
    broken = copy.deepcopy(RUNNING)
    del pod_of(broken)["initContainers"]
    assert template_of(admit(broken, OLD, broken)) == template_of(RUNNING)


@pytest.mark.parametrize(("seconds", "was_healthy"), [(30, True), (300, False)])
def test_a_workload_that_stays_unwell_after_a_withdrawal_is_no_trial(seconds, was_healthy):
    back = admit(STEPPED, NEW, STEPPED, Nudge.WITHDRAW)
    assert step_of(admit(back, NEW, back, Nudge.UPDATE, seconds)).was_healthy == was_healthy
