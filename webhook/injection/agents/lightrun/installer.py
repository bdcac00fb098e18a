"""The init container that copies the agent into a pod, and the volumes it works with."""

from crds.lightrun import AgentSpec, CredentialsMode
from kube.objects import Obj, dig
from webhook.injection.agents.lightrun.names import INSTALLER_OUTPUT, SECRET_KEYS, Names
from webhook.injection.apply import Injection

IMAGE_USER = 1000
DEFAULT_AMOUNTS = {"cpu": "50m", "memory": "64M"}
DEFAULT_SECURITY: Obj = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def installer_for(names: Names, spec: AgentSpec, mode: CredentialsMode, pod: Obj) -> Obj:
    settings = spec.init_container
    env: list[Obj] = [{"name": "LIGHTRUN_SERVER", "value": spec.server_hostname}]
    mounts: list[Obj] = [
        {"name": settings.shared_volume_name, "mountPath": INSTALLER_OUTPUT},
        {"name": names.config_volume, "mountPath": "/tmp/cm/"},
    ]
    if mode == "Files":
        mounts.append({"name": names.secret_volume, "mountPath": "/etc/lightrun/secret", "readOnly": True})
    else:
        env += [
            {"name": variable, "valueFrom": {"secretKeyRef": {"name": spec.secret_name, "key": key}}}
            for key, variable in SECRET_KEYS.items()
        ]
    default_resources = {"limits": dict(DEFAULT_AMOUNTS), "requests": dict(DEFAULT_AMOUNTS)}
    return {
        "name": names.installer,
        "image": settings.image,
        **({"imagePullPolicy": settings.image_pull_policy} if settings.image_pull_policy else {}),
        "env": env,
        "resources": default_resources if settings.resources is None else settings.resources.as_given(),
        "securityContext": _security_context(spec, pod),
        "volumeMounts": mounts,
    }


def _security_context(spec: AgentSpec, pod: Obj) -> Obj:
    """Names a user or group only where the pod's own would stop the installer, so that
    platforms that assign IDs are free to."""
    context = dict(DEFAULT_SECURITY)
    if dig(pod, "securityContext", "runAsUser") == 0:
        context["runAsUser"] = IMAGE_USER
    if dig(pod, "securityContext", "runAsGroup"):
        context["runAsGroup"] = 0  # the image's script and the Secret's files are readable by group 0
    if override := spec.init_container.security_context:
        if override.run_as_user == 0:
            context["runAsNonRoot"] = False
        context |= override.as_given()
    return context


def volumes_for(names: Names, agent_name: str, spec: AgentSpec, mode: CredentialsMode) -> list[Obj]:
    files = [{"key": "config", "path": "agent.config"}, {"key": "metadata", "path": "agent.metadata.json"}]
    sources: dict[str, Obj] = {
        spec.init_container.shared_volume_name: {"emptyDir": {}},
        names.config_volume: {"configMap": {"name": names.config_map_prefix + agent_name, "items": files}},
    }
    if mode == "Files":
        keys = [{"key": key, "path": key} for key in SECRET_KEYS]
        sources[names.secret_volume] = {"secret": {"secretName": spec.secret_name, "items": keys, "defaultMode": 0o440}}
    return [{"name": name, **source} for name, source in sources.items()]


def credentials_mode(spec: AgentSpec, in_use: CredentialsMode | None) -> CredentialsMode:
    """Older images cannot read files, so a mode that the spec leaves open is never changed."""
    if spec.use_secrets_as_mounted_files is not None:
        return "Files" if spec.use_secrets_as_mounted_files else "Environment"
    # `deploymentName` marks a manifest from the time when the default was variables.
    return in_use or ("Environment" if spec.deployment_name else "Files")


def mode_of(names: Names, injection: Injection | None) -> CredentialsMode | None:
    if injection is None or injection.installer is None:
        return None
    return "Files" if names.secret_volume in injection.volumes else "Environment"


def secret_of(names: Names, injection: Injection) -> str:
    """The name of the Secret that an injection's installer reads."""
    mounted = dig(injection.volumes, names.secret_volume, "secret", "secretName")
    referred = (dig(entry, "valueFrom", "secretKeyRef", "name") for entry in dig(injection.installer, "env") or ())
    return mounted or next(filter(None, referred), "")
