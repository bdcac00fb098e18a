"""Printing the explanation of one object."""

from dataclasses import asdict

import click

from crds.feature import FEATURE, FEATURE_SET
from crds.lightrun import AGENT
from kube.errors import Forbidden
from kube.objects import Key, Obj, dig
from kubegraft import terminal
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.explain import features, releases
from kubegraft.diagnose.explain.fixes import Fixes
from kubegraft.diagnose.explain.owners import PodExplanation
from kubegraft.diagnose.explain.pods import OwnPods
from kubegraft.diagnose.explain.workloads import TemplateExplanation
from kubegraft.diagnose.fleet.listing import goes_by_pods
from kubegraft.diagnose.fleet.pods import PodState
from kubegraft.diagnose.fleet.setup import Setup
from kubegraft.diagnose.registration import home_of
from kubegraft.diagnose.states import RESOURCES, ResourceState
from webhook.injection.target import is_workload


def show(connection: Connection, obj: Obj, output: str | None) -> None:
    if not any((obj["apiVersion"], obj["kind"]) == (each.api_version, each.kind) for each in RESOURCES):
        _workload(connection, obj, output)
    elif obj["kind"] in (FEATURE.resource.kind, FEATURE_SET.resource.kind):
        _feature(connection, obj, output)
    else:
        _resource(obj, output)


def _workload(connection: Connection, obj: Obj, output: str | None) -> None:
    explanation, key = _explanation(connection, obj), Key.of(obj)
    checks, agent = explanation.checks(), explanation.agent
    if output:
        summary = {"kind": obj["kind"], **key._asdict(), "injected": bool(agent), "agent": agent}
        terminal.write_data(summary | {"checks": [check.as_data() for check in checks]}, output)
        return
    click.echo(f"{obj['kind']} {key} is {f'injected with agent {agent}' if agent else 'not injected'}.\n")
    for check in checks:
        check.show()


def _explanation(connection: Connection, obj: Obj) -> TemplateExplanation | PodExplanation:
    """A workload is explained by its template, unless it is its pods that have an agent or would get one."""
    setup = Setup.read(connection.client, Key.of(obj).namespace)
    setup.require(AGENT.resource)
    fixes, pods = Fixes(connection, obj, home_of(setup.registrations)), OwnPods(connection.client, obj)
    if not is_workload(obj):
        return PodExplanation(setup, fixes, pods)
    try:
        states = [PodState.of(pod, setup) for pod in pods.live()]
    except Forbidden:
        states = []
    return (PodExplanation if goes_by_pods(obj, states, setup) else TemplateExplanation)(setup, fixes, pods)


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
    blocked = dig(obj, "status", "blockedNamespaces") or []
    if output:
        details = {"workloads": workloads, "blockedNamespaces": blocked}
        terminal.write_data(state.as_data() | {name: each for name, each in details.items() if each}, output)
        return
    click.echo(terminal.one_line(f"{state.kind} {Key.of(obj)} is {state.state}. {state.reason}: {state.message}"))
    for each in blocked:
        cause = each.get("message") or "its Secret cannot be copied there"  # only the first few say why
        click.echo("  " + terminal.one_line(f"Namespace/{each['name']}: {cause}"))
    for each in workloads:
        place = f"{each['namespace']}/" if each.get("namespace") else ""
        click.echo("  " + terminal.one_line(place + "{kind}/{name}: {reason}: {message}".format_map(each)))
