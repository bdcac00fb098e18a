"""From an AdmissionReview to its answer. Whatever happens in here, the object is admitted."""

import base64
from dataclasses import dataclass

import orjson
import structlog
from prometheus_client import Counter

from kube.errors import KubeError
from kube.objects import Key, Obj, dig
from webhook.cache import AgentCache
from webhook.injection.decision import Decision, decide
from webhook.injection.patch import patch_between
from webhook.injection.reasons import Code
from webhook.injection.removal import carried_agent
from webhook.injection.targeting import search_terms
from webhook.injection.workloads import is_workload, template_of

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
        return cls(uid, namespace, obj if is_workload(obj) else None, stored)


def answer(review: Review, cache: AgentCache, *, enabled: bool) -> Obj:
    try:
        code, details = _consider(review, cache, enabled)
    except Exception:
        log.exception("review failed; admitting the object unchanged", uid=review.uid, namespace=review.namespace)
        code, details = "InternalError", _unchanged("it hit an internal error; see the webhook's log")
    _REVIEWS.labels(code).inc()
    response = {"uid": review.uid, "allowed": True, **details}
    return {"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": response}


def _consider(review: Review, cache: AgentCache, enabled: bool) -> tuple[str, Obj]:
    workload = review.workload
    if workload is None:
        return "NotAWorkload", {}
    if not cache.knows(review.namespace):
        return "AgentsUnknown", _unchanged("the agents of this namespace are not loaded")

    decision = _decide(review, workload, cache, enabled)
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


def _decide(review: Review, workload: Obj, cache: AgentCache, enabled: bool) -> Decision:
    """Decide from the cache, then confirm with the API server where being behind would cost a rollout."""
    stored, namespace = review.stored, review.namespace
    incumbent = carried_agent(stored or workload)
    terms = search_terms(namespace, workload["kind"], workload["metadata"].get("name", ""), incumbent)
    agents = cache.cached(terms)
    decision = decide(workload, agents, enabled=enabled, stored=stored)
    if not enabled or decision.reason.code == Code.OPTED_OUT:
        return decision
    if stored is not None and template_of(decision.workload) == template_of(stored):
        return decision
    if decision.agent and not incumbent:
        return decision

    try:
        if decision.agent and decision.agent == incumbent:
            current = cache.with_one_confirmed(terms, Key(namespace, incumbent))
        else:
            # An agent applied just before its workload may not have come down the watch yet.
            current = cache.confirmed(terms, namespace)
    except KubeError as error:
        _LOOKUPS.labels("failed").inc()
        log.warning("could not confirm the cached agents", namespace=namespace, error=str(error))
        return decision
    _LOOKUPS.labels("current" if current == agents else "behind").inc()
    return decision if current == agents else decide(workload, current, stored=stored)


def _warnings(decision: Decision) -> list[str]:
    warnings = [f"Lightrun agent {decision.agent}: {remark.message}" for remark in decision.remarks]
    for agent, reason in decision.skips.items():
        if reason.code != Code.OPTED_OUT:
            state = "left as it is" if agent == decision.agent else "not injected"
            warnings.append(f"Lightrun agent {agent} {state} ({reason.code}): {reason.message}")
    # The API server drops a warning that holds a control character.
    return ["".join(filter(str.isprintable, warning)) for warning in warnings]


def _unchanged(cause: str) -> Obj:
    return {"warnings": [f"kubegraft admitted this object unchanged: {cause}"]}
