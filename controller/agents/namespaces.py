"""Which namespaces have opted in, and which of them an agent works in."""

from collections.abc import Collection
from typing import NamedTuple

from kube.informer import Informer
from kube.objects import Key, Obj, is_deleting, labels_of
from webhook.injection.agents.base import Agent
from webhook.injection.labels import DISABLED, ENABLED, INJECTION_LABEL


class Namespace(NamedTuple):
    name: str
    labels: dict[str, str]
    is_terminating: bool

    @classmethod
    def of(cls, obj: Obj) -> "Namespace":
        return cls(Key.of(obj).name, labels_of(obj), is_deleting(obj))


class Namespaces:
    def __init__(self, cache: Informer[Namespace], excluded: Collection[str]) -> None:
        self.cache, self._excluded = cache, excluded

    def is_enabled(self, name: str) -> bool:
        return self._label(name) == ENABLED and name not in self._excluded

    def is_disabled(self, name: str) -> bool:
        """On purpose, as against never enabled."""
        return self._label(name) == DISABLED

    def labels(self, name: str) -> dict[str, str]:
        namespace = self.cache.get(Key("", name))
        return namespace.labels if namespace else {}

    def reaches(self, agent: Agent, name: str) -> bool:
        """A cluster agent reaches one that it selects and that is not enabled too, so that it can say so."""
        if not agent.is_cluster:
            return agent.key.namespace == name
        return self._is_selected(agent, name) and not self.is_disabled(name)

    def reached_by(self, agent: Agent) -> list[str]:
        if not agent.is_cluster:
            return [agent.key.namespace]
        return [name for name in self.selected_by(agent) if not self.is_disabled(name)]

    def open_to(self, agent: Agent) -> list[str]:
        """Those that it reaches, that have opted in, and in which things can still be created."""
        return [name for name in self.reached_by(agent) if self.is_enabled(name) and not self._is_terminating(name)]

    def selected_by(self, agent: Agent) -> list[str]:
        """None for a cluster agent whose selectors are invalid."""
        names = sorted(key.name for key in self.cache.keys()) if agent.selector else []  # noqa: SIM118
        return [name for name in names if self._is_selected(agent, name)]

    def _is_selected(self, agent: Agent, name: str) -> bool:
        namespace = self.cache.get(Key("", name))
        return namespace is not None and name not in self._excluded and agent.reaches(namespace.labels)

    def _is_terminating(self, name: str) -> bool:
        namespace = self.cache.get(Key("", name))
        return namespace is None or namespace.is_terminating

    def _label(self, name: str) -> str:
        return self.labels(name).get(INJECTION_LABEL, "")
