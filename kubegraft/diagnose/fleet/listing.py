"""The rows of a namespace or a cluster, from one list of each kind. Only a page of objects is held at a time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from controller.agents.pods import NOT_SUCCEEDED
from crds.cluster_agent import CLUSTER_AGENT
from kube.client import Client
from kube.errors import Forbidden
from kube.objects import Key, Obj, is_deleting
from kube.owners import Owner, owner_of
from kube.resources import MUTATING_WEBHOOKS, NAMESPACES, PODS
from kubegraft.diagnose.fleet.owners import owner_row
from kubegraft.diagnose.fleet.pods import PodState, is_live
from kubegraft.diagnose.fleet.rows import Row
from kubegraft.diagnose.fleet.setup import Refusals, Setup, read_setups
from kubegraft.diagnose.fleet.templates import TemplateState
from kubegraft.diagnose.fleet.verdicts import withdrawn_from
from kubegraft.next_pod import next_pod
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS
from webhook.injection.target import WORKLOADS, Target

_CONSEQUENCES = {
    **{
        kind.definition.resource: f"workloads that a namespace's own {kind.runtime_name} agent wants, "
        "but has not injected, are missing"
        for kind in LIGHTRUN_KINDS
    },
    CLUSTER_AGENT.resource: "workloads that a cluster agent wants, but has not injected, are missing",
    NAMESPACES: "it is not known which have opted in, or which cluster agents work there",
    MUTATING_WEBHOOKS: "it is not known whether the webhook sees these workloads",
    PODS: "none are counted, and owners such as Jobs are missing",
}


class Listing(NamedTuple):
    rows: list[Row]
    refusals: Refusals

    def gaps(self) -> Iterator[str]:
        for resource in self.refusals:
            yield f"you may not read {resource}, so {_CONSEQUENCES.get(resource, 'those are missing')}"


def list_workloads(client: Client, namespace: str) -> Listing:
    """An empty namespace means all of them. Raises Forbidden if neither workloads nor pods may be listed."""
    setups = read_setups(client, namespace)
    refusals, rows = dict(setups[0].refusals), []
    pods: dict[tuple[str, Owner, Setup], list[PodState]] = defaultdict(list)
    try:
        for pod in filter(is_live, client.items(PODS, namespace, fields=NOT_SUCCEEDED)):
            home, owner = Key.of(pod).namespace, owner_of(pod)
            for setup in setups:
                pods[home, owner, setup].append(PodState.of(pod, setup))
    except Forbidden as error:
        refusals[PODS] = error

    for resource in WORKLOADS.values():
        try:
            for workload in client.items(resource, namespace):
                target = Target.of(workload)
                for setup in setups:
                    own = pods.pop((target.namespace, target.workload, setup), [])
                    if not is_deleting(workload):
                        rows.append(workload_row(workload, None if PODS in refusals else own, setup))
        except Forbidden as error:
            refusals[resource] = error
    if all(resource in refusals for resource in (PODS, *WORKLOADS.values())):
        raise refusals[PODS]

    for (home, owner, setup), own in pods.items():
        # Without its template there is nothing to compare the pods of a workload with.
        if WORKLOADS.get(owner.kind) not in refusals or any(pod.is_selected for pod in own):
            rows.append(owner_row(home, owner, own, setup))
    in_order = sorted(filter(None, rows), key=lambda row: (row.namespace, row.kind, row.name, row.runtime))
    return Listing(in_order, refusals)


def workload_row(workload: Obj, pods: list[PodState] | None, setup: Setup) -> Row | None:
    target = Target.of(workload)
    if pods is not None and goes_by_pods(workload, pods, setup):
        return owner_row(target.namespace, target.workload, pods, setup, None if pods else _expected(target, setup))
    return TemplateState(workload, pods, setup).row() if concerns_template(target, pods or [], setup) else None


def concerns_template(workload: Target, pods: list[PodState], setup: Setup) -> bool:
    """Whether an agent of this kind wants it, has it or has had it. This is far quicker than a decision."""
    if setup.kind.agent_in(workload) or withdrawn_from(workload.obj, setup.kind) or any(pod.agent for pod in pods):
        return True
    agents = (each for each in setup.agents_for(workload) if not each.deleting)
    return any(each.matches(workload.kind, workload.name, workload.labels) for each in agents)


def goes_by_pods(workload: Obj, pods: list[PodState], setup: Setup) -> bool:
    """Whether a podSelector has the say. An agent in the template comes first: a pod never gets a second."""
    target = Target.of(workload)
    if setup.kind.agent_in(target):
        return False
    selected = [pod for pod in pods or [_expected(target, setup)] if pod.is_selected]
    if not selected:
        return False
    choice, _ = setup.decide(workload, setup.agents_for(target))
    return not choice.agent and (not choice.skips or any(pod.winner or pod.agent for pod in selected))


def _expected(workload: Target, setup: Setup) -> PodState:
    return PodState.of(next_pod(workload.obj, workload.template, workload.namespace), setup)
