"""How long an old answer stands in, for a watch and for discovery."""

from types import SimpleNamespace

import pytest

from controller.feature import apis, health
from controller.feature.cache import Cache
from controller.feature.health import PATIENCE_SECONDS, NotSynced, Unreadable
from controller.feature.query import Query
from controller.runtime.queue import WorkQueue
from crds.feature import ApiCheck
from kube.client import Selection
from kube.errors import Forbidden, KubeError, NotFound, Unreachable
from kube.objects import Key
from kube.resources import PODS

EVERY_POD = Query(PODS, "")
CHECK, READER = ApiCheck(group="example.com", version="v1", kind="Thing"), Key("", "reader")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    for module in (health, apis):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def attempt(cache, error=None):
    cache.informer.error = error
    return cache.refresh_health()


def listed_cache():
    cache = Cache(None, Selection(PODS))
    cache.informer.synced.set()
    assert attempt(cache)
    return cache


@pytest.mark.parametrize("failure", [Unreachable, lambda text: Forbidden({"message": text})])
def test_only_a_long_outage_is_reported_and_only_once(clock, failure):
    cache = listed_cache()
    clock.now = 1000  # the quiet time before the first failure does not count
    assert not attempt(cache, failure("down"))
    clock.now += PATIENCE_SECONDS - 1
    assert not attempt(cache, failure("down"))
    assert cache.read(EVERY_POD) == []
    clock.now += 2
    assert attempt(cache, failure("down"))
    assert not attempt(cache, failure("still down"))
    with pytest.raises(Unreadable, match=r"^down$"):
        cache.read(EVERY_POD)
    assert attempt(cache)
    assert not attempt(cache, failure("down again"))
    assert cache.read(EVERY_POD) == []


def test_with_no_old_data_a_failure_is_reported_at_once(clock):
    cache = Cache(None, Selection(PODS))
    with pytest.raises(NotSynced):
        cache.read(EVERY_POD)
    assert attempt(cache, Unreachable("down"))


def test_a_vanished_api_is_no_failure(clock):
    cache = listed_cache()
    assert not attempt(cache, NotFound({}))
    clock.now = 1000
    assert not attempt(cache, NotFound({}))


class Discovering:
    """`Apis` with one reader, and the test in the place of its runtime and of the server."""

    def __init__(self):
        self.client, self.error, self.woken = self, None, []
        self.apis = apis.Apis(self, self.woken.append)
        self.apis.follow(READER, [CHECK])

    def loop(self, _name, handle, **_options):
        self.ask = lambda: handle(Key(CHECK.group, CHECK.version))
        return SimpleNamespace(queue=WorkQueue())

    def informer(self, *_arguments):
        return self

    def on_change(self, handler):
        self.change_crd = lambda: handler(Key("", "things.example.com"), "1", "2")

    def with_timeout(self, _seconds):
        return self

    def request(self, *_arguments):
        if self.error:
            raise self.error
        return {"resources": [{"name": "things", "kind": "Thing", "namespaced": True}]}


def test_discovery_is_asked_soon_after_a_change_and_then_rarely(clock):
    here = Discovering()
    assert here.ask().recheck == apis.LATEST
    here.change_crd()
    intervals = []
    for _ in range(30):
        intervals.append(here.ask().recheck)
        clock.now += intervals[-1]
    assert intervals == sorted(intervals)
    assert (intervals[0], intervals[-1]) == (apis.SOONEST, apis.LATEST)
    assert here.woken == [READER]


def test_an_answer_of_discovery_outlasts_only_a_short_outage(clock):
    here = Discovering()
    here.ask()
    here.error = Unreachable("down")
    here.ask()
    assert here.apis.find(CHECK)
    clock.now += PATIENCE_SECONDS
    here.ask()
    here.ask()
    with pytest.raises(KubeError, match="cannot tell"):
        here.apis.find(CHECK)
    here.error = None
    here.ask()
    assert here.apis.find(CHECK)
    assert here.woken == [READER] * 3


@pytest.mark.parametrize("error", [Unreachable("down"), KeyError("kind")])
def test_a_first_question_that_fails_is_not_an_absence(clock, error):
    here = Discovering()
    with pytest.raises(NotSynced):
        here.apis.find(CHECK)
    here.error = error
    here.ask()
    assert here.woken == [READER]
    with pytest.raises(KubeError, match="cannot tell"):
        here.apis.find(CHECK)
