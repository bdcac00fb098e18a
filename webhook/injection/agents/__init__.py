"""The kinds of agent that go into templates. A target has at most one of each, and they are applied in this order.

SkyWalking's is not among them: it goes only into pods, through a route of its own.
"""

from webhook.injection.agents.base import AgentKind
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS

AGENT_KINDS: tuple[AgentKind, ...] = LIGHTRUN_KINDS
