"""A roster that is kept up change by change gives the same answers as a plain list of every workload."""

from hypothesis import given, settings
from hypothesis import strategies as st

from controller.agents.roster import Roster
from controller.agents.state import names
from kubegraft.sandbox.kubelet import crash_looping, running
from tests.support.generated import checked
from tests.support.lightrun import BY_LABEL, JAVA, agent, container, workload
from tests.support.states import admit, raw_pod, state_of, with_counts
from webhook.injection.labels import DISABLED, INJECTION_LABEL

OURS = checked(agent(**BY_LABEL))
NAMES = [f"app-{number}" for number in range(8)]


def _forms(name):
    """What one workload can be to the agent, and whether that is settled."""
    plain, rival = workload(name=name, labels=JAVA, replicas=1), checked(agent("rival", workloadName=name))
    injected = with_counts(admit(plain, [OURS]), ready=1)
    by_reference = workload(container(envFrom=[{}]), name=name, labels=JAVA)
    return [
        (state_of(injected, [OURS], raw_pod(injected, running)), True),
        (state_of(admit(workload(name=name, labels=JAVA), [OURS]), [OURS]), True),
        (state_of(admit(by_reference, [OURS]), [OURS]), True),
        (state_of(admit(plain, [rival]), [OURS, rival]), True),
        (state_of(workload(container("other"), name=name, labels=JAVA), [OURS]), True),
        (state_of(workload(name=name, labels=JAVA | {INJECTION_LABEL: DISABLED}), [OURS]), True),
        (state_of(plain, [OURS]), False),
        (state_of(injected, [OURS], raw_pod(injected, crash_looping)), False),
        (state_of(injected, [OURS], raw_pod(plain, running)), False),
    ]


FORMS = {name: _forms(name) for name in NAMES}
TESTS = [
    lambda state: state.is_wanted_by("agent"),
    lambda state: state.carries("agent"),
    lambda state: state.has_current("agent") and state.pods,
    lambda state: state.is_behind("agent"),
    lambda state: state.skip_code("agent") == "OptedOut",
    lambda state: state.skip_code("agent") == "NoMatchingContainer",
    lambda state: state.remarks,
    lambda state: state.stale_pods("agent"),
]


def test_what_counts_as_settled():
    states, expected = zip(*FORMS["app-0"], strict=True)
    assert tuple(state.is_settled for state in states) == expected
    assert len({state.likeness("agent") for state in states if state.is_settled}) == sum(expected)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(NAMES), st.none() | st.integers(0, 8)), min_size=10, max_size=40))
def test_groups_count_and_name_what_a_list_would(changes):
    roster, plain = Roster("agent"), {}
    for name, form in changes:
        roster.discard(FORMS[name][0][0].identity)
        plain.pop(name, None)
        if form is not None:
            plain[name] = FORMS[name][form][0]
            roster.add(plain[name], may_settle=True)
    for test in TESTS:
        expected = [plain[name] for name in sorted(plain) if test(plain[name])]
        found = roster.beside(roster.unsettled()).where(test)
        assert (list(found), len(found), names(found)) == (expected, len(expected), names(expected))
        assert list(found.leading(2))[:2] == expected[:2]
