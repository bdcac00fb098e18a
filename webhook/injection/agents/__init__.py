"""Every kind of agent. A target has at most one agent of each kind, and they are applied in this order."""

from webhook.injection.agents.base import AgentKind
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS

AGENT_KINDS: tuple[AgentKind, ...] = LIGHTRUN_KINDS
