import pytest

from controller.agents.blame import Rules, blame
from controller.runtime.clock import Clock
from kube.objects import Reason, timestamp
from kubegraft.sandbox.kubelet import crash_looping, running, status_of
from tests.support.fleet import FATES
from tests.support.generated import checked
from tests.support.lightrun import agent, workload
from tests.support.states import admit, at, raw_pod, state_of, with_counts
from webhook.injection.step import Nudge

AGENTS, RULES = [checked(agent())], Rules(timeout=600)
BEFORE = with_counts(workload(replicas=2), ready=2)
TRIAL, NO_TRIAL = (admit(BEFORE, AGENTS, BEFORE, nudge) for nudge in (Nudge.TRIAL, Nudge.UPDATE))


def crashed_once(pod):
    return status_of(pod, {"restartCount": 1, "state": {"running": {}}, "lastState": {"terminated": {"exitCode": 1}}})


def up_between_crashes(pod):
    return status_of(pod, {"ready": True, "restartCount": 2, "lastState": {"terminated": {"exitCode": 1}}})


@pytest.mark.parametrize(
    ("obj", "pods", "seconds", "reason"),
    [
        (TRIAL, [(running, 0)], 5000, None),
        (TRIAL, [(crash_looping, 0)], 1, "PodsCrashing"),
        (TRIAL, [(up_between_crashes, 0)], 100, "PodsCrashing"),
        (TRIAL, [(up_between_crashes, -3600)], 100, None),
        (TRIAL, [(crashed_once, 0)], 100, None),
        (NO_TRIAL, [(crash_looping, 0)], 5000, None),
        (NO_TRIAL, [(FATES["absent"], 0)], 14, None),
        (NO_TRIAL, [(FATES["absent"], 0)], 15, "InstallerImagePullFailed"),
        (NO_TRIAL, [(FATES["absent"], 0), (running, 0)], 119, None),
        (NO_TRIAL, [(FATES["absent"], 0), (running, 0)], 120, "InstallerImagePullFailed"),
        (TRIAL, [(FATES["unready"], 0)], 599, None),
        (TRIAL, [(FATES["unready"], 590)], 600, "PodsNotReady"),
        (TRIAL, [(running, 0), (FATES["unready"], 590)], 600, None),
        (TRIAL, [(running, 0), (FATES["unready"], 100)], 600, "PodsNotReady"),
    ],
)
def test_what_counts_as_evidence(obj, pods, seconds, reason):
    state = state_of(obj, AGENTS, *(raw_pod(obj, fate, since) for fate, since in pods))
    failure = blame(state, RULES, Clock(at(seconds)))
    assert (failure and failure.reason) == reason


def test_a_crash_is_not_ours_if_the_old_pods_crash_too():
    state = state_of(TRIAL, AGENTS, raw_pod(TRIAL, crash_looping), raw_pod(BEFORE, crash_looping))
    assert blame(state, RULES, Clock(at(30))) is None


def test_nor_if_a_deploy_has_passed_while_the_webhook_was_down():
    deployed = {**TRIAL, "spec": {**TRIAL["spec"], "template": {**TRIAL["spec"]["template"]}}}
    deployed["spec"]["template"]["spec"] = TRIAL["spec"]["template"]["spec"] | {"hostname": "new"}
    assert blame(state_of(deployed, AGENTS, raw_pod(deployed, crash_looping)), RULES, Clock(at(30))) is None


def test_a_pod_from_before_a_retry_is_no_evidence():
    assert (
        blame(state_of(TRIAL, AGENTS, raw_pod(TRIAL, crash_looping)), Rules(600, retried_at=at(10)), Clock(at(30)))
        is None
    )


def test_the_clock_says_when_a_grace_period_ends():
    clock = Clock(at(5))
    blame(state_of(NO_TRIAL, AGENTS, raw_pod(NO_TRIAL, FATES["exit"])), RULES, clock)
    assert clock.recheck == 10


def test_a_secret_that_goes_during_a_trial_excuses_no_crash():
    rules = Rules(600, lost_secret=Reason("SecretMissing", "it has gone"))
    assert blame(state_of(TRIAL, AGENTS, raw_pod(TRIAL, crash_looping)), rules, Clock(at(30))).reason == "PodsCrashing"


@pytest.mark.parametrize(("seconds", "is_blamed"), [(314, False), (315, True)])
def test_the_installers_grace_begins_when_the_users_init_containers_are_done(seconds, is_blamed):
    pod = raw_pod(NO_TRIAL, FATES["absent"])
    migration = {"name": "migrate", "state": {"terminated": {"exitCode": 0, "finishedAt": timestamp(at(300))}}}
    pod["status"]["initContainerStatuses"].insert(0, migration)
    assert bool(blame(state_of(NO_TRIAL, AGENTS, pod), RULES, Clock(at(seconds)))) == is_blamed
