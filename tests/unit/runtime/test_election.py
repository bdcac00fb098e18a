import pytest

from controller.runtime.election import Election
from controller.runtime.term import TermEnded
from kube.errors import Unreachable
from kube.objects import Key
from tests.support.in_memory import FakeClock, Objects

LEASE, SECONDS, VALIDITY = Key("system", "lease"), 15, 10


@pytest.fixture
def api():
    return Objects()


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def leader(api, clock):
    return Election(api, LEASE, SECONDS, clock)


@pytest.fixture
def standby(api, clock):
    """On a machine whose clock is an hour ahead."""
    return Election(api, LEASE, SECONDS, lambda: clock() + 3600)


def test_a_lease_that_is_renewed_is_never_taken(clock, leader, standby):
    term = leader.try_to_acquire()
    for _ in range(20):
        assert standby.try_to_acquire() is None
        clock.now += VALIDITY - 1
        leader.renew(term)
    assert term.remaining == VALIDITY


def test_a_frozen_leader_stops_writing_before_it_is_replaced(api, clock, leader, standby):
    term = leader.try_to_acquire()
    assert standby.try_to_acquire() is None
    clock.now = VALIDITY
    with pytest.raises(TermEnded):
        term.check()
    clock.now = SECONDS - 0.1
    assert standby.try_to_acquire() is None
    clock.now = SECONDS
    assert standby.try_to_acquire()

    taken = api.stored[LEASE]
    leader.renew(term)
    assert term.stopping.is_set()
    assert api.stored[LEASE] is taken
    assert taken["spec"]["leaseTransitions"] == 1


@pytest.mark.parametrize(("outage", "survives"), [(VALIDITY - 1, True), (VALIDITY, False)])
def test_an_outage_ends_the_term_only_if_it_outlasts_it(api, clock, leader, outage, survives):
    term = leader.try_to_acquire()
    api.error, clock.now = Unreachable("down"), 1
    leader.renew(term)
    assert (leader.problem, term.stopping.is_set()) == ("down", False)
    api.error, clock.now = None, outage
    leader.renew(term)
    assert term.stopping.is_set() != survives


def test_a_slow_answer_counts_against_the_term(api, clock, leader, monkeypatch):
    def slowly(_resource, obj):
        clock.now += 4
        return api.put(obj)

    monkeypatch.setattr(api, "create", slowly)
    assert leader.try_to_acquire().remaining == VALIDITY - 4


def test_a_released_lease_is_taken_at_once_and_only_its_holder_releases_it(leader, standby):
    leader.try_to_acquire()
    standby.release()
    assert standby.try_to_acquire() is None
    leader.release()
    assert standby.try_to_acquire()


def test_deleting_the_lease_does_not_make_a_second_leader(api, clock, leader, standby):
    leader.try_to_acquire()
    standby.try_to_acquire()
    del api.stored[LEASE]
    clock.now = SECONDS - 1
    assert standby.try_to_acquire() is None
    clock.now = SECONDS
    assert standby.try_to_acquire()
