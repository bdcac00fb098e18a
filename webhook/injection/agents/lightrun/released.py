"""What kubegraft 0.1.0 has left in clusters, which is upstream's form. An upgrade must not restart it.

It has no stamp, mounts its settings from the agent's ConfigMap, and gives the installer fixed resources.
A workload moves to today's form with its next deploy, or the next change of its agent.
"""

from dataclasses import replace

from kube.objects import Obj, dig
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.installer import config_map_volume, security_context_for
from webhook.injection.apply import Injection
from webhook.injection.compare import is_current, security_context
from webhook.injection.runtimes.base import expanded_variables
from webhook.injection.target import Target, named

_AMOUNTS = {"cpu": "50m", "memory": "64M"}
# Kubernetes' own defaults, which policies like to spell out.
_HARMLESS: Obj = {"privileged": False, "readOnlyRootFilesystem": False, "procMount": "Default"}


def plan_for(agent: LightrunAgent, running: Injection, planned: Injection, stored: Target) -> Injection:
    """Today's plan in that form."""
    spec, names = agent.valid_spec, agent.names
    assert planned.installer
    installer = planned.installer | {"securityContext": security_context_for(spec, stored.pod, by_user=False)}
    if spec.init_container.resources is None:
        installer["resources"] = {"limits": _AMOUNTS, "requests": _AMOUNTS}
    if _is_mirror_of(found := dig(running.installer, "image") or "", spec.init_container.image):
        installer["image"] = found
    known = names.hash_annotation, names.rotation_annotation
    return replace(
        planned,
        installer=installer,
        volumes=planned.volumes | {names.config_volume: config_map_volume(names, agent.name)},
        annotations={key: value for key, value in planned.annotations.items() if key in known},
        is_stamped=False,
    )


def does_the_same(agent: LightrunAgent, running: Injection, planned: Injection, stored: Target) -> bool:
    assert planned.installer
    spelt_out = {
        key: value for key, value in security_context(running.installer).items() if (key, value) in _HARMLESS.items()
    }
    installer = planned.installer | {"securityContext": spelt_out | planned.installer["securityContext"]}

    # It used a variable that the command line expands, which works where a shell splits it again.
    wanted, options = agent.valid_spec.agent_env_var_name, dict(planned.options)
    for name, (option,) in planned.options.items():
        in_wanted = [replace(option, variable=wanted)]
        if running.options.get(name) == in_wanted and wanted in expanded_variables(
            named(stored.containers, name) or {}
        ):
            options[name] = in_wanted
    return is_current(running, replace(planned, installer=installer, options=options))


def _is_mirror_of(found: str, image: str) -> bool:
    """Whether another webhook may have made the one of the other, by a registry before it or a digest after it."""
    return any(f"/{each}".endswith(f"/{image}") for each in (found, found.partition("@")[0]))
