"""What the controller does as an agent's Secret changes."""

import pytest

from kube.objects import condition_of
from kube.resources import EVENTS
from kubegraft.sandbox.installation import NAMESPACE
from tests.support.audit import lease_renewals
from tests.support.fleet import progress
from tests.support.lightrun import (
    OTHER_SECRET,
    SECRET,
    agent,
    as_stored,
    container,
    installer_of,
    opt_in,
    restored,
    revisions,
    workload,
)
from tests.support.waiting import eventually
from webhook.injection.target import template_of


def test_rotating_the_secret_rolls_once_and_shows_no_value(injected, operator):
    injected.patch(SECRET, {"metadata": {"labels": {"touched": "yes"}}, "stringData": {"unrelated": "x"}})
    for count, key in enumerate(["key-two", "key-one"], start=2):
        injected.patch(SECRET, {"stringData": {"lightrun_key": key}})
        eventually(lambda count=count: revisions(injected) == count)
    injected.settled(agent())
    lease_renewals(injected.client, 1)
    assert revisions(injected) == 3
    assert injected.events(agent()).count("SecretRotated") == 2
    visible = str([injected.get(agent()), injected.get(workload()), injected.items(EVENTS)])
    assert "key-two" not in visible + operator.controller.process.log.read_text()


def test_a_key_that_the_installer_cannot_take_is_reported_and_rolls_nothing(shop):
    shop.create(agent(useSecretsAsMountedFiles=False), workload())
    shop.settled(agent())
    shop.patch(SECRET, {"stringData": {"lightrun_key": "key-two\n"}})
    shop.settled(agent(), "False", "SecretInvalid")
    assert revisions(shop) == 1


def test_a_flapping_secret_stops_restarting_pods_and_a_retry_rolls_it_out(injected):
    def seen():
        credentials = injected.get(agent())["status"]["credentials"]
        return credentials.get("latest") or credentials["fingerprint"]

    for key in ["key-two", "key-one"] * 6:
        before = seen()
        injected.patch(SECRET, {"stringData": {"lightrun_key": key}})
        eventually(lambda before=before: seen() != before)
    progress(injected, "SecretUnsettled")
    injected.settled(agent())
    assert revisions(injected) <= 4
    held = template_of(injected.get(workload()))
    injected.patch(agent(), {"metadata": {"annotations": {"lightrun.com/retry": "now"}}})
    assert progress(injected, "Complete")["status"]["credentials"]["recentRotations"] == 1
    assert template_of(injected.get(workload())) != held


def test_a_secret_that_vanishes_restarts_nothing(injected):
    injected.delete(SECRET)
    reported = injected.settled(agent(), "False", "SecretMissing")
    assert reported["status"]["injected"] == 1
    assert "new pods of the injected workloads cannot start" in condition_of(reported, "Ready")["message"]
    injected.apply(workload(), verb="replace")
    injected.create(SECRET)
    injected.settled(agent())
    assert revisions(injected) == 1


def test_a_deploy_while_the_secret_is_gone_can_start(injected):
    injected.delete(SECRET)
    injected.settled(agent(), "False", "SecretMissing")
    newer = workload(container(options="-Dv=2"))
    assert "SecretMissing" in injected.apply(newer).stderr
    assert template_of(injected.get(newer)) == as_stored(injected, newer)


def test_pointing_at_a_missing_secret_keeps_the_working_one(injected):
    injected.patch(agent(), {"spec": {"secretName": "other"}})
    injected.settled(agent(), "False", "SecretMissing")
    assert revisions(injected) == 1
    injected.create(OTHER_SECRET)
    injected.settled(agent())
    assert revisions(injected) == 2


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (None, "SecretMissing"),
        ({"lightrun_key": "key", "pinned_cert_hash": "\n"}, "SecretIncomplete"),
        ({"lightrun_key": "two\nlines", "pinned_cert_hash": "pin"}, "SecretInvalid"),
    ],
    ids=["missing", "incomplete", "line-break"],
)
def test_a_secret_that_was_never_valid_leaves_no_injection(space, data, reason):
    opt_in(space)
    space.create(*([SECRET | {"stringData": data}] if data else []), agent(), workload())
    space.settled(agent(), "False", reason)
    restored(space, workload())
    space.apply(SECRET)
    space.settled(agent())
    assert installer_of(space.get(workload()))


def test_only_referenced_secrets_are_read_and_only_by_the_controller(shop, audit):
    mark = audit.mark()
    shop.create(OTHER_SECRET, agent(), workload())
    shop.settled(agent())
    reads = {
        (entry["user"]["username"].rpartition(":")[2], entry["verb"], entry["objectRef"].get("name"))
        for entry in audit.requests(mark)
        if entry.get("objectRef", {}).get("resource") == "secrets" and entry["objectRef"].get("namespace") == shop.name
    }
    assert reads == {("kubegraft-controller", "get", "lightrun")}
    webhook = f"--as=system:serviceaccount:{NAMESPACE}:kubegraft-webhook"
    assert shop.kubectl("auth", "can-i", "get", "secrets", webhook, check=False).stdout == "no\n"
