import copy

import jsonpatch
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.generated import agents, workloads
from tests.support.lightrun import pod_of
from webhook.injection.decision import decide, restore
from webhook.injection.patch import patch_between
from webhook.injection.target import template_of


def injected(workload, agent):
    decision = decide(workload, [agent])
    assume(decision.agent)
    return decision.workload


@given(workloads(), agents())
def test_injecting_twice_equals_injecting_once(workload, agent):
    once = injected(workload, agent)
    assert once != workload
    for stored in (None, once, workload):
        assert patch_between(once, decide(once, [agent], stored=stored).workload) == []


@given(workloads(), agents())
def test_removal_gives_the_original_with_its_unknown_fields(workload, agent):
    once = injected(workload, agent)
    assert str(once).count("fromTheFuture") == str(workload).count("fromTheFuture")
    assert restore(once) == decide(once, []).workload == decide(once, [agent], enabled=False).workload == workload


@given(workloads(), agents(), agents())
def test_the_patch_gives_the_intended_object_and_nothing_is_modified(workload, first, second):
    before = workload
    for present in ([first], [second], []):
        untouched = copy.deepcopy(before)
        after = decide(before, present).workload
        assert jsonpatch.apply_patch(before, patch_between(before, after)) == after
        assert before == untouched
        before = after
    assert before == workload


@given(workloads(), agents(), agents())
def test_an_earlier_agent_leaves_no_trace(workload, first, second):
    assume(first.name != second.name)
    after = decide(injected(workload, first), [second])
    assume(not any(choice.heir for choice in after.choices.values()))
    assert after.workload == decide(workload, [second]).workload


@given(
    workloads(), agents(), st.sets(st.sampled_from(["env", "volumeMounts", "initContainers", "volumes"]), min_size=1)
)
def test_an_injection_that_an_apply_has_partly_undone_is_made_whole(workload, agent, reset):
    whole = injected(workload, agent)
    damaged = copy.deepcopy(whole)
    pairs = [(pod_of(damaged), pod_of(workload))]
    pairs += zip(pod_of(damaged)["containers"], pod_of(workload)["containers"], strict=True)
    for ours, theirs in pairs:
        for field in reset & ours.keys():
            del ours[field]
            ours.update({field: theirs[field]} if field in theirs else {})
    assert decide(damaged, [agent], stored=whole).workload == whole
    assert decide(damaged, [], stored=whole).workload == workload


@given(workloads(), agents())
def test_the_users_options_still_reach_the_jvm(workload, agent):
    after = template_of(injected(workload, agent))["spec"]["containers"]
    for theirs, ours in zip(pod_of(workload)["containers"], after, strict=True):
        declared = {entry["name"]: entry for entry in theirs.get("env", ())}
        for name, entry in {entry["name"]: entry for entry in ours.get("env", ())}.items():
            if name in declared:
                assert entry.get("valueFrom") == declared[name].get("valueFrom")
                assert entry.get("value", "").startswith(declared[name].get("value", ""))
                assert not (entry.get("value") and entry.get("valueFrom"))
            else:
                assert name != agent.spec.agent_env_var_name or "envFrom" not in theirs


@given(workloads(), agents())
def test_the_patch_that_cleanup_sends_gives_the_original(workload, agent):
    once = injected(workload, agent)
    assert jsonpatch.make_patch(once, restore(once)).apply(once) == workload
