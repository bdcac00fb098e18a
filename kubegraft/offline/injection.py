"""What the webhook and the controller would make of a stream, and the way back."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jsonpatch

from crds.lightrun import AGENT, AgentSpec, AgentStatus, Credentials
from kube.objects import Key, Obj, annotations_of, dig, with_field, with_metadata
from kubegraft.offline import validation
from kubegraft.offline.inputs import BadInput, Item, Problem
from kubegraft.offline.streams import Change, refuse, run_together
from kubegraft.offline.workloads import workload_problems
from webhook.injection.agents.lightrun.config import config_data, config_map
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.agents.lightrun.names import SECRET_KEYS
from webhook.injection.decision import Decision, decide, restore
from webhook.injection.labels import MARKER_LABEL
from webhook.injection.patch import patch_between
from webhook.injection.reasons import DELIBERATE_SKIPS
from webhook.injection.target import Target, is_workload, template_of, with_template

_NAMES = LightrunJavaAgent.names


@dataclass
class Result:
    changes: list[Change] = field(default_factory=list)
    shortfalls: list[Problem] = field(default_factory=list)
    """Where an agent does not get what it asks for."""
    remarks: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class _Declared:
    item: Item
    agent: LightrunJavaAgent
    spec: AgentSpec


def inject(items: Sequence[Item], extra: Sequence[Item], namespace: str) -> Result:
    """`extra` holds further agents and Secrets, which take effect but are not part of the stream."""
    refuse(problem for item in (*extra, *items) for problem in run_together(item))
    declared = _agents([*extra, *items], namespace)
    result, wanting, placed = Result(), set(), set()
    present = {_config_map_of(item, namespace) for item in items}

    def place_config_map(key: Key) -> None:
        """Before its first user: pods then never wait for it, and the controller does not make it first."""
        if key not in placed and key not in present:
            placed.add(key)
            as_written = LightrunJavaAgent.config_map_key(Key(declared[key].item.namespace, key.name))
            result.changes.append(Change(None, config_map(as_written, declared[key].spec)))

    for item in items:
        obj, home = item.obj, item.namespace or namespace
        if _is_agent(item):
            place_config_map(Key(home, item.name))
        elif (owner := _config_map_of(item, namespace)) and owner in declared:
            obj = obj | {"data": config_data(declared[owner].spec)}
        elif _is_workload(item) and (decision := _decide(item, home, declared)):
            wanting |= {Key(home, name) for name in (decision.agent, *decision.skips)}
            _report(item, decision, result)
            if decision.agent:
                place_config_map(Key(home, decision.agent))
            # With the marker, a running webhook would undo this in a namespace that is not enabled.
            obj = _patched(obj, with_metadata(decision.workload, "labels", {MARKER_LABEL: None}))
        result.changes.append(Change(item.obj, obj))

    result.shortfalls += [_unmatched(each, items, namespace) for key, each in declared.items() if key not in wanting]
    if not declared:
        result.shortfalls.append(Problem("", None, "", "", "the input has no LightrunJavaAgent; add one with --agents"))
    return result


def uninject(items: Sequence[Item], namespace: str) -> list[Change]:
    refuse(problem for item in items for problem in run_together(item))
    agents = {Key(item.namespace or namespace, item.name) for item in items if _is_agent(item)}
    changes = []
    for item in items:
        obj = item.obj
        if _is_workload(item) and _has_traces(item):
            refuse([*item.repeats(), *workload_problems(item)])
            agents.add(Key(item.namespace or namespace, LightrunJavaAgent.agent_in(Target.of(obj))))
            obj = restore(obj)
            # A CronJob's template often has no metadata but what injection gave it.
            obj = with_template(obj, with_field(template_of(obj), "metadata", template_of(obj).get("metadata")))
        changes.append(Change(item.obj, obj))
    return [
        Change(item.obj, None) if _config_map_of(item, namespace) in agents else change
        for item, change in zip(items, changes, strict=True)
    ]


def _agents(items: Sequence[Item], namespace: str) -> dict[Key, _Declared]:
    meant = [item for item in items if validation.definition_of(item, [AGENT])]
    refuse(problem for item in meant for problem in (*item.repeats(), *validation.check(item, AGENT)))
    refuse(item.problem(("metadata", "name"), "is required, to name the ConfigMap") for item in meant if not item.name)
    secrets = {Key(item.namespace or namespace, item.name): item.obj for item in items if item.is_a("v1", "Secret")}
    declared: dict[Key, _Declared] = {}
    for item in meant:
        obj, key = item.obj, Key(item.namespace or namespace, item.name)
        spec = AGENT.parse(obj)
        if key in declared and declared[key].spec != spec:
            first = declared[key].item.problem((), "")
            refuse([item.problem((), f"it is also at {first.file}:{first.line}, with another spec; remove one")])
        status = _status(obj, spec, secrets.get(Key(key.namespace, spec.secret_name)))
        agent = LightrunJavaAgent.of(obj | {"metadata": obj["metadata"] | key._asdict(), "status": status.as_stored()})
        declared[key] = _Declared(item, agent, spec)
    return declared


def _status(agent: Obj, spec: AgentSpec, secret: Obj | None) -> AgentStatus:
    """What the controller would report. A Secret that is not in the input is taken to be in the cluster, and good."""
    status = AgentStatus.read(agent.get("status"), only=("credentials", "adoptedConfigHash"))
    complete = secret is None or all(_has_value(secret, key) for key in SECRET_KEYS)
    status.credentials = status.credentials or Credentials()
    status.credentials.secret_name = spec.secret_name
    status.credentials.state = "Valid" if complete else "Incomplete"
    return status


def _has_value(secret: Obj, key: str) -> bool:
    if (text := dig(secret, "stringData", key)) is not None:
        return bool(str(text).strip())
    try:
        return bool(base64.b64decode(str(dig(secret, "data", key) or "")).strip())
    except ValueError:
        return True  # encrypted, or a placeholder for a later step


def _decide(item: Item, namespace: str, declared: dict[Key, _Declared]) -> Decision | None:
    """None for a workload that has nothing to do with any agent, however malformed it may be."""
    labels = dig(item.obj, "metadata", "labels")
    identity = item.obj["kind"], item.name, labels if isinstance(labels, dict) else {}
    agents = [each.agent for key, each in declared.items() if key.namespace == namespace]
    if not any(agent.selector and agent.selector.matches(*identity) for agent in agents) and not _has_traces(item):
        return None
    refuse([*item.repeats(), *workload_problems(item)])
    try:
        # As its own stored version, so that an injection which already does the job stays as it is.
        return decide(item.obj, agents, stored=item.obj)
    except ValueError as error:  # a quantity that is none
        raise BadInput([item.problem(("spec",), str(error))]) from None


def _patched(obj: Obj, wanted: Obj) -> Obj:
    """Apply the webhook's own patch, as the API server would. So the output is what a cluster would store."""
    patched: Obj = jsonpatch.apply_patch(_unshared(obj), patch_between(obj, wanted), in_place=True)
    return patched


def _unshared(value: Any) -> Any:
    """A copy in which YAML aliases are written out. `deepcopy` would keep them, and a patch would reach them all."""
    if isinstance(value, dict):
        return {key: _unshared(each) for key, each in value.items()}
    return [_unshared(each) for each in value] if isinstance(value, list) else value


def _report(item: Item, decision: Decision, result: Result) -> None:
    for name, (code, message) in decision.skips.items():
        kind = result.remarks if code in DELIBERATE_SKIPS else result.shortfalls
        kind.append(item.problem((), f"agent {name} is not injected ({code}): {message}"))
    result.remarks += [item.problem((), f"{code}: {message}") for code, message in decision.remarks]
    if (
        (former := LightrunJavaAgent.agent_in(Target.of(item.obj)))
        and not decision.agent
        and former not in decision.skips
    ):
        result.shortfalls.append(item.problem((), f"agent {former} is removed: no agent of the input wants this"))


def _unmatched(declared: _Declared, items: Sequence[Item], namespace: str) -> Problem:
    home, named = declared.agent.key.namespace, declared.spec.named
    wanted = "/".join(named) if named else "workload that matches spec.workloadSelector"
    message = f"the input has no {wanted} in namespace {home}"
    if any(bool(item.namespace) != bool(declared.item.namespace) for item in items if _is_workload(item)):
        message += f"; objects that name no namespace count as being in {namespace}, which -n changes"
    return declared.item.problem((), f"WorkloadNotFound: {message}")


def _is_agent(item: Item) -> bool:
    return item.is_a(AGENT.resource.api_version, AGENT.resource.kind)


def _is_workload(item: Item) -> bool:
    return isinstance(item.obj.get("kind"), str) and is_workload(item.obj)


def _has_traces(item: Item) -> bool:
    """Asked before the shape is known to be good, so it goes by the text. `restore` has the last word."""
    text = str([item.obj.get("spec"), dig(item.obj, "metadata", "labels"), annotations_of(item.obj)])
    return any(trace in text for trace in (_NAMES.config_volume, "lightrun.com/"))


def _config_map_of(item: Item, namespace: str) -> Key | None:
    """The agent whose ConfigMap this is, going by its name."""
    if item.is_a("v1", "ConfigMap") and item.name.startswith(_NAMES.config_map_prefix):
        return Key(item.namespace or namespace, item.name.removeprefix(_NAMES.config_map_prefix))
    return None
