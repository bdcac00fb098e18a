"""The one function that says what a workload or a pod should be. Webhook, controller and command line all ask it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kube.objects import Obj, Reason, is_deleting, with_metadata
from webhook.injection import size
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.base import Agent, AgentKind
from webhook.injection.apply import Injection, apply
from webhook.injection.choose import Choice, candidates, choose
from webhook.injection.labels import DISABLED, ENABLED, INJECTION_LABEL, MARKER_LABEL
from webhook.injection.reasons import Code
from webhook.injection.step import step_annotation
from webhook.injection.target import Target, with_template
from webhook.injection.versions import Versions

OPTED_OUT = Code.OPTED_OUT.because(f"it has the label {INJECTION_LABEL}={DISABLED}; remove that to inject it")


@dataclass(frozen=True, slots=True)
class Decision:
    workload: Obj
    """The workload or pod as it should be."""
    choices: dict[AgentKind, Choice]
    """One for each kind of agent. The properties below sum them up."""

    @property
    def agent(self) -> str:
        """The first agent that it then has, if any."""
        return next((choice.agent for choice in self.choices.values() if choice.agent), "")

    @property
    def skips(self) -> dict[str, Reason]:
        return {name: reason for choice in self.choices.values() for name, reason in choice.skips.items()}

    @property
    def remarks(self) -> tuple[Reason, ...]:
        return tuple(remark for choice in self.choices.values() for remark in choice.remarks)

    @property
    def reason(self) -> Reason:
        for choice in self.choices.values():
            if choice.agent:
                return choice.skips.get(choice.agent) or Code.INJECTED.because(f"it carries agent {choice.agent}")
        return next(iter(self.skips.values()), Code.NO_AGENT.because("no agent names or selects it"))


def decide(
    workload: Obj,
    agents: Iterable[Agent],
    *,
    enabled: bool = True,
    stored: Obj | None = None,
    kinds: Sequence[AgentKind] = AGENT_KINDS,
) -> Decision:
    """Derive the injection afresh from the pod template.

    `agents` are those of the workload's namespace, or any subset that holds the relevant ones.
    `enabled` says whether the namespace has opted in. `stored` is the version being replaced,
    if this is an update: an update that leaves the user's part of the template as it was keeps
    the stored template whole, however the client has rewritten it, and so restarts nothing.
    """
    return decide_between(Versions.of(workload, stored, kinds), list(agents), enabled=enabled, kinds=kinds)


def decide_between(
    versions: Versions,
    agents: Sequence[Agent],
    *,
    enabled: bool,
    kinds: Sequence[AgentKind],
    only: AgentKind | None = None,
) -> Decision:
    """With `only`, the other kinds keep what is running."""
    submitted = versions.submitted.target
    if is_deleting(submitted.obj):
        return Decision(submitted.obj, dict.fromkeys(kinds, Choice()))
    ranked = {kind: candidates(kind, agents, versions) for kind in ([only] if only else kinds)}

    if not enabled:
        choices = _skip_all(ranked, not_enabled(submitted.obj["metadata"].get("namespace", "")))
        # Without our marker, an injection is another operator's or was made offline, and is not ours to undo.
        if not submitted.is_marked and not versions.stored.target.is_marked:
            return Decision(submitted.obj, choices)
    elif submitted.has_opted_out:
        choices = _skip_all(ranked, OPTED_OUT)
    else:
        choices = _choose_each(ranked, versions)
    return carry_out(versions, {kind: choices.get(kind) or kept(kind, versions) for kind in kinds})


def kept(kind: AgentKind, versions: Versions) -> Choice:
    """The choice that leaves a kind's running injection, or the lack of one, as it is."""
    running = versions.running.get(kind)
    return Choice(running, kind.kept_annotations(versions.stored.target)) if running else Choice()


def carry_out(versions: Versions, choices: dict[AgentKind, Choice]) -> Decision:
    """The object that these choices give, unless the API server could not store it."""
    result = Target.of(_resulting_object(versions, choices))
    is_new = result.template is not versions.stored.target.template
    if result.is_marked and (excess := size.excess(result, is_new=is_new)):
        reason = Code.TOO_LARGE.because(f"with the agent, {excess}; make it smaller")
        # A newcomer gives way before one that is running.
        given = _injections(choices)
        new = [kind for kind, injection in given.items() if injection is not versions.running.get(kind)]
        last = (new or list(given))[-1]
        return carry_out(versions, choices | {last: choices[last].without_agent(reason)})
    return Decision(result.obj, choices)


def restore(workload: Obj, kinds: Sequence[AgentKind] = AGENT_KINDS) -> Obj:
    """The workload without the agents of these kinds. Without any, it is as the user wrote it."""
    every = list(dict.fromkeys([*AGENT_KINDS, *kinds]))
    versions = Versions.of(workload, None, every)
    choices = {kind: Choice() if kind in kinds else kept(kind, versions) for kind in every}
    restored = _resulting_object(versions, choices)
    return with_metadata(restored, "annotations", dict.fromkeys(map(step_annotation, kinds)))


def not_enabled(namespace: str) -> Reason:
    return Code.NAMESPACE_NOT_ENABLED.because(
        f"injection is off in this namespace; run: kubectl label namespace {namespace} {INJECTION_LABEL}={ENABLED}"
    )


def _skip_all(ranked: dict[AgentKind, list[Agent]], reason: Reason) -> dict[AgentKind, Choice]:
    return {kind: Choice(skips={agent.name: reason for agent in agents}) for kind, agents in ranked.items()}


def _choose_each(ranked: dict[AgentKind, list[Agent]], versions: Versions) -> dict[AgentKind, Choice]:
    """Each kind sees what the others add, so two agents cannot take one name or overfill one variable.

    It does not see their pull secrets, so that one which both need stays until both have gone.
    """
    choices: dict[AgentKind, Choice] = {}
    # Where both do not fit, the kind that is there already stays.
    for kind, agents in sorted(ranked.items(), key=lambda item: item[0] not in versions.stored.injections):
        if not agents:
            choices[kind] = Choice()
            continue
        undecided = {
            each: found for each, found in versions.running.items() if each is not kind and each not in choices
        }
        others = [replace(each, pull_secrets=()) for each in (_injections(choices) | undecided).values()]
        template = _with_all(versions.submitted.original, others)
        choices[kind] = choose(agents, versions, Target(versions.submitted.target.obj, template))
    return choices


def _resulting_object(versions: Versions, choices: dict[AgentKind, Choice]) -> Obj:
    chosen = _injections(choices)
    obj = with_template(versions.submitted.target.obj, _resulting_template(versions, chosen))
    for kind, choice in choices.items():
        annotations = choice.annotations if choice.injection else dict.fromkeys(kind.annotation_keys)
        obj = with_metadata(obj, "annotations", annotations)
    return with_metadata(obj, "labels", {MARKER_LABEL: "true" if chosen else None})


def _resulting_template(versions: Versions, chosen: dict[AgentKind, Injection]) -> Obj:
    """Start from the version whose injections stay, and leave those exactly as they stand in it."""
    keeps_stored = any(injection is versions.running.get(kind) for kind, injection in chosen.items())
    base = versions.stored if keeps_stored else versions.submitted
    dropped = [found for kind, found in base.injections.items() if found is not chosen.get(kind)]
    added = [injection for kind, injection in chosen.items() if injection is not base.injections.get(kind)]
    return _with_all(base.template_without(dropped), added)


def _injections(choices: dict[AgentKind, Choice]) -> dict[AgentKind, Injection]:
    return {kind: choice.injection for kind, choice in choices.items() if choice.injection}


def _with_all(template: Obj, injections: Iterable[Injection]) -> Obj:
    for injection in injections:
        template = apply(template, injection)
    return template
