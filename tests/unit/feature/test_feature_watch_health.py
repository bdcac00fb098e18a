import threading
from types import SimpleNamespace

import pytest

from controller.feature import watches
from kube.errors import Forbidden, NotFound, Unreachable


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(watches, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def listed_watch():
    watch = watches._Watch(SimpleNamespace(synced=threading.Event(), error=None))
    watch.informer.synced.set()
    assert watch.refresh()
    return watch


@pytest.mark.parametrize("failure", [Unreachable, lambda text: Forbidden({"message": text})])
def test_only_a_long_outage_is_reported_and_only_once(clock, failure):
    watch = listed_watch()
    watch.informer.error = failure("down")
    clock.now = watches.PATIENCE_SECONDS - 1
    assert not watch.refresh()
    clock.now += 2
    assert watch.refresh()
    watch.informer.error = failure("still down")
    assert not watch.refresh()
    assert str(watch.error) == "down"
    watch.informer.error = None
    assert watch.refresh()
    assert watch.error is None


def test_a_vanished_api_is_no_failure(clock):
    watch = listed_watch()
    watch.informer.error = NotFound({})
    clock.now = 1000
    assert not watch.refresh()
