"""A LightrunJavaAgent, validated once and ready to be matched against workloads."""

from dataclasses import dataclass

from pydantic import ValidationError

from crds.lightrun import AGENT, AdoptedHash, AgentSpec, Credentials, WorkloadSelection
from crds.model import describe
from kube.objects import Key, Obj, dig, is_deleting
from webhook.injection.config import config_data, config_hashes
from webhook.injection.names import LIBRARY
from webhook.injection.targeting import target_of


@dataclass(frozen=True, slots=True)
class Agent:
    key: Key
    created: str
    deleting: bool
    spec: AgentSpec | None
    """None for one that was stored under a looser CRD and breaks our rules; `problem` says how."""
    problem: str
    target: WorkloadSelection | None
    credentials: Credentials | None
    """The controller's latest verdict, which may be about a Secret that the spec no longer names."""
    config_map_problem: str
    hashes: tuple[str, ...]
    """Every number that stands for the spec's configuration, the one we write first."""
    published_hash: str
    """Of the configuration that is in the ConfigMap, which trails the spec until the controller has acted."""

    @classmethod
    def of(cls, obj: Obj) -> "Agent":
        hashes: tuple[str, ...] = ()
        try:
            spec, problem = AGENT.parse(obj), ""
        except ValidationError as error:
            spec, problem = None, describe(error, "spec")
        if spec:
            hashes = config_hashes(config_data(spec))
            adopted = AdoptedHash.if_valid(dig(obj, "status", "adoptedConfigHash"))
            if adopted and adopted.equals == hashes[0]:
                hashes = (*hashes, adopted.found)
        return cls(
            key=Key.of(obj),
            created=obj["metadata"].get("creationTimestamp") or "",
            deleting=is_deleting(obj),
            spec=spec,
            problem=problem,
            target=spec or target_of(obj),
            credentials=Credentials.if_valid(dig(obj, "status", "credentials")),
            config_map_problem=dig(obj, "status", "configMapProblem") or "",
            hashes=hashes,
            published_hash=dig(obj, "status", "configHash") or next(iter(hashes), ""),
        )

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def verdict(self) -> Credentials | None:
        """What the controller found in the Secret that the spec names, once it has looked."""
        current = self.spec and self.credentials and self.credentials.secret_name == self.spec.secret_name
        return self.credentials if current else None

    @property
    def is_unchecked(self) -> bool:
        """Whether the controller has yet to catch up with the Secret or the configuration that the spec names."""
        return self.spec is not None and (self.verdict is None or self.published_hash != self.hashes[0])


def jvm_argument(spec: AgentSpec) -> str:
    flags = f"={spec.agent_cli_flags}" if spec.agent_cli_flags else ""
    return f"-agentpath:{spec.init_container.shared_volume_mount_path}{LIBRARY}{flags}"
