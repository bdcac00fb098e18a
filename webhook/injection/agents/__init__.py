"""Every kind of agent. A target has at most one agent of each kind, and they are applied in this order."""

from webhook.injection.agents.base import AgentKind
from webhook.injection.agents.lightrun.java import LightrunJavaAgent

AGENT_KINDS: tuple[AgentKind, ...] = (LightrunJavaAgent,)
