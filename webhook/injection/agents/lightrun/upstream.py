"""What Lightrun's own operator has left in clusters, from its release 0.1.0 to 0.4.5.

Taking over from it must restart nothing, and removal must undo what it wrote. Once no cluster
has its work any more, this module and the calls to it can be deleted.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

from crds.lightrun import AdoptedHash, AgentSpec, AgentStatus, Credentials
from kube.objects import Obj, annotations_of, dig
from webhook.injection.agents.base import Annotations
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.config import config_data, config_hash, fnv1a
from webhook.injection.agents.lightrun.names import Names
from webhook.injection.apply import Injection
from webhook.injection.compare import has_same_structure, pull_policy, security_context
from webhook.injection.installers import DEFAULT_SECURITY
from webhook.injection.runtimes.base import Option
from webhook.injection.target import Target, template_path

# On a workload whose template is still as upstream wrote it.
ADOPTED_ANNOTATION = "lightrun.com/adopted"

# It wrote none until 0.1.3, and added a read-only root in 0.3.11.
_SECURITY_CONTEXTS: tuple[Obj, ...] = ({}, DEFAULT_SECURITY, DEFAULT_SECURITY | {"readOnlyRootFilesystem": True})
# The first is misspelt in every release.
_FIELD_MANAGERS = ("lightrun-conrtoller", "lightrun-controller")
# Its second write went under its binary's name, which many other operators share.
_SHARED_FIELD_MANAGER = "manager"


# Adopting its templates


def may_have_written(stored: Target) -> bool:
    """Its quirks are put up with only in templates that are not our work. In ours they are faults."""
    return not stored.is_marked or ADOPTED_ANNOTATION in stored.annotations


def does_the_same(agent: LightrunAgent, found: Injection, planned: Injection, hashes: set[str]) -> bool:
    """Whether an injection is what one of its releases has written for this agent."""
    spec, names = agent.spec, agent.names
    assert spec
    rotation = planned.annotations.get(names.rotation_annotation)
    # The server defaulted the policy once, and kept that when upstream changed the tag.
    policy = spec.init_container.image_pull_policy
    return (
        has_same_structure(found, planned)
        and found.annotations.get(names.hash_annotation) in hashes
        and rotation in (None, found.annotations.get(names.rotation_annotation))
        and _loads_the_agent(found, planned, spec)
        and _installer_can_run(found, planned, spec)
        and pull_policy(found.installer) in ([policy] if policy else ["Always", "IfNotPresent"])
    )


def annotations(names: Names, ours: Annotations, kept_from: Target | None, *, adopted: bool) -> Annotations:
    result = {**ours, ADOPTED_ANNOTATION: "true" if adopted else None}
    recorded = (kept_from.annotations.get(names.option_annotation) or "") if kept_from else ""
    if recorded and recorded.strip() == ours.get(names.option_annotation):
        result[names.option_annotation] = recorded  # its leading space lets removal undo 0.3.0 exactly
    return result


def _loads_the_agent(found: Injection, planned: Injection, spec: AgentSpec) -> bool:
    """It knew no fallback variable, and could leave stale options beside the current one."""
    return found.options.keys() == planned.options.keys() and all(
        wanted in found.options[name] or Option(spec.agent_env_var_name, wanted.text) in found.options[name]
        for name, (wanted,) in planned.options.items()
    )


def _installer_can_run(found: Injection, planned: Injection, spec: AgentSpec) -> bool:
    have, want = security_context(found.installer), security_context(planned.installer)
    if have == want:
        return True
    # A planned user means that the pod runs as root, where its installer never starts.
    never_starts = "runAsUser" in want and have.get("runAsNonRoot", False)
    return spec.init_container.security_context is None and have in _SECURITY_CONTEXTS and not never_starts


# Finding its options


def with_its_options(
    kind: type[LightrunAgent], found: Injection, target: Target, previous: Injection | None
) -> Injection:
    """Add the stale options that it piled up, and widen those that it wrote with spaces."""
    recorded = target.annotations.get(kind.names.option_annotation) or ""
    options = {}
    for container in target.containers:
        name = container.get("name", "")
        ours = found.options.get(name, [])
        # Before it kept a record, it added an option for every mount path that it had ever used.
        if name in found.mounts and (ours or not recorded):
            present = kind.runtime.options_in(container, kind.library)
            ours = [each for each in present if each in ours or not _is_new(each, name, previous)]
        if ours:
            options[name] = [_widened(each, container["env"][each.entry]["value"], recorded) for each in ours]
    return replace(found, options=options)


def _is_new(option: Option, container: str, previous: Injection | None) -> bool:
    """Whether this very update brings it, which makes it the user's."""
    return previous is not None and all(each.text != option.text for each in previous.options.get(container, ()))


def _widened(option: Option, value: str, recorded: str) -> Option:
    # 0.3.0 began even the variables that it created with a space, and recorded them so.
    if value == recorded:
        return replace(option, span=(0, len(value)))
    # It let flags hold spaces. Only its record shows where such an option ends.
    start, whole = option.span[0], recorded.strip()
    if whole.startswith(f"{option.text} ") and value.startswith(whole, start):
        return replace(option, span=(start, start + len(whole)))
    return option


# Its ConfigMaps and its status


def config_hashes(spec: AgentSpec, adopted: AdoptedHash | None) -> set[str]:
    """Every number that stands for this configuration. From 0.3.9 to 0.3.19 it might swap the two files."""
    data, ours = config_data(spec), config_hash(spec)
    hashes = {ours, fnv1a(data["metadata"] + data["config"])}
    return hashes | {adopted.found} if adopted and adopted.equals == ours else hashes


def adopted_hash(names: Names, spec: AgentSpec, config_map: Obj | None, templates: Iterable[Obj]) -> AdoptedHash | None:
    """It once left the order of lines to chance. Whatever number it gave to the same settings stays good."""
    found, wanted = dig(config_map, "data") or {}, config_data(spec)
    lines, wanted_lines = (sorted(data.get("config", "").splitlines()) for data in (found, wanted))
    if lines != wanted_lines or found.get("metadata") != wanted["metadata"]:
        return None
    known = config_hashes(spec, None)
    stamps = [annotations_of(template).get(names.hash_annotation) for template in templates]
    unknown = [stamp for stamp in stamps if stamp and stamp not in known]
    return AdoptedHash(found=unknown[-1], equals=config_hash(spec)) if unknown else None


def inherited_credentials(status: AgentStatus, spec: AgentSpec) -> Credentials | None:
    """It wrote this reason only after reading the Secret, so pods may be running on that."""
    ready = status.ready_condition
    worked = ready is not None and ready.reason == "reconcileSucceeded"
    return Credentials(last_valid_secret_name=spec.secret_name) if worked else None


# Its entries in managedFields, which make the user's next server-side apply fail with a conflict


def managed_fields_without_it(kind: type[LightrunAgent], workload: Obj) -> list[Obj]:
    entries: list[Obj] = dig(workload, "metadata", "managedFields") or []
    if not any(entry.get("manager") in _FIELD_MANAGERS for entry in entries):
        return entries  # `manager` is then some other operator, which set the variable itself
    remaining = []
    for entry in entries:
        if entry.get("manager") == _SHARED_FIELD_MANAGER and entry.get("operation") == "Update":
            fields = entry.get("fieldsV1") or {}
            for path in _injected_paths(kind, Target.of(workload)):
                fields = _without(fields, path)
            if fields:
                remaining.append({**entry, "fieldsV1": fields})
        elif entry.get("manager") not in _FIELD_MANAGERS:
            remaining.append(entry)
    return remaining


def _injected_paths(kind: type[LightrunAgent], target: Target) -> Iterator[list[str]]:
    for annotation in (kind.names.variable_annotation, kind.names.option_annotation):
        yield ["f:metadata", "f:annotations", f"f:{annotation}"]
    containers = [f"f:{step}" for step in (*template_path(target.obj), "spec", "containers")]
    for container in target.containers:
        for option in kind.runtime.options_in(container, kind.library):
            yield [*containers, _item(container), "f:env", _item(container["env"][option.entry])]


def _item(entry: Obj) -> str:
    return "k:" + json.dumps({"name": entry["name"]}, separators=(",", ":"))


def _without(fields: Obj, path: list[str]) -> Obj:
    """A field set without one subtree, and without the parents that then own nothing but themselves."""
    first, *rest = path
    if first not in fields:
        return fields
    if rest:
        child = _without(fields[first], rest)
        if child is fields[first]:
            return fields
        if child.keys() - {"."}:
            return {**fields, first: child}
    return {key: value for key, value in fields.items() if key != first}
