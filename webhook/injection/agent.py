"""Callers of `decision.decide` make its agents with `Agent.of(resource)`. Release 0.1.0 offered it here."""

from webhook.injection.agents.lightrun.java import LightrunJavaAgent as Agent

__all__ = ["Agent"]
