"""From an AdmissionReview to its answer. Whatever happens in here, the object is admitted."""

import base64
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import orjson
import structlog
from prometheus_client import Counter

from kube.errors import KubeError
from kube.objects import Key, Obj, dig, utcnow
from webhook.cache import AgentCache
from webhook.injection.admission import Write
from webhook.injection.agents.base import Agent
from webhook.injection.decision import Decision
from webhook.injection.patch import patch_between
from webhook.injection.reasons import Code
from webhook.injection.select import search_terms
from webhook.injection.step import Nudge
from webhook.injection.target import Target, is_workload, template_of
from webhook.injection.versions import Versions

API_VERSION = "admission.k8s.io/v1"

log = structlog.get_logger()
_REVIEWS = Counter("kubegraft_admission_reviews_total", "Reviews answered, by the reason for the answer.", ["reason"])
_LOOKUPS = Counter("kubegraft_admission_lookups_total", "Times the cache was checked against the API.", ["result"])


class MalformedReview(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Review:
    uid: str
    namespace: str
    workload: Obj | None
    """None if the request is not the creation or update of a workload."""
    stored: Obj | None
    nudge: Nudge | None = None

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
        manager = dig(request, "options", "fieldManager")
        nudge = next((each for each in Nudge if each == manager), None)
        return cls(uid, namespace, obj if is_workload(obj) else None, stored, nudge)


def answer(review: Review, caches: Sequence[AgentCache], *, enabled: bool) -> Obj:
    try:
        code, details = _consider(review, caches, enabled)
    except Exception:
        log.exception("review failed; admitting the object unchanged", uid=review.uid, namespace=review.namespace)
        code, details = "InternalError", _unchanged("it hit an internal error; see the webhook's log")
    _REVIEWS.labels(code).inc()
    response = {"uid": review.uid, "allowed": True, **details}
    return {"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": response}


def _consider(review: Review, caches: Sequence[AgentCache], enabled: bool) -> tuple[str, Obj]:
    workload = review.workload
    if workload is None:
        return "NotAWorkload", {}
    if not all(cache.covers(review.namespace) for cache in caches):
        return "AgentsUnknown", _unchanged("the agents of this namespace are not loaded")

    decision = _decide(review, workload, caches, enabled)
    reason = decision.reason
    details: Obj = {}
    if warnings := _warnings(decision):
        details["warnings"] = warnings
    if patch := patch_between(workload, decision.workload):
        details |= {"patchType": "JSONPatch", "patch": base64.b64encode(orjson.dumps(patch)).decode()}
        name = workload["metadata"].get("name")
        log.debug(
            "patched",
            kind=workload["kind"],
            namespace=review.namespace,
            name=name,
            agent=decision.agent,
            reason=reason.code,
        )
    return reason.code, details


def _decide(review: Review, workload: Obj, caches: Sequence[AgentCache], enabled: bool) -> Decision:
    """Decide from the cache, then confirm with the API server where being behind would cost a rollout."""
    stored, kinds = review.stored, [cache.kind for cache in caches]
    lookups = [_Lookup.of(cache, review.namespace, Target.of(workload), stored) for cache in caches]
    cached = [agent for lookup in lookups for agent in lookup.cached]
    write = Write(
        versions=Versions.of(workload, stored, kinds),
        kinds=kinds,
        is_creation=stored is None,
        enabled=enabled,
        nudge=review.nudge,
        now=utcnow(),
    )
    decision = write.admit(cached)
    if not enabled or decision.reason.code == Code.OPTED_OUT:
        return decision
    if stored is not None and template_of(decision.workload) == template_of(stored):
        return decision
    confirmed = [agent for lookup in lookups for agent in lookup.confirmed(decision)]
    return decision if confirmed == cached else write.admit(confirmed)


class _Lookup(NamedTuple):
    """The agents of one kind that may concern a workload."""

    cache: AgentCache
    namespace: str
    terms: list[Hashable]
    current_agent: str
    cached: list[Agent]

    @classmethod
    def of(cls, cache: AgentCache, namespace: str, target: Target, stored: Obj | None) -> "_Lookup":
        current_agent = cache.kind.agent_in(Target.of(stored) if stored else target)
        terms = search_terms(namespace, target.kind, target.name, current_agent)
        return cls(cache, namespace, terms, current_agent, cache.lookup(terms))

    def confirmed(self, decision: Decision) -> list[Agent]:
        chosen = decision.choices[self.cache.kind].agent
        if chosen and not self.current_agent:
            return self.cached  # a first injection is answered from memory
        try:
            if chosen and chosen == self.current_agent:
                agents = self.cache.lookup_confirming_one(self.terms, Key(self.namespace, chosen))
            else:
                # An agent applied just before its workload may not have come down the watch yet.
                agents = self.cache.lookup_confirming_all(self.terms, self.namespace)
        except KubeError as error:
            _LOOKUPS.labels("failed").inc()
            log.warning("could not confirm the cached agents", namespace=self.namespace, error=str(error))
            return self.cached
        _LOOKUPS.labels("current" if agents == self.cached else "behind").inc()
        return agents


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


def _unchanged(cause: str) -> Obj:
    return {"warnings": [f"kubegraft admitted this object unchanged: {cause}"]}
