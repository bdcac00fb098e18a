import pytest

from controller.agents.slots import DOUBT_SECONDS, PATIENCE_SECONDS, Slots
from kube.errors import Unreachable, from_status
from tests.support.in_memory import FakeClock


class Cluster:
    def __init__(self, limit):
        self.holders, self.woken, self.clock = {}, [], FakeClock()
        self.slots = Slots(limit, lambda: self.holders, self.woken.append, self.clock)

    def start(self, workload, agent, own_limit=None):
        with self.slots.claim(workload, agent, own_limit) as granted:
            if granted:
                self.holders[workload] = agent
            return granted


def test_both_limits_hold_and_a_rolling_workload_needs_no_second_slot():
    cluster = Cluster(3)
    assert [cluster.start(name, "a", own_limit=2) for name in "xyzx"] == [True, True, False, True]
    assert [cluster.start(name, "b") for name in "vw"] == [True, False]


def test_a_slot_counts_while_its_write_is_under_way():
    cluster = Cluster(1)
    with cluster.slots.claim("x", "a", None):
        assert not cluster.start("y", "b")
    assert cluster.woken == ["b"], "the first did not use it"
    assert cluster.start("y", "b")


@pytest.mark.parametrize(
    ("error", "in_doubt"),
    [(Unreachable(), True), (from_status({"code": 504}), True), (from_status({"code": 409}), False)],
)
def test_a_write_whose_answer_was_lost_keeps_its_slot_for_a_while(error, in_doubt):
    cluster = Cluster(1)
    with pytest.raises(type(error)), cluster.slots.claim("x", "a", None):
        raise error
    assert cluster.start("y", "b") != in_doubt
    cluster.clock.now += DOUBT_SECONDS
    assert cluster.start("y", "b")


def test_an_agent_with_many_workloads_does_not_starve_another():
    cluster = Cluster(1)
    assert [cluster.start("x", "large"), cluster.start("z", "small")] == [True, False]
    cluster.holders.clear()
    assert [cluster.start("y", "large"), cluster.start("z", "small")] == [False, True]


def test_an_agent_that_stops_asking_holds_nobody_up():
    cluster = Cluster(1)
    assert [cluster.start(name, name) for name in "abcd"] == [True, False, False, False]
    cluster.holders.clear()
    cluster.slots.leave_line("b")
    assert (cluster.woken, cluster.start("d", "d")) == (["c"], False)
    cluster.clock.now += PATIENCE_SECONDS
    assert cluster.start("d", "d")
