"""From the standing of each workload to an agent's status."""

from collections.abc import Sequence

from controller.agents.fleet import NOT_APPLIED, Standing
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from kube.objects import Obj, Reason
from webhook.injection.agent import Agent
from webhook.injection.reasons import Code

MAX_REPORTED = 50
MAX_NAMED = 5
# The webhook's cache may trail ours by a moment. Four retries take about a second and a half.
QUIET_FAILURES = 4


def counts(name: str, standings: Sequence[Standing]) -> Obj:
    wanted = [each for each in standings if _wants(name, each)]
    reports = [
        {
            "kind": each.workload.kind,
            "name": each.workload.key.name,
            "injected": _carries(name, each),
            "reason": reason.code,
            "message": reason.message,
        }
        for each in standings
        for reason in _to_say(name, each)
    ]
    reports.sort(key=lambda report: bool(report["injected"]))
    return {
        "matched": len(wanted),
        "injected": sum(_carries(name, each) for each in wanted),
        "workloads": reports[:MAX_REPORTED],
    }


def unfinished(standings: Sequence[Standing]) -> Outcome | None:
    """What stands between the workloads and their decisions, if anything."""
    behind = [each for each in standings if each.needs_work]
    if failed := next((each for each in behind if each.problem), None):
        code, message = failed.problem or NOT_APPLIED
        return Retrying(code, f"{failed.workload}: {message}", quiet_failures=QUIET_FAILURES)
    return Waiting("Updating", f"still to update: {names(behind)}", recheck=0.1) if behind else None


def conclusion(agent: Agent, standings: Sequence[Standing]) -> Outcome:
    """Whether a settled agent does what it was asked to."""
    name, named = agent.name, agent.target.named if agent.target else None
    wanted = [each for each in standings if _wants(name, each)]
    if not wanted:
        missing = f"{'/'.join(named)} does not exist" if named else "no workload matches spec.workloadSelector"
        return Stalled("WorkloadNotFound", f"{missing}; the agent takes effect when one is created")
    skipped = [each for each in wanted if name in each.skips]
    # Opting out, and giving one workload an agent of its own, are how exceptions to a selector are made.
    faults = [each for each in skipped if each.skips[name].code not in (Code.OPTED_OUT, Code.CLAIMED)]
    if faults or len(skipped) == len(wanted):
        first = (faults or skipped)[0]
        others = f" (and {len(skipped) - 1} more; see status.workloads)" if len(skipped) > 1 else ""
        return Stalled(first.skips[name].code, f"{first.workload}: {first.skips[name].message}{others}")
    injected = [each for each in wanted if name not in each.skips]
    return Ready(Code.INJECTED.value, f"{len(injected)} of {len(wanted)} injected: {names(injected)}")


def names(standings: Sequence[Standing]) -> str:
    listed = ", ".join(str(each.workload) for each in standings[:MAX_NAMED])
    return f"{listed} and {len(standings) - MAX_NAMED} more" if len(standings) > MAX_NAMED else listed


def _wants(name: str, standing: Standing) -> bool:
    return standing.winner == name or name in standing.skips


def _carries(name: str, standing: Standing) -> bool:
    return standing.winner == name and not standing.outdated


def _to_say(name: str, standing: Standing) -> list[Reason]:
    if standing.problem:
        return [standing.problem]
    if name in standing.skips:
        return [standing.skips[name]]
    return list(standing.remarks) if standing.winner == name else []
