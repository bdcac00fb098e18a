"""LightrunNodeAgent and LightrunPythonAgent. What their processes load is a loader of ours, from images/."""

from dataclasses import replace

from crds.lightrun import CredentialsMode
from crds.loader_agents import NODE_AGENT, PYTHON_AGENT, LoaderSpec
from kube.objects import Obj
from webhook.injection.agents.lightrun import find
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.names import Names
from webhook.injection.apply import Injection
from webhook.injection.runtimes.base import Inherited
from webhook.injection.runtimes.node import Node
from webhook.injection.runtimes.python import Python
from webhook.injection.target import Target


class LoaderAgent(LightrunAgent):
    @property
    def inherited(self) -> Inherited:
        spec = self.spec
        return (
            Inherited(spec.image_env_var_value, spec.ignore_env_from) if isinstance(spec, LoaderSpec) else Inherited()
        )

    def installer(self, mode: CredentialsMode, pod: Obj) -> Obj:
        """It is told what to deliver, so that another runtime's image fails here, and not in the application."""
        spec, container = self.valid_spec, super().installer(mode, pod)
        assert isinstance(spec, LoaderSpec)
        optional = {"LIGHTRUN_CA": spec.ca_certificates, "LIGHTRUN_PROXY": spec.proxy_url}
        env = [*container["env"], *({"name": name, "value": value} for name, value in optional.items() if value)]
        return container | {"command": ["/bin/sh", "/install.sh", self.library], "env": env}

    @classmethod
    def find(cls, target: Target, previous: Injection | None) -> Injection | None:
        """No image has our loader of its own. So an option that nothing delivers is ours, whatever else has gone."""
        found = super().find(target, previous)
        dangling = find.dangling_options(cls.names, cls.runtime, cls.library, target, previous)
        if not dangling:
            return found
        if found is None:
            return Injection.of_options(cls.runtime, dangling)
        options = dict(found.options)
        for name, more in dangling.items():
            known = options.get(name, [])
            places = [(each.entry, each.span) for each in known]
            options[name] = [*known, *(each for each in more if (each.entry, each.span) not in places)]
        return replace(found, options=options)


class LightrunNodeAgent(LoaderAgent):
    definition, runtime_name = NODE_AGENT, "Node"
    title, suffix = "Lightrun Node.js agent", "-node"
    runtime = Node()
    library = "/agent/lightrun-loader.cjs"
    names = Names.of(definition.resource.kind, suffix)


class LightrunPythonAgent(LoaderAgent):
    definition, runtime_name = PYTHON_AGENT, "Python"
    title, suffix = "Lightrun Python agent", "-python"
    runtime = Python()
    library = "/agent/lightrun-loader"
    names = Names.of(definition.resource.kind, suffix)
