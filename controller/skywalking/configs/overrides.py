"""What OAPServerConfigs add to the pods of a server."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import orjson
from pydantic import ValidationError

from controller.skywalking.parts.names import CONFIGS_ANNOTATION
from controller.skywalking.parts.objects import config_map_volume
from crds.skywalking.config import CONFIG, DEFAULT_VERSION, ConfigSpec
from crds.skywalking.server.spec import OapServerSpec
from crds.skywalking.variables import Variable
from kube.objects import Key, Obj, Reason, dig, is_deleting, record_in


@dataclass(frozen=True)
class Config:
    key: Key
    revision: str
    version: str
    spec: ConfigSpec | None
    """None if it is invalid."""

    @classmethod
    def of(cls, obj: Obj) -> "Config | None":
        if is_deleting(obj):
            return None
        key, version = Key.of(obj), str(dig(obj, "spec", "version") or DEFAULT_VERSION)
        try:
            spec = CONFIG.parse(obj)
        except ValidationError:
            return cls(key, revision_of(obj), version, None)
        return cls(key, revision_of(obj), version, None if any(CONFIG.problems(key.name, spec)) else spec)


def revision_of(config: Obj) -> str:
    return f"{config['metadata']['uid'][:8]}-{config['metadata']['generation']}"


def revisions_in(deployment: Obj | None) -> Obj:
    """By name, the revision of each OAPServerConfig that its template was made from."""
    return record_in(deployment or {}, CONFIGS_ANNOTATION) or {}


def files_of(spec: ConfigSpec) -> dict[str, str]:
    return {file.name: file.data for file in spec.file}


def items_of(spec: ConfigSpec) -> list[str]:
    """The variables and the files that it sets."""
    return list(dict.fromkeys([*(each.name for each in spec.env), *(each.location for each in spec.file)]))


class Overrides:
    """Of several that set one variable or file, the last wins.

    Names and order are as SWCK leaves them in a Deployment, so that taking one over moves nothing.
    """

    def __init__(self, configs: Sequence[Config] = ()) -> None:
        self._revisions = {each.key.name: each.revision for each in configs}
        self.specs = {each.key.name: each.spec for each in configs if each.spec}

    def onto(self, spec: OapServerSpec) -> OapServerSpec:
        added = [variable for config in self.specs.values() for variable in _in_order(config.env)]
        return spec.model_copy(update={"config": [*spec.config, *added]}) if added else spec

    @property
    def volumes(self) -> list[Obj]:
        return [config_map_volume(name, name) for name in self.specs]

    @property
    def mounts(self) -> list[Obj]:
        by_location = {
            file.location: {"name": name, "mountPath": file.location, "subPath": file.name}
            for name, config in self.specs.items()
            for file in sorted(config.file, key=lambda file: file.name)
        }
        return list(by_location.values())

    @property
    def notes(self) -> dict[str, str]:
        """For the Deployment's annotations."""
        return {CONFIGS_ANNOTATION: orjson.dumps(self._revisions).decode()} if self._revisions else {}

    def warnings(self) -> Iterator[Reason]:
        setters: dict[str, str] = {}
        for name, config in self.specs.items():
            for item in items_of(config):
                if earlier := setters.get(item):
                    message = f"OAPServerConfigs {earlier} and {name} both set {item}, and {name} wins; remove one"
                    yield Reason("ConfigOverridden", message)
                setters[item] = name


def _in_order(variables: list[Variable]) -> list[Variable]:
    """By name, unless one may refer to another, which then has to come before it."""
    refers = any("$(" in each.value for each in variables)
    return variables if refers else sorted(variables, key=lambda each: each.name)
