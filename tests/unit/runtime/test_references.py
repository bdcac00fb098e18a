import pytest

from controller.runtime.queue import WorkQueue
from controller.runtime.references import Reader, References
from kube.client import Selection
from kube.errors import Unreachable
from kube.informer import Informer
from kube.objects import Key, version_of
from kube.resources import SECRETS
from tests.support.in_memory import FakeClock, Objects

KEY = Key("shop", "key")


def secret(value):
    return {"metadata": KEY._asdict(), "data": value}


class Setup:
    def __init__(self):
        self.api = Objects()
        self.versions = Informer(self.api, [Selection(SECRETS)], version_of)
        self.references = References(self.api, self.versions)
        self.reader = Reader(WorkQueue(FakeClock()), Key("shop", "agent"))
        self.versions.start()

    def read(self, **options):
        """One pass that reads the Secret."""
        value = self.references.read(self.reader, KEY, lambda obj: obj["data"], **options)
        self.references.end_pass(self.reader)
        return value

    def wakes(self):
        """Whether the reader is woken once the watch has caught up."""
        self.api.catch_up()
        if woken := self.reader.queue.take(block=False):
            self.reader.queue.done(woken)
        return bool(woken)


@pytest.fixture
def given():
    setup = Setup()
    setup.api.catch_up()
    yield setup
    setup.versions.stop()


def test_an_object_is_fetched_again_only_once_its_version_has_moved(given):
    given.api.put(secret("one"))
    assert not given.wakes()
    assert [given.read(), given.read()] == ["one", "one"]
    assert given.api.reads == ["key"]
    given.api.put(secret("two"))
    assert given.wakes()
    assert given.read() == "two"


def test_appearing_and_going_both_wake_the_reader(given):
    assert given.read() is None
    given.api.put(secret("one"))
    assert (given.wakes(), given.read()) == (True, "one")
    del given.api.stored[KEY]
    assert (given.wakes(), given.read()) == (True, None)


def test_an_absence_is_confirmed_unless_the_reader_is_about_to_create_the_object(given):
    given.api.put(secret("not yet watched"))
    assert given.read(own=True) is None
    assert given.read() == "not yet watched"


def test_a_failed_read_is_not_an_absence(given):
    given.api.error = Unreachable("down")
    with pytest.raises(Unreachable):
        given.read()


def test_the_readers_own_write_does_not_wake_it(given):
    given.references.remember(given.reader, given.api.put(secret("mine")), lambda obj: obj["data"])
    assert not given.wakes()
    assert (given.read(), given.api.reads) == ("mine", [])


def test_what_the_latest_pass_did_not_read_is_no_longer_followed(given):
    given.read()
    given.references.end_pass(given.reader)
    given.api.put(secret("one"))
    assert not given.wakes()
