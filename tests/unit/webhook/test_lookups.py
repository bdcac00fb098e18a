"""How reviews share lookups, and when they stop waiting for one."""

import asyncio
import threading
import time

import pytest

from kube.errors import Unreachable
from webhook.lookups import MAX_WAITING, MAX_WAITING_BYTES, Lookups, NoAnswer


class Question:
    """Its answers wait for `release`, and say which time of asking they are."""

    namespace = "shop"

    def __init__(self, error=None):
        self.asked, self.release, self._error = 0, threading.Event(), error

    def answer(self, _deadline):
        self.asked = number = self.asked + 1
        assert self.release.wait(60)
        if self._error:
            raise self._error
        return {"asked": number}


def ask(lookups, *questions, seconds=60, size=1):
    return asyncio.create_task(lookups.ask(questions, time.monotonic() + seconds, size))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.001)


def test_reviews_share_the_next_lookup_and_never_one_that_is_under_way():
    async def scene():
        lookups, question = Lookups(8), Question()
        first = ask(lookups, question)
        await until(lambda: question.asked)
        later = [ask(lookups, question) for _ in range(48)]
        await asyncio.sleep(0)
        question.release.set()
        assert await asyncio.gather(first, *later) == [[{"asked": 1}], *[[{"asked": 2}]] * 48]

    asyncio.run(scene())


def test_past_its_deadline_a_review_goes_on_and_what_it_had_queued_is_never_asked():
    async def scene():
        lookups, slow, queued, after = Lookups(1), Question(), Question(), Question()
        first = ask(lookups, slow)
        await until(lambda: slow.asked)
        assert await ask(lookups, queued, seconds=0) == [NoAnswer.TIMED_OUT]
        slow.release.set()
        after.release.set()
        assert await asyncio.gather(first, ask(lookups, after)) == [[{"asked": 1}]] * 2
        assert queued.asked == 0

    asyncio.run(scene())


def test_a_review_that_gives_up_leaves_the_lookup_to_those_that_share_it():
    async def scene():
        lookups, question = Lookups(1), Question()
        hasty, patient = ask(lookups, question, seconds=0), ask(lookups, question)
        assert await hasty == [NoAnswer.TIMED_OUT]
        question.release.set()
        assert await patient == [{"asked": 1}]

    asyncio.run(scene())


@pytest.mark.parametrize(("reviews", "size"), [(MAX_WAITING, 1), (2, MAX_WAITING_BYTES // 2)], ids=["many", "large"])
def test_past_the_cap_a_review_does_not_wait(reviews, size):
    async def scene():
        lookups, question = Lookups(1), Question()
        waiting = [ask(lookups, question, size=size) for _ in range(reviews)]
        assert await ask(lookups, question) == [NoAnswer.OVER_CAP]
        question.release.set()
        assert await asyncio.gather(*waiting) == [[{"asked": 1}]] * reviews
        assert await ask(lookups, question) == [{"asked": 2}]

    asyncio.run(scene())


@pytest.mark.parametrize(
    ("error", "answer"),
    [(Unreachable("down"), NoAnswer.FAILED), (KeyError("bug"), NoAnswer.FAILED), (TimeoutError(), NoAnswer.TIMED_OUT)],
)
def test_a_lookup_that_fails_spoils_no_other(error, answer):
    async def scene():
        failing, working = Question(error), Question()
        failing.release.set()
        working.release.set()
        assert await ask(Lookups(1), failing, working) == [answer, {"asked": 1}]

    asyncio.run(scene())
