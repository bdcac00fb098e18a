"""What would become of the pods of an object whose template is left as it is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubegraft.next_pod import is_out_of_reach, next_pod, own_labels, pod_templates
from kubegraft.offline.inputs import BadInput, Item
from kubegraft.offline.streams import refuse
from kubegraft.offline.workloads import template_problems
from webhook.injection.agents.base import Agent
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.choose import rank
from webhook.injection.decision import Decision
from webhook.injection.pods import as_submitted, decide_pod
from webhook.injection.target import Target


class Outlook(NamedTuple):
    selected_by: list[str]
    """The agents whose podSelector matches, best claim first."""
    decision: Decision | None
    """None if there are none, or if the template does not tell."""
    missed_by: list[str]
    """The agents whose workloadSelector matches, and cannot reach it."""


def outlooks(item: Item, namespace: str, agents: Sequence[Agent], *, has_template_of_ours: bool) -> Iterator[Outlook]:
    """One for each pod template that some agent matches. Any other may be as malformed as it likes."""
    for steps, template in pod_templates(item.obj):
        labels = own_labels(template)
        selecting = [each for each in agents if each.matches_pod(labels)]
        missing = [each for each in agents if not has_template_of_ours and is_out_of_reach(each, template, item.obj)]
        if not selecting and not missing:
            continue
        selected_by = [each.name for each in sorted(selecting, key=rank)]
        missed_by = [] if any(each.enabled for each in selecting) else [each.name for each in missing]
        problems = template_problems(item, steps, template)
        # Another project's template need not be a whole pod: its controller fills in the rest.
        if problems and "." in str(item.obj.get("apiVersion")).partition("/")[0]:
            yield Outlook(selected_by, None, missed_by)
            continue
        refuse([*item.repeats(), *problems])
        try:
            pod = as_submitted(next_pod(item.obj, template, namespace), LightrunJavaAgent)
            if LightrunJavaAgent.agent_in(Target.of(pod)):
                continue
            decision = decide_pod(pod, selecting) if selecting else None
        except ValueError as error:  # a quantity that is none
            raise BadInput([item.problem(steps or ("spec",), str(error))]) from None
        yield Outlook(selected_by, decision, missed_by)
