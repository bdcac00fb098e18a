from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from functools import wraps
from typing import Any

import click

from crds.cluster_agent import AGENT_DEFINITIONS, definition_for
from crds.lightrun import AGENT
from crds.rollout import RETRY_ANNOTATION
from kube.client import Client
from kube.objects import Key, Obj, dig, utcnow
from kube.resources import Resource
from kubegraft import flags, terminal
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.explain import objects
from kubegraft.diagnose.following import follow
from kubegraft.diagnose.lookup import agent_named
from kubegraft.diagnose.progress import Progress
from kubegraft.settings import ClusterSettings, Duration, options


@click.group("rollout")
def command() -> None:
    """Follow, pause, resume or retry an agent's rollout.

    \b
    kubegraft rollout status lrja/all-java -n shop
    kubegraft rollout retry all-java -n shop
    kubegraft rollout resume lrna/web -n shop
    kubegraft rollout pause cluster/fleet
    """


class _KubectlSwitches(click.Command):
    """kubectl turns a switch off by giving it a value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spellings = {"--watch=true": "--watch", "--watch=false": "--no-watch", "-w=false": "--no-watch"}
        return super().parse_args(ctx, [spellings.get(each, each) for each in args])


def _on_an_agent(act: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the client and the agent that its arguments name."""

    @click.argument("subject", metavar="[KIND/]NAME", nargs=-1, required=True)
    @flags.namespace("The agent's namespace. Default: the context's.")
    @options(ClusterSettings)
    @wraps(act)
    def run(subject: tuple[str, ...], namespace: str, kubeconfig: str, context: str, **values: Any) -> None:
        has_kind = len(subject) > 1 or "/" in subject[0]
        resource, name = objects.parse(subject if has_kind else (AGENT.resource.plural, *subject))
        if resource not in (each.resource for each in AGENT_DEFINITIONS):
            raise click.UsageError(
                "name an agent, such as lrja/checkout, lrna/web, lrpa/api or cluster/fleet; "
                f"for a {resource.kind}, use kubectl"
            )
        client = Connection.connect(kubeconfig, context).client
        key = Key(namespace or client.namespace, name)
        act(client, objects.fetch(client, resource, key) if has_kind else agent_named(client, key), **values)

    return run


@command.command(cls=_KubectlSwitches)
@_on_an_agent
@click.option("-w", "--watch/--no-watch", default=True, help="Keep printing until it is done, which is the default.")
@click.option("--timeout", type=Duration(), help="Give up after this long, such as 10m. Default: never.")
def status(client: Client, agent: Obj, watch: bool, timeout: timedelta | None) -> None:
    """Show the progress until every pod has the current revision. Fails if the rollout halts."""
    shown = _show(Progress.of(agent), None)
    if shown.is_done or not watch:
        return
    with closing(follow(client, _resource(agent), Key.of(agent), timeout)) as changes:
        for progress in map(Progress.of, changes):
            if (shown := _show(progress, shown)).is_done:
                return
    raise click.ClickException("timed out waiting for the rollout")


@command.command()
@_on_an_agent
def pause(client: Client, agent: Obj) -> None:
    """Start no further step. Steps under way go on, and failing workloads are still withdrawn."""
    client.patch(_resource(agent), Key.of(agent), {"spec": {"rollout": {"paused": True}}})
    _say(agent, "was already paused" if dig(agent, "spec", "rollout", "paused") else "paused")


@command.command()
@_on_an_agent
def resume(client: Client, agent: Obj) -> None:
    """Go on with a paused rollout."""
    if dig(agent, "spec", "rollout", "paused"):
        # Removed, not set to false, so that no claim on the field is left to conflict with a later apply.
        client.patch(_resource(agent), Key.of(agent), {"spec": {"rollout": {"paused": None}}})
    _say(agent, "resumed" if dig(agent, "spec", "rollout", "paused") else "was not paused")


@command.command()
@_on_an_agent
def retry(client: Client, agent: Obj) -> None:
    """Try a halted revision again, once its cause is cured."""
    client.patch(
        _resource(agent), Key.of(agent), {"metadata": {"annotations": {RETRY_ANNOTATION: utcnow().isoformat()}}}
    )
    has_failed = any(dig(agent, "status", "rollout", field) for field in ("failures", "heldBack"))
    _say(agent, "will be tried again" if has_failed else "had not halted")


def _resource(agent: Obj) -> Resource:
    return definition_for(agent).resource


def _show(progress: Progress, shown: Progress | None) -> Progress:
    if progress.has_failed:
        raise click.ClickException(terminal.one_line(progress.line))
    if progress != shown:
        click.echo(terminal.one_line(progress.line))
    return progress


def _say(agent: Obj, what: str) -> None:
    click.echo(f"{_resource(agent).kind.lower()}/{Key.of(agent).name} {what}")
