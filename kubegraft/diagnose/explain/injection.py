"""Why an object is or is not injected, over all the kinds of agent that have to do with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kube.objects import Key, Obj
from kubegraft.diagnose.checks import Check, unknown
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.explain.fixes import Fixes
from kubegraft.diagnose.explain.owners import PodExplanation
from kubegraft.diagnose.explain.pods import OwnPods
from kubegraft.diagnose.explain.workloads import TemplateExplanation
from kubegraft.diagnose.fleet.listing import goes_by_pods
from kubegraft.diagnose.fleet.setup import Setup, read_setups
from kubegraft.diagnose.registration import home_of
from webhook.injection.agents.lightrun.kinds import LightrunKind
from webhook.injection.target import is_workload


@dataclass(frozen=True)
class Explanation:
    agents: dict[LightrunKind, str]
    """Those that it has."""
    shared: list[Check]
    by_kind: dict[LightrunKind, list[Check]]


def explain(connection: Connection, obj: Obj, pods: OwnPods, kinds: Sequence[LightrunKind]) -> Explanation:
    """Raises Forbidden if the namespace's own agents cannot be read for any of these kinds."""
    setups = [each for each in read_setups(connection.client, Key.of(obj).namespace) if each.kind in kinds]
    if all(setup.own_refusal for setup in setups):
        setups[0].require(setups[0].kind.definition.resource)
    fixes = Fixes(connection, obj, home_of(setups[0].registrations))
    parts = {setup: _part(setup, fixes, pods) for setup in setups}
    agents = {part.kind: part.agent for part in parts.values() if part.agent}

    findings = {setup.kind: part.findings([setup]) for setup, part in parts.items() if part.is_concerned()}
    if not findings:
        # All kinds have the same to say then, so the first speaks for them.
        shared, own = parts[setups[0]].findings(setups)
        return Explanation(agents, [*shared, *own, *_unread(setups)], {})
    shared = list(dict.fromkeys(check for each in findings.values() for check in each.shared))
    return Explanation(agents, [*shared, *_unread(setups)], {kind: each.own for kind, each in findings.items()})


def _part(setup: Setup, fixes: Fixes, pods: OwnPods) -> TemplateExplanation | PodExplanation:
    """A workload is explained by its template, unless it is its pods that have an agent or would get one."""
    if is_workload(fixes.workload) and not goes_by_pods(fixes.workload, pods.states(setup), setup):
        return TemplateExplanation(setup, fixes, pods)
    return PodExplanation(setup, fixes, pods)


def _unread(setups: Sequence[Setup]) -> Iterator[Check]:
    for setup in setups:
        if refusal := setup.own_refusal:
            yield unknown("Agent", f"whether a {setup.kind.definition.resource.kind} wants it is not known: {refusal}")
