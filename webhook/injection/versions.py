"""The two versions of an object in a request, each split into the user's part and what was injected."""

from collections.abc import Sequence
from dataclasses import dataclass

from kube.objects import Obj, digest
from webhook.injection.agents.base import AgentKind
from webhook.injection.apply import Injection
from webhook.injection.compare import injection_digest
from webhook.injection.remove import remove
from webhook.injection.target import Target


@dataclass(frozen=True, slots=True)
class Version:
    target: Target
    injections: dict[AgentKind, Injection]
    original: Obj
    """The pod template as the user wrote it."""

    @classmethod
    def of(cls, obj: Obj, kinds: Sequence[AgentKind], previous: "Version | None" = None) -> "Version":
        target, injections = Target.of(obj), {}
        for kind in kinds:
            if found := kind.find(target, previous.injections.get(kind) if previous else None):
                injections[kind] = found
        return cls(target, injections, remove(target, list(injections.values())))

    def agent(self, kind: AgentKind) -> str:
        return self.injections[kind].agent if kind in self.injections else ""

    def template_without(self, injections: Sequence[Injection]) -> Obj:
        staying = [each for each in self.injections.values() if not any(each is gone for gone in injections)]
        return remove(self.target, injections, staying) if staying else self.original

    def digest_without(self, kind: AgentKind) -> str:
        """Of all in the template that is not that kind's. While it stays the same, only that kind changes anything."""
        others = [injection_digest(found) for each, found in self.injections.items() if each is not kind]
        return digest([self.original, *others] if others else self.original)


@dataclass(frozen=True, slots=True)
class Versions:
    submitted: Version
    stored: Version
    """For a new object, the submitted one."""
    is_changed: bool
    """Whether the user's part of the template differs between the two."""

    @classmethod
    def of(cls, submitted_obj: Obj, stored_obj: Obj | None, kinds: Sequence[AgentKind]) -> "Versions":
        stored = Version.of(stored_obj or submitted_obj, kinds)
        submitted = Version.of(submitted_obj, kinds, stored) if stored_obj else stored
        return cls(submitted, stored, is_changed=stored.original != submitted.original)

    @property
    def running(self) -> dict[AgentKind, Injection]:
        """The stored injections, unless the user has changed the template. Keeping these restarts nothing."""
        return {} if self.is_changed else self.stored.injections
