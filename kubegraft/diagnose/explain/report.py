"""Printing the explanation of one object."""

from dataclasses import asdict

import click

from crds.feature import FEATURE, FEATURE_SET
from kube.objects import Key, Obj, dig
from kubegraft import terminal
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.explain import features, releases
from kubegraft.diagnose.explain.workloads import Explanation
from kubegraft.diagnose.states import ResourceState
from webhook.injection.target import is_workload


def show(connection: Connection, obj: Obj, output: str | None) -> None:
    if is_workload(obj):
        _workload(connection, obj, output)
    elif obj["kind"] in (FEATURE.resource.kind, FEATURE_SET.resource.kind):
        _feature(connection, obj, output)
    else:
        _resource(obj, output)


def _workload(connection: Connection, obj: Obj, output: str | None) -> None:
    explanation, key = Explanation(connection, obj), Key.of(obj)
    checks, agent = explanation.checks(), explanation.agent
    if output:
        summary = {"kind": obj["kind"], **key._asdict(), "injected": bool(agent), "agent": agent}
        terminal.write_data(summary | {"checks": [check.as_data() for check in checks]}, output)
        return
    click.echo(f"{obj['kind']} {key} is {f'injected with agent {agent}' if agent else 'not injected'}.\n")
    for check in checks:
        check.show()


def _feature(connection: Connection, obj: Obj, output: str | None) -> None:
    listed = list(connection.client.items(FEATURE.resource))
    root = features.tree(obj, listed)
    tops = [root] if obj["kind"] == FEATURE.resource.kind else root.requires
    releases.add_details(connection.client, (node for top in tops for node in top.walk()), listed)
    if output:
        terminal.write_data(asdict(root), output)
    else:
        click.echo("\n".join(terminal.render(root.as_tree())))


def _resource(obj: Obj, output: str | None) -> None:
    state, workloads = ResourceState.of(obj), dig(obj, "status", "workloads") or []
    if output:
        terminal.write_data(state.as_data() | ({"workloads": workloads} if workloads else {}), output)
        return
    click.echo(terminal.one_line(f"{state.kind} {Key.of(obj)} is {state.state}. {state.reason}: {state.message}"))
    for each in workloads:
        click.echo("  " + terminal.one_line("{kind}/{name}: {reason}: {message}".format_map(each)))
