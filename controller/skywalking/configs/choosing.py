"""Which OAPServerConfigs a server takes, and when it has to wait for one."""

from collections.abc import Callable, Sequence

from controller.skywalking.configs.overrides import Config, Overrides, files_of, revisions_in
from controller.skywalking.parts.children import Blocked
from controller.skywalking.parts.sources import Contents, contents_of
from crds.outcome import Stalled, Waiting
from kube.objects import Obj


def overrides_for(
    version: str, configs: Sequence[Config], running: Obj | None, read: Callable[[str], Contents | None]
) -> Overrides:
    """Raises Blocked rather than start pods without settings that they are meant to have, such as their storage's.

    `configs` are those of the namespace, and `read` gives the contents of a ConfigMap there.
    """
    chosen = [each for each in configs if each.version == version]
    if invalid := next((each for each in chosen if each.spec is None), None):
        message = f"OAPServerConfig {invalid.key.name} is invalid; its status names the field to correct"
        raise Blocked(Stalled("ConfigInvalid", message))
    in_use = [each for each in configs if each.key.name in revisions_in(running)]
    if in_use and not chosen:
        message = (
            f"the pods have OAPServerConfig {in_use[0].key.name}, which is for version {in_use[0].version}; "
            f"give it the version {version}, create one for that version, or delete it"
        )
        raise Blocked(Stalled("ConfigVersionMismatch", message))
    overrides = Overrides(chosen)
    for name, spec in overrides.specs.items():
        # One rollout then brings the new variables and the new files together.
        if read(name) != contents_of({"data": files_of(spec)}):
            message = f"waiting for the ConfigMap of OAPServerConfig {name}; if that lasts, see that resource's status"
            raise Blocked(Waiting("ConfigPending", message))
    return overrides
