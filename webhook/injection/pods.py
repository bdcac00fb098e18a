"""What becomes of a pod that is being created. No agent is taken out of one, and none goes in twice.

A pod cannot be corrected afterwards, so it gets an agent only if the controller has found that agent in order.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from kube.objects import Obj, Reason, with_metadata
from webhook.injection import size
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.base import Agent, AgentKind
from webhook.injection.apply import Injection, apply, with_option
from webhook.injection.choose import Choice, candidates, choose
from webhook.injection.decision import OPTED_OUT, Decision, restore
from webhook.injection.labels import MARKER_LABEL
from webhook.injection.reasons import Code
from webhook.injection.remove import remove
from webhook.injection.runtimes.base import Option
from webhook.injection.target import Target
from webhook.injection.versions import Version, Versions

_MIRROR_ANNOTATION = "kubernetes.io/config.mirror"

UNCHECKED = Code.WAITING.because("the controller has yet to check the agent's Secret")
HELD_BACK = Code.HELD_BACK.because("its pods have kept failing with the agent; the agent's status has the evidence")
REFUSED = Code.PODS_REFUSED.because("this namespace refuses pods with the agent; the agent's status has the refusal")
MIRROR = Code.UNSUPPORTED_POD.because("it is a static pod, which runs from a file on its node")


def decide_pod(pod: Obj, agents: Iterable[Agent], kinds: Sequence[AgentKind] = AGENT_KINDS) -> Decision:
    """`agents` are those that work in its namespace, which must have opted in."""
    selecting = [each for each in agents if each.selects_pods]
    choices: dict[AgentKind, Choice] = {}
    for kind in kinds:
        target = Target.of(pod)
        if found := kind.find(target, None):
            pod = _able_to_start(target, found) if found.breaks_pods else _with_lost_options(kind, target, found)
            choices[kind] = Choice(found)
        else:
            pod, choices[kind] = _with_one_of(kind, target, selecting)
    return Decision(pod, choices)


def as_submitted(pod: Obj, kind: AgentKind) -> Obj:
    """A stored pod without the agent that it was given as it was created. Its replacement would arrive so."""
    if kind.pod_annotation not in Target.of(pod).annotations:
        return pod
    return with_metadata(restore(pod, [kind]), "annotations", {kind.pod_annotation: None})


def namespace_subject(namespace: str) -> str:
    """Stands in `Agent.refused` for all the pods of a namespace."""
    return f"Namespace/{namespace}"


def unreachable(agent: str) -> Reason:
    """For a pod that an agent's workloadSelector matches, and that has no template of ours."""
    return Code.UNREACHABLE.because(
        f"its pods match agent {agent}, but only Deployments, StatefulSets, DaemonSets and CronJobs have templates "
        "that spec.workloadSelector reaches; select these pods with an agent that has spec.podSelector"
    )


def would_select(agent: Agent, pod_labels: dict[str, str]) -> bool:
    """Whether an agent that selects workloads of every kind would want one with a pod's labels."""
    selector = agent.selector
    if selector is None or selector.selects_pods or len(selector.kinds) == 1:
        return False
    return agent.enabled and not agent.deleting and selector.matches(selector.kinds[0], "", pod_labels)


def _with_one_of(kind: AgentKind, target: Target, agents: Sequence[Agent]) -> tuple[Obj, Choice]:
    version = Version(target, {}, target.template)
    versions = Versions(version, version, is_changed=False)
    ranked = [
        replace(each, hold=hold) if (hold := _hold(each, target)) else each
        for each in candidates(kind, agents, versions)
    ]
    if kind.uses_our_labels and target.has_opted_out:
        return target.obj, Choice(skips={each.name: OPTED_OUT for each in ranked})
    choice = choose(ranked, versions, target)
    if choice.injection is None:
        return target.obj, choice

    revision = next(each.pod_revision for each in ranked if each.name == choice.agent)
    pod = apply(target.obj, choice.injection)
    if kind.uses_our_labels:
        pod = with_metadata(pod, "labels", {MARKER_LABEL: "true"})
    pod = with_metadata(pod, "annotations", {**choice.annotations, kind.pod_annotation: revision})
    if excess := size.excess(Target.of(pod), is_new=True):
        return target.obj, choice.without_agent(Code.TOO_LARGE.because(f"with the agent, {excess}; make it smaller"))
    return pod, choice


def _hold(agent: Agent, target: Target) -> Reason | None:
    if _MIRROR_ANNOTATION in target.annotations:
        return MIRROR
    if agent.is_unchecked:
        return UNCHECKED
    if namespace_subject(target.namespace) in agent.refused:
        return REFUSED
    return HELD_BACK if agent.held_back and agent.subject_of(target) in agent.held_back else None


def _able_to_start(target: Target, found: Injection) -> Obj:
    """Its template may have been merged during an outage, or someone may have copied a part of another pod."""
    return remove(target, [Injection.of_options(found.runtime, found.dangling_options)])


def _with_lost_options(kind: AgentKind, target: Target, found: Injection) -> Obj:
    """A later injector may set the variable anew, hide it behind a second entry, or put its own option first.

    The API server then asks again.
    """
    runtime = kind.runtime
    recorded = kind.recorded_option(target) if found.installer and kind.pod_annotation in target.annotations else ""

    def mended(container: Obj) -> Obj:
        name = container.get("name", "")
        options = found.options.get(name, ())
        if name not in found.mounts or any(map(runtime.is_reached, options)):
            return container
        if overtaken := next((option for option in options if option.variable), None):
            return with_option(container, runtime, overtaken)
        if not recorded or (variable := runtime.choose_variable(container, "", fallback=True)) is None:
            return container
        return with_option(container, runtime, Option(variable, runtime.option_for(container, recorded, None)))

    containers = list(map(mended, target.containers))
    return (
        target.obj
        if containers == target.containers
        else target.obj | {"spec": target.pod | {"containers": containers}}
    )
