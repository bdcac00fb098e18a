"""The init container that copies the agent into a pod, and the volumes it works with."""

from crds.cluster_agent import COPY_PREFIX, ClusterAgentSpec
from crds.lightrun import AgentSpec, CredentialsMode
from kube.objects import Obj, dig
from webhook.injection.agents.lightrun.names import INSTALLER_OUTPUT, SECRET_KEYS, Names
from webhook.injection.apply import Injection
from webhook.injection.installers import DEFAULT_SECURITY, resources_like
from webhook.injection.target import Target

IMAGE_USER = 1000
# Images name users up to here. A higher ID, such as OpenShift assigns, runs with group 0 anyway.
HIGHEST_NAMED_USER = 65535
SETTINGS_FILES = {"config": "agent.config", "metadata": "agent.metadata.json"}


def relevant_part(spec: AgentSpec, target: Target) -> Obj:
    """All that the installer goes by: the pod's security context, and the first selected container's resources."""
    app = next(iter(target.containers_matching(spec.container_selector)), {})
    return {"securityContext": target.pod.get("securityContext"), "resources": app.get("resources")}


def mounted_secret(spec: AgentSpec) -> str:
    """The name of the Secret that the installer reads, in the pod's namespace."""
    return COPY_PREFIX + spec.secret_name if isinstance(spec, ClusterAgentSpec) else spec.secret_name


def installer_for(names: Names, spec: AgentSpec, mode: CredentialsMode, pod: Obj) -> Obj:
    """`pod` is the `relevant_part` of one."""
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
            {"name": variable, "valueFrom": {"secretKeyRef": {"name": mounted_secret(spec), "key": key}}}
            for key, variable in SECRET_KEYS.items()
        ]
    return {
        "name": names.installer,
        "image": settings.image,
        **({"imagePullPolicy": settings.image_pull_policy} if settings.image_pull_policy else {}),
        "env": env,
        "resources": _resources(spec, pod),
        "securityContext": security_context_for(spec, pod),
        "volumeMounts": mounts,
    }


def _resources(spec: AgentSpec, pod: Obj) -> Obj:
    given = spec.init_container.resources
    return resources_like(pod) if given is None else given.as_given()


def security_context_for(spec: AgentSpec, pod: Obj, *, by_user: bool = True) -> Obj:
    """Names a user or group only where the pod's own would stop the installer, so that
    platforms that assign IDs are free to.

    `by_user` allows for the group that the runtime looks up for the pod's user, in the image's passwd file.
    """
    context, override = dict(DEFAULT_SECURITY), spec.init_container.security_context
    user = dig(pod, "securityContext", "runAsUser")
    if user == 0:
        context["runAsUser"] = IMAGE_USER
    if override and override.run_as_user is not None:
        user = override.run_as_user
    may_be_named = isinstance(user, int) and 0 < user <= HIGHEST_NAMED_USER
    if dig(pod, "securityContext", "runAsGroup") or (by_user and may_be_named):
        context["runAsGroup"] = 0  # the image's script and the Secret's files are readable by group 0
    if override:
        if override.run_as_user == 0:
            context["runAsNonRoot"] = False
        context |= override.as_given()
    return context


def volumes_for(names: Names, spec: AgentSpec, mode: CredentialsMode, settings: Obj) -> list[Obj]:
    volumes = [{"name": spec.init_container.shared_volume_name, "emptyDir": {}}, settings]
    if mode == "Files":
        keys = [{"key": key, "path": key} for key in SECRET_KEYS]
        source = {"secretName": mounted_secret(spec), "items": keys, "defaultMode": 0o440}
        volumes.append({"name": names.secret_volume, "secret": source})
    return volumes


def annotation_volume(names: Names) -> Obj:
    """Settings that travel in the pod's own annotations. No pod waits for them, loses them, or gets newer ones."""
    files = zip((names.config_annotation, names.metadata_annotation), SETTINGS_FILES.values(), strict=True)
    items = [{"path": path, "fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}} for key, path in files]
    return {"name": names.config_volume, "downwardAPI": {"items": items}}


def config_map_volume(names: Names, agent_name: str) -> Obj:
    items = [{"key": key, "path": path} for key, path in SETTINGS_FILES.items()]
    return {"name": names.config_volume, "configMap": {"name": names.config_map_prefix + agent_name, "items": items}}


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
