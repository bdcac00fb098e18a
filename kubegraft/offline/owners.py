"""What would become of the pods of an object whose template is left as it is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kube.objects import Obj
from kubegraft.next_pod import is_out_of_reach, next_pod, own_labels, pod_templates, without_admitted_agents
from kubegraft.offline.inputs import BadInput, Item, Steps
from kubegraft.offline.streams import refuse
from kubegraft.offline.workloads import template_problems
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS, LightrunKind
from webhook.injection.choose import Choice, rank
from webhook.injection.pods import decide_pod
from webhook.injection.target import Target


class Outlook(NamedTuple):
    """For one pod template and one kind of agent."""

    kind: LightrunKind
    selected_by: list[str]
    """The agents whose podSelector matches, best claim first."""
    choice: Choice | None
    """None if the template does not tell."""
    missed_by: list[str]
    """The agents whose workloadSelector matches, and cannot reach it."""


def outlooks(
    item: Item, namespace: str, agents: Sequence[LightrunAgent], *, has_template_of_ours: bool
) -> Iterator[Outlook]:
    """For each pod template that some agent matches. Any other may be as malformed as it likes."""
    for steps, template in pod_templates(item.obj):
        labels = own_labels(template)
        selecting = sorted((each for each in agents if each.matches_pod(labels)), key=rank)
        missing = [each for each in agents if not has_template_of_ours and is_out_of_reach(each, template, item.obj)]
        if not selecting and not missing:
            continue
        pod = _next_pod(item, steps, template, namespace)
        try:
            choices = decide_pod(pod, selecting).choices if pod else {}
        except ValueError as error:  # a quantity that is none
            raise BadInput([item.problem(steps or ("spec",), str(error))]) from None
        for kind in LIGHTRUN_KINDS:
            if pod and kind.agent_in(Target.of(pod)):
                continue
            selected_by = [each for each in selecting if type(each) is kind]
            is_reached = any(each.enabled for each in selected_by)
            missed_by = [] if is_reached else [each.name for each in missing if type(each) is kind]
            yield Outlook(kind, [each.name for each in selected_by], choices.get(kind), missed_by)


def _next_pod(item: Item, steps: Steps, template: Obj, namespace: str) -> Obj | None:
    """None if the template does not tell."""
    problems = template_problems(item, steps, template)
    # Another project's template need not be a whole pod: its controller fills in the rest.
    if problems and "." in str(item.obj.get("apiVersion")).partition("/")[0]:
        return None
    refuse(problems)
    return without_admitted_agents(next_pod(item.obj, template, namespace))
