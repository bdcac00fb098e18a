import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller.runtime.delegation import ANNOTATION, ControllerElection, DelegateElection
from controller.runtime.election import Election
from kube.errors import Unreachable
from kube.objects import Key
from tests.support.cli import invoke
from tests.support.in_memory import FakeClock, Objects

LEASE, OWN_LEASE = Key("system", "controller"), Key("system", "delegate")
KINDS, SECONDS = ("armada", "installer"), 15


class World:
    def __init__(self):
        self.api, self.clock = Objects(), FakeClock()

    def controller(self, delegated=(), seconds=SECONDS):
        return ControllerElection(self.api, LEASE, seconds, delegated, self.clock)

    def delegate(self, kinds=KINDS, seconds=SECONDS):
        return DelegateElection(self.api, OWN_LEASE, seconds, LEASE, kinds, self.clock)

    def delegated(self):
        """A delegate and its term, under a controller that has shut down since."""
        controller, delegate = self.controller(KINDS), self.delegate()
        controller.try_to_acquire()
        controller.release()
        return delegate, delegate.try_to_acquire()


@pytest.fixture
def world():
    return World()


def test_a_delegate_is_ready_but_waits_until_a_controller_that_delegates_has_taken_over(world):
    old, new, delegate = world.controller(), world.controller(KINDS), world.delegate()
    assert delegate.try_to_acquire() is None
    assert old.try_to_acquire()
    assert (new.try_to_acquire(), delegate.try_to_acquire(), delegate.problem) == (None, None, "")
    old.release()
    assert delegate.try_to_acquire() is None, "another of the old replicas may be next"
    assert new.try_to_acquire()
    assert world.delegate((*KINDS, "feature")).try_to_acquire() is None
    assert delegate.try_to_acquire()


def test_a_delegate_works_on_while_the_controller_is_down_and_when_it_comes_back(world):
    delegate, term = world.delegated()
    for _ in range(10):
        world.clock.now += 5
        delegate.renew(term)
    assert world.controller(KINDS).try_to_acquire()
    delegate.renew(term)
    assert term.remaining == 10


def test_kinds_are_taken_back_only_after_a_frozen_delegates_term_even_by_a_successor(world):
    _, term = world.delegated()
    first, second = world.controller(), world.controller(seconds=3)
    assert first.try_to_acquire() is None
    first.release()
    while not second.try_to_acquire():
        world.clock.now += 1
    assert term.remaining < 0
    assert ANNOTATION not in world.api.stored[LEASE]["metadata"]["annotations"]
    second.release()
    assert first.try_to_acquire(), "nothing is left to wait for"


def test_a_holder_that_knows_nothing_of_delegation_ends_it_too(world):
    delegate, term = world.delegated()
    older = Election(world.api, LEASE, SECONDS, world.clock)
    older.try_to_acquire()
    delegate.renew(term)
    assert term.stopping.is_set()
    older.release()
    assert delegate.try_to_acquire() is None


@pytest.mark.parametrize("fault", ["unreachable", "deleted", "garbled"])
def test_a_delegation_that_cannot_be_read_extends_no_term(world, fault):
    delegate, term = world.delegated()
    if fault == "unreachable":
        world.api.error = Unreachable("down")
    elif fault == "deleted":
        del world.api.stored[LEASE]
    else:
        world.api.stored[LEASE]["metadata"]["annotations"][ANNOTATION] = "{"
    world.clock.now = 4
    delegate.renew(term)
    assert term.remaining <= 6


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0, 0, 1, 4, 16]), st.booleans()), min_size=20))
def test_no_order_of_events_gives_one_kind_two_terms(steps):
    world = World()
    running = [world.controller(), world.controller(seconds=3), world.delegate(), world.delegate(seconds=60)]
    elections, terms = [*running, world.controller(KINDS)], {}
    for index, pause, stops in steps:
        world.clock.now += pause
        election, term = elections[index], terms.get(elections[index])
        if term and term.remaining > 0 and stops:
            term.end()
            election.release()
        elif term and term.remaining > 0:
            election.renew(term)
        else:
            terms[election] = election.try_to_acquire()
        assert sum(terms[each].remaining > 0 for each in running if terms.get(each)) <= 1


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        (["--delegated-kinds=armda"], "--delegated-kinds: there is no 'armda'"),
        (["--delegated-kinds=armada", "--no-leader-elect"], "leave election on"),
        (["--delegated-kinds=armada", "--delegated-by=other"], "give one"),
        (["--delegated-by=kubegraft-controller"], "another --lease-name"),
    ],
)
def test_settings_that_would_not_keep_two_processes_apart_are_refused(flags, error):
    assert error in invoke("controller", *flags, status=2).output
