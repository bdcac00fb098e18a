"""What is cached of every workload: its labels, its rollout and, if an agent may need it, its template."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from sys import intern
from typing import NamedTuple

import orjson

from controller.agents import ownership
from kube.objects import Key, Obj, dig, is_deleting, packed
from kube.resources import Resource
from kube.rollout import Rollout
from webhook.injection import size
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS, LightrunKind
from webhook.injection.labels import DISABLED, INJECTION_LABEL, MARKER_LABEL
from webhook.injection.select import agent_key, label_terms, subject
from webhook.injection.step import Step
from webhook.injection.target import WORKLOADS, Target, with_template

_OUR_ANNOTATIONS = frozenset(key for kind in AGENT_KINDS for key in kind.annotation_keys)
# The index term of workloads whose step may hold a slot.
ROLLING = ("rolling",)


class WorkloadKey(NamedTuple):
    kind: str
    key: Key

    def __str__(self) -> str:
        return f"{self.kind}/{self.key.name}"

    def subject(self, *, is_cluster: bool) -> str:
        return subject(self.key.namespace, self, is_cluster=is_cluster)

    @classmethod
    def parse(cls, text: str, namespace: str) -> "WorkloadKey":
        """The inverse of `subject`, for an agent of that namespace."""
        rest, _, name = text.rpartition("/")
        given, _, kind = rest.rpartition("/")
        return cls(kind, Key(given or namespace, name))


class AgentKey(NamedTuple):
    """Agents of two kinds may have the same name."""

    kind: LightrunKind
    key: Key


class Trace(NamedTuple):
    """What a workload has of one kind of agent."""

    kind: LightrunKind
    agent: str
    step: Step | None

    @classmethod
    def of(cls, kind: LightrunKind, target: Target) -> "Trace":
        agent = kind.agent_in(target) or target.annotations.get(kind.names.agent_annotation, "")
        return cls(kind, intern(agent), Step.of(target.obj, kind))


@dataclass(frozen=True, slots=True)
class CachedWorkload:
    """As one kind of agent sees it: `agent` and `step` are that kind's."""

    kind: str
    key: Key
    version: str = field(compare=False)
    agent_kind: LightrunKind
    traces: tuple[Trace, ...]
    """Of every kind."""
    agent: str
    """The agent of which it has any trace, even if that is only a stale annotation."""
    has_claims: bool
    """Whether some field manager still owns part of an injection."""
    has_our_partition: bool
    """See `writes.set_partition`."""
    step: Step | None
    rollout: Rollout | None
    """None while it neither has pods nor wants any, so that the status of an idle workload wakes nobody."""
    is_scheduled: bool
    """Whether it is a CronJob that will start pods."""
    labels_json: bytes
    object_json: bytes = field(repr=False, compare=False)
    """What the decision reads, or empty where no agent has needed that. As JSON, it takes a sixth of the memory."""
    object_hash: int
    """Of the same, whether or not it is kept."""

    @classmethod
    def of(cls, agent_kind: LightrunKind, obj: Obj, *, is_wanted: bool = True) -> "CachedWorkload | None":
        """Unless an agent wants it, the template is kept only where there is a trace of one."""
        if is_deleting(obj):
            return None
        target, (namespace, name) = Target.of(obj), Key.of(obj)
        annotations, rollout = target.annotations, Rollout.of(obj)
        # Other people's annotations matter only where they leave little room for ours.
        if size.annotation_bytes(annotations) < size.MAX_ANNOTATION_BYTES // 8:
            annotations = {key: value for key, value in annotations.items() if key in _OUR_ANNOTATIONS}
        outline = {
            "kind": target.kind,
            "metadata": {"namespace": namespace, "name": name, "annotations": annotations},
            "spec": {"volumeClaimTemplates": [{"metadata": {"name": claim}} for claim in sorted(target.claim_names)]},
        }
        traces = tuple(each for kind in LIGHTRUN_KINDS if (each := Trace.of(kind, target)).agent or each.step)
        own = _trace_of(agent_kind, traces)
        object_json = packed(with_template(outline, target.template))
        has_trace = traces or target.is_marked or not _OUR_ANNOTATIONS.isdisjoint(annotations)
        is_needed = is_wanted or has_trace or any(kind.find(target, None) for kind in AGENT_KINDS)
        return cls(
            kind=intern(target.kind),
            key=Key(namespace, name),
            version=obj["metadata"].get("resourceVersion", ""),
            agent_kind=agent_kind,
            traces=traces,
            agent=own.agent,
            has_claims=ownership.has_claims(obj),
            has_our_partition=ownership.has_our_partition(obj),
            step=own.step,
            rollout=rollout if rollout.desired or rollout.existing else None,
            is_scheduled=target.kind == "CronJob" and not dig(obj, "spec", "suspend"),
            labels_json=packed(target.labels),
            object_json=object_json if is_needed else b"",
            object_hash=hash(object_json),
        )

    def seen_by(self, kind: LightrunKind) -> "CachedWorkload":
        if kind is self.agent_kind:
            return self
        own = _trace_of(kind, self.traces)
        return replace(self, agent_kind=kind, agent=own.agent, step=own.step)

    def views(self) -> list["CachedWorkload"]:
        """As each kind sees it of which it has a trace."""
        return [self.seen_by(trace.kind) for trace in self.traces]

    @property
    def resource(self) -> Resource:
        return WORKLOADS[self.kind]

    @property
    def identity(self) -> WorkloadKey:
        return WorkloadKey(self.kind, self.key)

    @property
    def has_template(self) -> bool:
        return bool(self.object_json)

    @property
    def is_marked(self) -> bool:
        return MARKER_LABEL in self.labels()

    @property
    def has_opted_out(self) -> bool:
        return self.labels().get(INJECTION_LABEL) == DISABLED

    @property
    def agents(self) -> set[Key]:
        """The one that it has, and the one whose step it is in."""
        return {agent_key(self.key.namespace, name) for name in (self.agent, self.step and self.step.agent) if name}

    @property
    def makes_pods(self) -> bool:
        return self.rollout is not None or self.is_scheduled

    @property
    def may_lack_pods(self) -> bool:
        """Only a Deployment says when its pods are refused. A CronJob must be asked about before it makes a Job."""
        if self.rollout is None:
            return self.is_scheduled
        if self.kind == "Deployment":
            return self.rollout.refused is not None
        return self.rollout.observed and self.rollout.existing < self.rollout.desired

    @property
    def needs_slot(self) -> bool:
        """Whether a change of its template would restart pods that are ready."""
        return self.rollout is not None and self.rollout.replaces_pods and self.rollout.ready > 0

    @property
    def is_rolling(self) -> bool:
        """Whether its step is still replacing pods that were ready."""
        if not (self.step and self.step.ready_before and self.rollout):
            return False
        return not self.rollout.has_recovered(self.step.ready_before)

    def names_secret(self, name: str) -> bool:
        """Whether its template does, or the one that a withdrawal would bring back."""
        undoes = [trace.step.undo for trace in self.traces if trace.step]
        return orjson.dumps(name) in self.object_json or repr(name) in str(undoes)

    def labels(self) -> dict[str, str]:
        labels: dict[str, str] = orjson.loads(self.labels_json)
        return labels

    def target(self) -> Target:
        """Without the template, it is still enough to decide that the workload gets no agent."""
        if self.has_template:
            obj: Obj = orjson.loads(self.object_json)
        else:
            obj = with_template({"kind": self.kind, "metadata": self.key._asdict()}, {"spec": {}})
        obj["metadata"]["labels"] = self.labels()
        return Target.of(obj)

    def index_terms(self) -> list[Hashable]:
        terms = label_terms(self.key.namespace, self.labels())
        for view in self.views():
            terms += [view.agent_kind, *(AgentKey(view.agent_kind, key) for key in view.agents)]
            terms += [ROLLING] if view.is_rolling else []
        return list(dict.fromkeys(terms))

    def __str__(self) -> str:
        return str(self.identity)


def _trace_of(kind: LightrunKind, traces: tuple[Trace, ...]) -> Trace:
    return next((trace for trace in traces if trace.kind is kind), None) or Trace(kind, "", None)
