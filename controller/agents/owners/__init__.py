"""Agents with a podSelector. The webhook injects pods as they are created; this looks after them, owner by owner.

`observer` keeps the `state` of each owner. A pass, in `rollout`, looks for `harm`, asks in `dry_runs` whether
pods are admitted, and has `restarts` replace old pods if the user wants that. `summary` gives the status.
"""
