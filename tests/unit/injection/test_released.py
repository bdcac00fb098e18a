"""Upgrading kubegraft restarts nobody's pods."""

from pathlib import Path

import pytest

from controller.agents.credentials import fingerprint
from kube import manifests
from webhook.injection.agent import Agent
from webhook.injection.decision import decide, restore
from webhook.injection.target import template_of

CASES = {
    f"{path.stem}-{case['workload']['metadata']['name']}": case
    for path in sorted((Path(__file__).parent / "released").glob("*.yaml"))
    for case in manifests.load_all(path.read_text())
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_what_a_release_stored_is_left_alone_and_can_be_removed(case):
    decision = decide(case["workload"], [Agent.of(case["agent"])])
    assert (decision.reason.code, decision.workload) == ("Injected", case["workload"])
    assert template_of(restore(case["workload"])) == case["original"]


def test_a_secrets_fingerprint_never_changes():
    """A different one would be taken for a rotation."""
    assert fingerprint({"data": {"lightrun_key": "a2V5", "pinned_cert_hash": "cGlu"}}, "uid") == "0618f3067aca08b0"
