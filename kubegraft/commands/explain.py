from dataclasses import asdict

import click

from crds.feature import FEATURE, FEATURE_SET
from kube.objects import Key, Obj, dig
from kubegraft import flags, terminal
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.explain import features, objects
from kubegraft.diagnose.explain.workloads import Explanation
from kubegraft.diagnose.states import State
from kubegraft.settings import ClusterSettings, options
from webhook.injection.workloads import is_workload


@click.command("explain")
@click.argument("subject", metavar="KIND/NAME", nargs=-1)
@flags.namespace("The object's namespace. Default: the context's.")
@flags.output("Print the explanation as data.")
@options(ClusterSettings)
def command(subject: tuple[str, ...], namespace: str, output: str | None, kubeconfig: str, context: str) -> None:
    """Say why a workload is or is not injected, or why a Feature is not ready.

    \b
    kubegraft explain deployment/checkout -n shop
    kubegraft explain feature/tracing
    """
    resource, name = objects.parse(subject)
    connection = Connection.connect(kubeconfig, context)
    obj = objects.fetch(connection.client, resource, Key(namespace or connection.client.namespace, name))
    if is_workload(obj):
        _workload(connection, obj, output)
    elif resource in (FEATURE.resource, FEATURE_SET.resource):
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
    root = features.tree(obj, list(connection.client.items(FEATURE.resource)))
    if output:
        terminal.write_data(asdict(root), output)
    else:
        click.echo("\n".join(root.lines()))


def _resource(obj: Obj, output: str | None) -> None:
    state, workloads = State.of(obj), dig(obj, "status", "workloads") or []
    if output:
        terminal.write_data(state._asdict() | ({"workloads": workloads} if workloads else {}), output)
        return
    click.echo(terminal.one_line(f"{state.kind} {Key.of(obj)} is {state.state}. {state.reason}: {state.message}"))
    for each in workloads:
        click.echo("  " + terminal.one_line("{kind}/{name}: {reason}: {message}".format_map(each)))
