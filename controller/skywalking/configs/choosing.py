"""Which OAPServerConfigs a server takes, and when it has to wait for one."""

from collections.abc import Callable, Sequence

from controller.skywalking.configs.overrides import Config, Overrides, files_of, items_of, revisions_in
from controller.skywalking.parts.children import Blocked
from controller.skywalking.parts.names import CONFIGS_ANNOTATION
from controller.skywalking.parts.sources import Contents, contents_of
from crds.outcome import Stalled, Waiting
from crds.skywalking.server.spec import OapServerSpec
from kube.objects import Obj
from kube.text import listed


def overrides_for(
    server: OapServerSpec, configs: Sequence[Config] | None, running: Obj | None, read: Callable[[str], Contents | None]
) -> Overrides:
    """Raises Blocked rather than start pods without settings that they are meant to have, such as their storage's.

    `configs` are those of the namespace, or None if the kind is off. `read` gives the contents of a ConfigMap there.
    """
    in_use = revisions_in(running)
    if configs is None and in_use:
        cure = f"turn it on again, or to go on without them, remove the Deployment's annotation {CONFIGS_ANNOTATION}"
        message = f"the pods have OAPServerConfig {listed(in_use, 4)}, but kinds.skywalking is off; {cure}"
        raise Blocked(Stalled("ConfigsSwitchedOff", message))
    chosen = [each for each in configs or () if each.version == server.version]
    if invalid := next((each for each in chosen if each.spec is None), None):
        message = f"OAPServerConfig {invalid.key.name} is invalid; its status names the field to correct"
        raise Blocked(Stalled("ConfigInvalid", message))
    overrides = Overrides(chosen)
    kept = {
        *(each.name for each in server.config),
        *(item for each in overrides.specs.values() for item in items_of(each)),
    }
    for leaving in (each for each in configs or () if each.key.name in in_use and each not in chosen):
        if leaving.spec is None or not kept.issuperset(items_of(leaving.spec)):
            message = (
                f"the pods have OAPServerConfig {leaving.key.name}, which is for version {leaving.version}; "
                f"give it the version {server.version}, create one for that version that sets the same, or delete it"
            )
            raise Blocked(Stalled("ConfigVersionMismatch", message))
    for name, spec in overrides.specs.items():
        # One rollout then brings the new variables and the new files together.
        if read(name) != contents_of({"data": files_of(spec)}):
            message = f"waiting for the ConfigMap of OAPServerConfig {name}; if that lasts, see that resource's status"
            raise Blocked(Waiting("ConfigPending", message))
    return overrides
