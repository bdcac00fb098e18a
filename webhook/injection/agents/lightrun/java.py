"""LightrunJavaAgent. Only this kind has been injected by upstream and by 0.1.0, so only it knows their forms."""

from functools import cached_property

from crds.lightrun import AGENT
from webhook.injection.agents.base import Annotations
from webhook.injection.agents.lightrun import released, upstream
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.names import Names
from webhook.injection.apply import Injection
from webhook.injection.runtimes.jvm import Jvm
from webhook.injection.target import Target


class LightrunJavaAgent(LightrunAgent):
    definition, runtime_name = AGENT, "Java"
    title, suffix = "Lightrun agent", ""
    runtime = Jvm()
    library = "/agent/lightrun_agent.so"
    names = Names.of(definition.resource.kind, suffix)
    annotation_keys = (*names.workload_annotations, upstream.ADOPTED_ANNOTATION)

    @classmethod
    def find(cls, target: Target, previous: Injection | None) -> Injection | None:
        found = super().find(target, previous)
        return found and upstream.with_its_options(cls, found, target, previous)

    def can_adopt(self, running: Injection, planned: Injection, stored: Target) -> bool:
        if not upstream.may_have_written(stored) or not self.has_published_settings:
            return False
        return upstream.does_the_same(self, running, released.plan_for(self, running, planned, stored), self._hashes)

    def is_earlier_form(self, running: Injection, planned: Injection, stored: Target) -> bool:
        if running.is_stamped or not self.has_published_settings:
            return False
        return released.does_the_same(self, running, released.plan_for(self, running, planned, stored), stored)

    def annotations(self, injection: Injection, kept_from: Target | None, *, adopted: bool) -> Annotations:
        ours = super().annotations(injection, kept_from, adopted=adopted)
        return upstream.annotations(self.names, ours, kept_from, adopted=adopted)

    @classmethod
    def kept_annotations(cls, stored: Target) -> Annotations:
        ours = super().kept_annotations(stored)
        return upstream.annotations(cls.names, ours, None, adopted=upstream.may_have_written(stored))

    @cached_property
    def _hashes(self) -> set[str]:
        return upstream.config_hashes(self.valid_spec, self.status.adopted_config_hash)
