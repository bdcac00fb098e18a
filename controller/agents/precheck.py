"""Finding out, by dry run, whether a template's pods would be admitted."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from controller.agents.workloads import WorkloadKey
from controller.runtime.clock import Clock
from kube.client import Client
from kube.errors import ApiError
from kube.objects import Key, Obj, Reason, annotations_of, labels_of
from kube.resources import JOBS, PODS, REPLICA_SETS
from webhook.injection.decision import restore
from webhook.injection.reasons import Code
from webhook.injection.target import WORKLOADS, Target

# Anything else, such as a timeout, is no answer.
_REFUSALS = (400, 403, 422)
_POD_OWNERS = WORKLOADS | {"Deployment": REPLICA_SETS, "ReplicaSet": REPLICA_SETS, "CronJob": JOBS, "Job": JOBS}
FIRST_RECHECK_SECONDS, LONGEST_RECHECK_SECONDS = 3, 300


@dataclass(frozen=True)
class Refusal:
    words: str
    """The API server's."""
    other_words: str
    """About the pod that it was compared with. Empty if that is admitted."""
    is_admitted: bool = False
    """Whether the pod would be created, but could not pull its images. The words are then ours."""

    @property
    def is_agents_fault(self) -> bool:
        return not self.other_words

    @property
    def reason(self) -> Reason:
        if self.is_admitted:
            return Code.PODS_REFUSED.because(self.words)
        if self.is_agents_fault:
            return Code.PODS_REFUSED.because(f"its pods would not be admitted: {self.words}")
        message = f"even its own pods are refused, so only a deploy or the strategy Immediate restarts it: {self.words}"
        return Code.PODS_REFUSED.because(message)


def compare(client: Client, workload: Obj, other: Obj) -> Refusal | None:
    """Whether a pod of the one version of a workload is refused, and if so, whether one of the other is too."""
    return compare_pods(client, pod_from(workload), pod_from(other)) or _hidden_pull_secrets(client, workload)


def compare_pods(client: Client, pod: Obj, other: Obj) -> Refusal | None:
    words = try_pod(client, pod)
    if not isinstance(words, str):
        return None
    other_words = try_pod(client, other)
    return Refusal(words, other_words if isinstance(other_words, str) else "")


def try_pod(client: Client, pod: Obj) -> Obj | str:
    """The pod as it would be stored, or the words with which it is refused."""
    try:
        return client.dry_run().create(PODS, pod)
    except ApiError as error:
        if error.reason == "AlreadyExists":  # it has passed admission by then
            return pod
        if error.code not in _REFUSALS:
            raise
        return str(error)


def pod_from(workload: Obj) -> Obj:
    """As its controller would make it. The name is fixed, so that a refusal reads the same every time."""
    target, (namespace, name) = Target.of(workload), Key.of(workload)
    claims = [{"name": each, "persistentVolumeClaim": {"claimName": f"{each}-{name}-0"}} for each in target.claim_names]
    volumes = [each for each in target.volumes if each["name"] not in target.claim_names]
    resource = _POD_OWNERS[target.kind]
    owner = {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "name": name,
        "uid": workload["metadata"]["uid"],
    }
    metadata = {
        "namespace": namespace,
        "name": f"{name[:50].rstrip('.-')}-dry-run",
        "labels": labels_of(target.template),
        "annotations": annotations_of(target.template),
        "ownerReferences": [owner | {"controller": True}],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": target.pod | {"volumes": [*claims, *volumes]},
    }


def _hidden_pull_secrets(client: Client, workload: Obj) -> Refusal | None:
    """A pod gets the pull secrets of its ServiceAccount only if it names none."""
    named = Target.of(workload).pull_secrets
    if not named or Target.of(original := restore(workload)).pull_secrets:
        return None
    admitted = try_pod(client, pod_from(original))
    hidden = (
        [name for name in Target.of(admitted).pull_secrets if name not in named] if isinstance(admitted, dict) else []
    )
    if not hidden:
        return None
    cure = "list them in spec.initContainer.imagePullSecrets too"
    return Refusal(
        f"its pods would lose the pull secrets of their ServiceAccount ({', '.join(hidden)}); {cure}", "", True
    )


@dataclass(frozen=True)
class _Answer:
    question: object
    refusal: Refusal | None
    given: datetime
    good_for: float


class Answers:
    """The latest for each workload. Policies change unannounced, so a question is asked again, ever more rarely."""

    def __init__(self) -> None:
        self._answers: dict[WorkloadKey, _Answer] = {}

    def was_refused(self, workload: WorkloadKey) -> bool:
        answer = self._answers.get(workload)
        return answer is not None and answer.refusal is not None

    def has(self, workload: WorkloadKey, question: object) -> bool:
        answer = self._answers.get(workload)
        return answer is not None and answer.question == question

    def ask(
        self, workload: WorkloadKey, question: object, find_out: Callable[[], Refusal | None], clock: Clock
    ) -> Refusal | None:
        last = self._answers.get(workload)
        if last is None or last.question != question:
            return self.note(workload, question, find_out(), clock)
        if (clock.now - last.given).total_seconds() >= last.good_for:
            return self.note(workload, question, find_out(), clock, min(2 * last.good_for, LONGEST_RECHECK_SECONDS))
        if last.refusal:
            clock.has_passed(last.good_for, last.given)
        return last.refusal

    def note(
        self,
        workload: WorkloadKey,
        question: object,
        refusal: Refusal | None,
        clock: Clock,
        good_for: float = FIRST_RECHECK_SECONDS,
    ) -> Refusal | None:
        self._answers[workload] = _Answer(question, refusal, clock.now, good_for)
        if refusal:
            clock.recheck_in(good_for)
        return refusal

    def forget(self, workload: WorkloadKey) -> None:
        self._answers.pop(workload, None)
