"""Which reviews are answered from memory, and what is done when the cache is behind."""

import asyncio
import base64
import time

import jsonpatch
import orjson
import pytest

from kube.errors import Unreachable
from kube.objects import Key
from tests.support.in_memory import Objects
from tests.support.lightrun import SECRET, agent, agent_of, container, installer_of, workload
from tests.support.reviews import review
from tests.support.values import merged
from webhook.cache import MAX_READS, AgentCache
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.lookups import Lookups
from webhook.review import Review, Reviewer

CHECKED = {"credentials": {"secretName": SECRET["metadata"]["name"], "state": "Valid"}}
NEXT_VERSION = workload(container(image="app:2"))


class Webhook:
    def __init__(self, namespaces=()):
        self.api = Objects()
        self.cache = AgentCache(LightrunJavaAgent, self.api, namespaces)
        self.cache.start()

    def put(self, *arguments, **spec):
        self.api.put(merged(agent(*arguments, **spec), {"metadata": {"namespace": "shop"}, "status": CHECKED}))

    def admit(self, obj, stored=None):
        body = review(obj, "shop", **({"operation": "UPDATE", "oldObject": stored} if stored else {}))
        reviewer = Reviewer([self.cache], Lookups(1))
        answer = reviewer.answer(Review.parse(body), lambda: time.monotonic() + 60, enabled=True)
        self.response = orjson.loads(answer if isinstance(answer, bytes) else asyncio.run(answer))["response"]
        return jsonpatch.apply_patch(obj, orjson.loads(base64.b64decode(self.response.get("patch", "W10="))))


@pytest.fixture
def webhook():
    webhook = Webhook()
    yield webhook
    webhook.cache.stop()


def test_nothing_is_stripped_before_the_cache_has_synced(webhook):
    injected = merged(workload(), {"metadata": {"labels": {"lightrun.com/injected": "true"}}})
    assert webhook.admit(injected) == injected
    assert "not loaded" in webhook.response["warnings"][0]


def test_a_namespace_outside_the_watched_ones_is_not_taken_to_have_no_agents():
    webhook = Webhook(["other"])
    webhook.api.catch_up()
    webhook.cache.stop()
    assert (webhook.cache.covers("other"), webhook.cache.covers("shop")) == (True, False)


def test_a_first_injection_and_an_unchanged_template_are_answered_from_memory(webhook):
    webhook.put()
    webhook.api.catch_up()
    stored = webhook.admit(workload())
    assert (agent_of(stored), webhook.admit(workload(), stored), webhook.api.reads) == ("agent", stored, [])


@pytest.mark.parametrize(("others", "reads"), [(0, ["versions", "agent"]), (MAX_READS, ["versions", "list"])])
def test_an_agent_that_the_watch_has_not_brought_yet_is_found(webhook, others, reads):
    webhook.api.catch_up()
    webhook.put()
    for number in range(others):
        webhook.put(f"other-{number}", workloadName="other")
    assert (agent_of(webhook.admit(workload())), webhook.api.reads) == ("agent", reads)


def test_a_deploy_gets_its_agent_as_the_api_server_has_it(webhook):
    webhook.put()
    webhook.api.catch_up()
    stored = webhook.admit(workload())
    webhook.put(initContainer={"image": "installer:2"})
    assert installer_of(webhook.admit(NEXT_VERSION, stored))["image"] == "installer:2"
    del webhook.api.stored[Key("shop", "agent")]
    assert webhook.admit(NEXT_VERSION, stored) == NEXT_VERSION
    assert webhook.api.reads == ["agent", "agent"]


def test_when_the_api_server_does_not_answer_the_cache_does(webhook):
    webhook.put()
    webhook.api.catch_up()
    stored = webhook.admit(workload())
    webhook.api.error = Unreachable("down")
    assert agent_of(webhook.admit(NEXT_VERSION, stored)) == "agent"
