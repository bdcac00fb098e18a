"""What the webhook and the controller would make of a stream, and the way back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jsonpatch

from kube.objects import Key, Obj, annotations_of, dig, with_field, with_metadata
from kubegraft.agent_names import qualified
from kubegraft.next_pod import is_out_of_reach, own_labels, pod_templates, without_admitted_agents
from kubegraft.offline.agents import AgentId, Agents, Declared
from kubegraft.offline.inputs import BadInput, Item, Problem
from kubegraft.offline.owners import outlooks
from kubegraft.offline.streams import Change, refuse
from kubegraft.offline.workloads import template_problems, workload_problems
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.config import config_data, config_map
from webhook.injection.agents.lightrun.installer import mounted_secret
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS, LightrunKind
from webhook.injection.agents.lightrun.loaders import LoaderAgent
from webhook.injection.choose import Choice
from webhook.injection.decision import Decision, decide, restore
from webhook.injection.labels import MARKER_LABEL
from webhook.injection.patch import patch_between
from webhook.injection.pods import unreachable
from webhook.injection.reasons import DELIBERATE_SKIPS
from webhook.injection.target import Target, is_workload, template_of, with_template

_TRACES = (
    "lightrun.com/",
    *(kind.names.config_volume for kind in LIGHTRUN_KINDS),
    # An option that names a loader is ours even if nothing else is left.
    *(kind.library for kind in LIGHTRUN_KINDS if issubclass(kind, LoaderAgent)),
)


@dataclass
class Result:
    changes: list[Change] = field(default_factory=list)
    shortfalls: list[Problem] = field(default_factory=list)
    """Where an agent does not get what it asks for."""
    remarks: list[Problem] = field(default_factory=list)


def inject(items: Sequence[Item], extra: Sequence[Item], namespace: str) -> Result:
    """`extra` holds further agents, Secrets and Namespaces, which take effect but are not part of the stream."""
    return _Stream(items, Agents([*extra, *items], namespace), namespace).injected()


class _Stream:
    def __init__(self, items: Sequence[Item], agents: Agents, namespace: str) -> None:
        self._items, self._agents, self._declared, self._namespace = items, agents, agents.declared, namespace
        self._result = Result()
        self._has_config_map = {_config_map_of(item, namespace) for item in items}
        self._matched: set[AgentId] = set()
        self._in_templates: set[AgentId] = set()
        self._in_doubt: set[tuple[AgentId, str]] = set()

    def injected(self) -> Result:
        for item in self._items:
            obj = self._changed(item)  # which may put a ConfigMap first
            self._result.changes.append(Change(item.obj, obj))
        for agent, declared in self._declared.items():
            if agent not in self._matched:
                self._report_unmatched(declared)
            elif agent in self._in_templates and declared.agent.is_cluster:
                message = (
                    f"its pods read Secret {mounted_secret(declared.spec)} of their namespace, which is not printed"
                )
                self._remark(declared.item, f"{message}; the controller copies it there once this agent is applied")
        if not self._declared:
            kinds = ", ".join(kind.definition.resource.kind for kind in LIGHTRUN_KINDS)
            message = f"the input has no {kinds} or ClusterLightrunAgent; add one with --agents"
            self._result.shortfalls.append(Problem("", None, "", "", message))
        return self._result

    def _changed(self, item: Item) -> Obj:
        obj, home = item.obj, item.namespace or self._namespace
        if agent := _as_agent(item, self._namespace):
            self._place_config_map(agent)
        elif (owner := _config_map_of(item, self._namespace)) and owner in self._declared:
            obj = obj | {"data": config_data(self._declared[owner].spec)}
        elif _is_workload(item) or any(pod_templates(obj)):
            agents, doubtful = self._agents.around(home)
            self._report_doubts(item, home, doubtful)
            decision = _decide(item, home, agents, doubtful) if _is_workload(item) else None
            if decision:
                self._report_template(item, home, decision)
                # With the marker, a running webhook would undo this in a namespace that is not enabled.
                obj = _patched(obj, with_metadata(decision.workload, "labels", {MARKER_LABEL: None}))
                # A pod never gets a second agent of a kind that its template has.
                agents = [each for each in agents if not decision.choices[type(each)].agent]
            self._report_pods(replace(item, obj=obj), home, agents)
        return obj

    def _place_config_map(self, agent: AgentId) -> None:
        """Before its first user: pods then never wait for it, and the controller does not make it first."""
        declared = self._declared[agent]
        if agent not in self._has_config_map and declared.spec.may_use_config_map:
            self._has_config_map.add(agent)
            as_written = agent.kind.config_map_key(Key(declared.item.namespace, agent.key.name))
            self._result.changes.append(Change(None, config_map(as_written, declared.spec)))

    def _report_template(self, item: Item, home: str, decision: Decision) -> None:
        for kind in LIGHTRUN_KINDS:
            choice, former = decision.choices[kind], kind.agent_in(Target.of(item.obj))
            self._report(item, home, kind, choice)
            if choice.agent:
                agent = AgentId.named(kind, home, choice.agent)
                self._in_templates.add(agent)
                self._place_config_map(agent)
            elif former and former not in choice.skips:
                self._shortfall(item, f"agent {qualified(kind, former)} is removed: no agent of the input wants this")

    def _report_pods(self, item: Item, home: str, agents: Sequence[LightrunAgent]) -> None:
        is_ours = _is_workload(item)
        for kind, selected_by, choice, missed_by in outlooks(item, home, agents, has_template_of_ours=is_ours):
            self._matched |= {AgentId.named(kind, home, name) for name in (*selected_by, *missed_by)}
            if choice:
                self._report(item, home, kind, choice)
            if winner := choice.agent if choice else next(iter(selected_by), ""):
                agent = qualified(kind, winner)
                self._remark(item, f"it is left as it is; agent {agent} injects its pods when they are created")
            for name in missed_by:
                self._shortfall(item, "{}: {}".format(*unreachable(qualified(kind, name))))

    def _report(self, item: Item, home: str, kind: LightrunKind, choice: Choice) -> None:
        self._matched |= {AgentId.named(kind, home, name) for name in (choice.agent, *choice.skips)}
        for name, (code, message) in choice.skips.items():
            say = self._remark if code in DELIBERATE_SKIPS else self._shortfall
            say(item, f"agent {qualified(kind, name)} is not injected ({code}): {message}")
        for code, message in choice.remarks:
            self._remark(item, f"{code}: {message} (agent {qualified(kind, choice.agent)})")

    def _report_doubts(self, item: Item, home: str, doubtful: Sequence[LightrunAgent]) -> None:
        """Once for each agent and namespace."""
        for each in doubtful:
            agent = AgentId.of(each)
            if (agent, home) not in self._in_doubt and _concerns(each, item):
                self._in_doubt.add((agent, home))
                self._matched.add(agent)
                self._shortfall(
                    self._declared[agent].item,
                    f"NamespaceUnknown: cannot tell whether it selects namespace {home}, so it is added to nothing "
                    f"there, such as {item.title}; give that Namespace, with its labels, in the input or in --agents",
                )

    def _report_unmatched(self, declared: Declared) -> None:
        home, named = declared.agent.key.namespace, declared.spec.named
        if declared.spec.pod_selector:
            # An operator may make such pods from a resource that holds no template.
            self._remark(declared.item, "no pod template of the input matches spec.podSelector; other pods may")
            return
        wanted = "/".join(named) if named else "workload that matches spec.workloadSelector"
        where = f"namespace {home}" if home else "a namespace that matches spec.namespaceSelector"
        message = f"the input has no {wanted} in {where}"
        is_placed = bool(declared.item.namespace or not home)
        if any(bool(item.namespace) != is_placed for item in self._items if _is_workload(item)):
            message += f"; objects that name no namespace count as being in {self._namespace}, which -n changes"
        self._shortfall(declared.item, f"WorkloadNotFound: {message}")

    def _shortfall(self, item: Item, message: str) -> None:
        self._result.shortfalls.append(item.problem((), message))

    def _remark(self, item: Item, message: str) -> None:
        self._result.remarks.append(item.problem((), message))


def uninject(items: Sequence[Item], namespace: str) -> list[Change]:
    agents = {agent for item in items if (agent := _as_agent(item, namespace))}
    changes = []
    for item in items:
        obj = item.obj
        if _is_workload(item) and _has_traces(item):
            refuse(workload_problems(item))
            agents.update(_carried_by(obj, item.namespace or namespace))
            obj = restore(obj)
            # A CronJob's template often has no metadata but what injection gave it.
            obj = with_template(obj, with_field(template_of(obj), "metadata", template_of(obj).get("metadata")))
        elif _is_selected_pod(item):
            refuse(template_problems(item, (), obj))
            obj = without_admitted_agents(obj)
        changes.append(Change(item.obj, obj))
    return [
        Change(item.obj, None) if _config_map_of(item, namespace) in agents else change
        for item, change in zip(items, changes, strict=True)
    ]


def _carried_by(workload: Obj, namespace: str) -> Iterator[AgentId]:
    """With those that have handed it over, whose ConfigMaps its template may still name."""
    for kind in LIGHTRUN_KINDS:
        if found := kind.find(Target.of(workload), None):
            yield from (AgentId.named(kind, namespace, name) for name in (found.agent, found.author))


def _decide(item: Item, home: str, agents: list[LightrunAgent], doubtful: list[LightrunAgent]) -> Decision | None:
    """None for a workload that has nothing to do with any agent, however malformed it may be."""
    if not any(_wants(agent, item) for agent in agents) and not _has_traces(item):
        return None
    refuse(workload_problems(item))
    # Labels that are not known are no reason to take an agent away.
    kept = [agent for agent in doubtful if agent.name == agent.agent_in(Target.of(item.obj))]
    placed = _in_namespace(item.obj, home)  # tags and the display name may be made from it
    try:
        # As its own stored version, so that an injection which already does the job stays as it is.
        decision = decide(placed, [*agents, *kept], stored=placed)
    except ValueError as error:  # a quantity that is none
        raise BadInput([item.problem(("spec",), str(error))]) from None
    return replace(decision, workload=_as_placed_in(item.obj, decision.workload))


def _in_namespace(obj: Obj, namespace: str) -> Obj:
    return obj | {"metadata": obj["metadata"] | {"namespace": namespace}}


def _as_placed_in(original: Obj, changed: Obj) -> Obj:
    """With the namespace as the input has it, which may be not at all."""
    if "namespace" in original["metadata"]:
        return _in_namespace(changed, original["metadata"]["namespace"])
    return changed | {"metadata": {key: value for key, value in changed["metadata"].items() if key != "namespace"}}


def _wants(agent: LightrunAgent, workload: Item) -> bool:
    return agent.matches(workload.obj["kind"], workload.name, own_labels(workload.obj))


def _concerns(agent: LightrunAgent, item: Item) -> bool:
    """Whether it would have anything to say about an object, if it worked in that namespace."""
    templates = [template for _, template in pod_templates(item.obj)]
    if agent.selects_pods:
        return any(agent.matches_pod(own_labels(each)) for each in templates)
    if _is_workload(item):
        return _wants(agent, item)
    return any(is_out_of_reach(agent, each, item.obj) for each in templates)


def _patched(obj: Obj, wanted: Obj) -> Obj:
    """Apply the webhook's own patch, as the API server would. So the output is what a cluster would store."""
    patched: Obj = jsonpatch.apply_patch(_unshared(obj), patch_between(obj, wanted), in_place=True)
    return patched


def _unshared(value: Any) -> Any:
    """A copy in which YAML aliases are written out. `deepcopy` would keep them, and a patch would reach them all."""
    if isinstance(value, dict):
        return {key: _unshared(each) for key, each in value.items()}
    return [_unshared(each) for each in value] if isinstance(value, list) else value


def _as_agent(item: Item, namespace: str) -> AgentId | None:
    """If it is an agent of a namespace. Only those have a ConfigMap."""
    for kind in LIGHTRUN_KINDS:
        if item.is_a(kind.definition.resource.api_version, kind.definition.resource.kind):
            return AgentId(kind, Key(item.namespace or namespace, item.name))
    return None


def _is_selected_pod(item: Item) -> bool:
    revisions = (dig(item.obj, "metadata", "annotations", kind.pod_annotation) for kind in LIGHTRUN_KINDS)
    return item.is_a("v1", "Pod") and any(revisions)


def _is_workload(item: Item) -> bool:
    return isinstance(item.obj.get("kind"), str) and is_workload(item.obj)


def _has_traces(item: Item) -> bool:
    """Asked before the shape is known to be good, so it goes by the text. `restore` has the last word."""
    text = str([item.obj.get("spec"), dig(item.obj, "metadata", "labels"), annotations_of(item.obj)])
    return any(trace in text for trace in _TRACES)


def _config_map_of(item: Item, namespace: str) -> AgentId | None:
    """The agent whose ConfigMap this is, going by its name."""
    for kind in LIGHTRUN_KINDS:
        if item.is_a("v1", "ConfigMap") and item.name.startswith(prefix := kind.names.config_map_prefix):
            return AgentId(kind, Key(item.namespace or namespace, item.name.removeprefix(prefix)))
    return None
