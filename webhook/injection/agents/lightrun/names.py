"""Names that appear in users' workloads. All are a stored format: changing one would restart pods."""

from dataclasses import dataclass

INSTALLER_OUTPUT = "/tmp/"
# The Secret's keys, and the variables that carry them when they are not mounted.
SECRET_KEYS = {"lightrun_key": "LIGHTRUN_KEY", "pinned_cert_hash": "PINNED_CERT"}


@dataclass(frozen=True, kw_only=True)
class Names:
    """Each kind has its own, so that several can share a pod."""

    installer: str
    config_volume: str
    secret_volume: str
    config_map_prefix: str

    # On the pod template, so that a change restarts the pods.
    hash_annotation: str
    rotation_annotation: str
    stamp_annotation: str
    config_annotation: str
    metadata_annotation: str
    pull_secrets_annotation: str
    kept_values_annotation: str

    # On both.
    agent_annotation: str

    # On the workload itself.
    variable_annotation: str
    option_annotation: str
    handover_annotation: str
    """Names the agent that the template names, where the workload's own annotation names its heir."""

    # On a pod that was injected as it was created.
    pod_annotation: str

    @classmethod
    def of(cls, kind: str, suffix: str) -> "Names":
        return cls(
            installer=f"lightrun-installer{suffix}",
            config_volume=f"lightrunagent-config{suffix}",
            secret_volume=f"lightrun-secret{suffix}",
            config_map_prefix=f"lightrunagent{suffix}-cm-",
            hash_annotation=f"lightrun.com/configmap-hash{suffix}",
            rotation_annotation=f"lightrun.com/secret-rotation{suffix}",
            stamp_annotation=f"lightrun.com/installer-hash{suffix}",
            config_annotation=f"lightrun.com/agent-config{suffix}",
            metadata_annotation=f"lightrun.com/agent-metadata{suffix}",
            pull_secrets_annotation=f"lightrun.com/image-pull-secrets{suffix}",
            kept_values_annotation=f"lightrun.com/kept-values{suffix}",
            agent_annotation=f"lightrun.com/{kind.lower()}",
            variable_annotation=f"lightrun.com/patched-env-name{suffix}",
            option_annotation=f"lightrun.com/patched-env-value{suffix}",
            handover_annotation=f"lightrun.com/taken-over-from{suffix}",
            pod_annotation=f"lightrun.com/agent-revision{suffix}",
        )

    @property
    def template_annotations(self) -> tuple[str, ...]:
        digests = self.hash_annotation, self.rotation_annotation, self.stamp_annotation
        records = self.pull_secrets_annotation, self.kept_values_annotation
        return self.agent_annotation, *digests, self.config_annotation, self.metadata_annotation, *records

    def evictable(self, shared_volume: str) -> str:
        """The second name is no emptyDir. It tells our entries from a user's own listing of the first."""
        return f"{shared_volume},{self.config_volume}"

    @property
    def workload_annotations(self) -> tuple[str, ...]:
        return self.agent_annotation, self.variable_annotation, self.option_annotation, self.handover_annotation
