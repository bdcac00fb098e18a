"""From an AdmissionReview to its answer. Whatever happens in here, the object is admitted."""

import base64
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

import orjson
import structlog
from prometheus_client import Counter

from kube.objects import Obj, dig
from webhook.cache import AgentCache
from webhook.cluster import ClusterCache
from webhook.deciding import Deciding, from_memory
from webhook.injection.agents.skywalking import pods as skywalking
from webhook.injection.decision import Decision
from webhook.injection.patch import patch_between
from webhook.injection.reasons import Code
from webhook.injection.target import is_workload
from webhook.lookups import Lookups, NoAnswer
from webhook.skywalking import ResourcesQuestion, SkyWalkingCache

API_VERSION = "admission.k8s.io/v1"
_CRASHED = "review failed; admitting the object unchanged"
_AGENTS_UNKNOWN = "AgentsUnknown", "the agents of this namespace are not loaded"
_INTERNAL_ERROR = "InternalError", "it hit an internal error; see the webhook's log"

log = structlog.get_logger()
_REVIEWS = Counter("kubegraft_admission_reviews_total", "Reviews answered, by the reason for the answer.", ["reason"])
_reviews_with = cache(_REVIEWS.labels)


class MalformedReview(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Review:
    uid: str
    namespace: str
    workload: Obj | None
    """None if the request is not the creation or update of a workload."""
    stored: Obj | None
    manager: str = ""
    """The field manager, by which the controller says what it asks for."""
    size: int = 0
    pod: Obj | None = None
    """None if it is not the creation of a pod."""

    @classmethod
    def parse(cls, body: bytes) -> "Review":
        try:
            document = orjson.loads(body)
        except orjson.JSONDecodeError as error:
            raise MalformedReview(f"the body is not JSON (at offset {error.pos})") from None
        if (dig(document, "apiVersion"), dig(document, "kind")) != (API_VERSION, "AdmissionReview"):
            raise MalformedReview(f"apiVersion and kind must be {API_VERSION} and AdmissionReview")
        request = document.get("request")
        uid, namespace = dig(request, "uid"), dig(request, "namespace") or ""
        if not isinstance(uid, str) or not uid or not isinstance(namespace, str):
            raise MalformedReview("request.uid must be a non-empty string, and request.namespace a string")
        if request.get("operation") not in ("CREATE", "UPDATE") or request.get("subResource"):
            return cls(uid, namespace, None, None)
        obj, stored = request.get("object"), request.get("oldObject")
        if not isinstance(dig(obj, "metadata"), dict) or not isinstance(stored, dict | None):
            raise MalformedReview("request.object must be an object with metadata, and request.oldObject one or null")
        if (obj.get("apiVersion"), obj.get("kind"), request["operation"]) == ("v1", "Pod", "CREATE"):
            return cls(uid, namespace, None, None, size=len(body), pod=obj)
        manager = str(dig(request, "options", "fieldManager") or "")
        return cls(uid, namespace, obj if is_workload(obj) else None, stored, manager, len(body))


@dataclass(frozen=True)
class Reviewer:
    caches: Sequence[AgentCache]
    lookups: Lookups
    cluster: ClusterCache | None = None
    skywalking: SkyWalkingCache | None = None

    def answer(
        self, review: Review, deadline: Callable[[], float], *, enabled: bool
    ) -> bytes | Coroutine[None, None, bytes]:
        """At once, unless the API server must be asked first. Only then is the deadline worked out."""
        if review.workload is None:
            return _answer(review, "NotAWorkload", {})
        if not self._covers(review.namespace):
            return _unchanged(review, *_AGENTS_UNKNOWN)
        try:
            deciding = Deciding(
                self.caches,
                self.cluster,
                review.namespace,
                review.workload,
                review.stored,
                review.manager,
                enabled=enabled,
            )
            if deciding.questions:
                return self._answer_later(review, deciding, deadline())
            return _decided(review, deciding.decision)
        except Exception:
            log.exception(_CRASHED, uid=review.uid, namespace=review.namespace)
            return _unchanged(review, *_INTERNAL_ERROR)

    def answer_about_pod(self, review: Review) -> bytes:
        decide = partial(from_memory, self.caches, self.cluster, review.namespace)
        return _about_pod(review, decide if self._covers(review.namespace) else None)

    def answer_for_skywalking(
        self, review: Review, deadline: Callable[[], float]
    ) -> bytes | Coroutine[None, None, bytes]:
        """A pod cannot be corrected later, so what the cache lacks for it is confirmed to be absent."""
        if self.skywalking is None or not self.skywalking.covers(review.namespace):
            return _about_pod(review, None)
        cached = self.skywalking.cached(review.namespace)
        with suppress(Exception):  # deciding meets the same trouble, and reports it
            if review.pod and cached.lack_something_for(review.pod):
                return self._answer_for_skywalking_later(review, self.skywalking, deadline())
        return _about_pod(review, partial(skywalking.decide, resources=cached))

    async def _answer_for_skywalking_later(self, review: Review, cache: SkyWalkingCache, deadline: float) -> bytes:
        (answer,) = await self.lookups.ask([ResourcesQuestion(cache, review.namespace)], deadline, review.size)
        resources = cache.cached(review.namespace) if isinstance(answer, NoAnswer) else answer
        return _about_pod(review, partial(skywalking.decide, resources=resources))

    def _covers(self, namespace: str) -> bool:
        """Without any cache, Lightrun's agents are switched off. That is no reason to take one out of a workload."""
        is_loaded = bool(self.caches) and all(each.covers(namespace) for each in self.caches)
        return is_loaded and (self.cluster is None or self.cluster.synced)

    async def _answer_later(self, review: Review, deciding: Deciding, deadline: float) -> bytes:
        try:
            answers = await self.lookups.ask(deciding.questions, deadline, review.size)
            return _decided(review, deciding.conclude(answers))
        except Exception:
            log.exception(_CRASHED, uid=review.uid, namespace=review.namespace)
            return _unchanged(review, *_INTERNAL_ERROR)


def _about_pod(review: Review, decide: Callable[[Obj], Decision] | None) -> bytes:
    """There is no `decide` while the agents are not known."""
    if review.pod is None:
        return _answer(review, "NotAPod", {})
    if decide is None:
        return _unchanged(review, *_AGENTS_UNKNOWN)
    try:
        return _decided(review, decide(review.pod))
    except Exception:
        log.exception(_CRASHED, uid=review.uid, namespace=review.namespace)
        return _unchanged(review, *_INTERNAL_ERROR)


def _decided(review: Review, decision: Decision) -> bytes:
    obj = review.workload or review.pod
    assert obj
    code = decision.reason.code
    details: Obj = {}
    if warnings := _warnings(decision):
        details["warnings"] = warnings
    if patch := patch_between(obj, decision.workload):
        details |= {"patchType": "JSONPatch", "patch": base64.b64encode(orjson.dumps(patch)).decode()}
        kind, name = obj["kind"], obj["metadata"].get("name")
        log.debug("patched", kind=kind, namespace=review.namespace, name=name, agent=decision.agent, reason=code)
    return _answer(review, code, details)


def _warnings(decision: Decision) -> list[str]:
    warnings = []
    for kind, choice in decision.choices.items():
        warnings += [f"{kind.title} {choice.agent}: {remark.message}" for remark in choice.remarks]
        for agent, reason in choice.skips.items():
            if reason.code not in (Code.OPTED_OUT, Code.DISABLED, Code.WAITING):
                state = "left as it is" if agent == choice.agent else "not injected"
                warnings.append(f"{kind.title} {agent} {state} ({reason.code}): {reason.message}")
    # The API server drops a warning that holds a control character.
    return ["".join(filter(str.isprintable, warning)) for warning in warnings]


def _unchanged(review: Review, code: str, cause: str) -> bytes:
    return _answer(review, code, {"warnings": [f"kubegraft admitted this object unchanged: {cause}"]})


def _answer(review: Review, code: str, details: Obj) -> bytes:
    response = {"uid": review.uid, "allowed": True, **details}
    body = orjson.dumps({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": response})
    _reviews_with(code).inc()
    return body
