from contextlib import closing
from datetime import timedelta

import click

from crds.armada import CHART
from crds.armada.status import ChartStatus
from crds.installer import INSTALLER, InstallerStatus
from crds.requests import REQUESTED_AT, request_of
from crds.status import State
from kube.objects import Key, Obj, dig, is_deleting, utcnow
from kubegraft import flags, terminal
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.explain import objects
from kubegraft.diagnose.following import follow
from kubegraft.settings import ClusterSettings, Duration, options

_KINDS = {each.resource: each for each in (CHART, INSTALLER)}


@click.command("reconcile")
@click.argument("subject", metavar="KIND/NAME", nargs=-1, required=True)
@flags.namespace("The resource's namespace. Default: the context's.")
@click.option("--timeout", type=Duration(), default="15m", help="Stop waiting after this long. Default: 15m.")
@options(ClusterSettings)
def command(subject: tuple[str, ...], namespace: str, timeout: timedelta, kubeconfig: str, context: str) -> None:
    """Have an ArmadaChart or an Installer fetched and tried again now, and wait for the result.

    \b
    kubegraft reconcile armadachart/storefront -n shop
    kubegraft reconcile installer/platform -n shop
    """
    resource, name = objects.parse(subject)
    if resource not in _KINDS:
        raise click.UsageError(f"name an armadachart or an installer; a {resource.kind} has nothing to fetch")
    client = Connection.connect(kubeconfig, context).client
    key = Key(namespace or client.namespace, name)
    before = objects.fetch(client, resource, key)
    if dig(before, "data", "suspend"):
        raise click.ClickException(f"{resource.kind} {name} is suspended; remove data.suspend instead")
    # The UID keeps the request off a namesake.
    metadata = {"uid": before["metadata"]["uid"], "annotations": {REQUESTED_AT: utcnow().isoformat()}}
    requested = client.patch(resource, key, {"metadata": metadata})

    shown = None
    with closing(follow(client, resource, key, timeout)) as changes:
        for obj in changes:
            if obj is None or obj["metadata"]["uid"] != metadata["uid"]:
                if not is_deleting(before):
                    raise click.ClickException(f"{resource.kind} {name} has been deleted")
                click.echo("Deleted")
                return
            status = _KINDS[resource].read_status(obj)
            if not (shown or _is_taken(status, obj, before, requested)):
                continue
            state = status.state(obj["metadata"].get("generation"))
            if state != shown and _show(shown := state):
                return
    cause = "it goes on without this command" if shown else "the controller has not taken it up; run doctor"
    raise click.ClickException(f"timed out waiting for the request; {cause}")


def _is_taken(status: ChartStatus | InstallerStatus, obj: Obj, before: Obj, requested: Obj) -> bool:
    """A request that someone has made since ours does as well."""
    if status.has_taken(request_of(requested)):
        return True
    if request_of(obj) in ("", request_of(before)):
        raise click.ClickException(
            f"something has undone the annotation {REQUESTED_AT}; if it is in Git, change it there"
        )
    return status.has_taken(request_of(obj))


def _show(state: State) -> bool:
    """Returns whether it has succeeded."""
    line = terminal.one_line(f"{state.reason or state.name}: {state.message}")
    # A release stays Ready without its source, but then nothing has been fetched.
    if state.healthy is False or state.reason == "SourceUnavailable":
        raise click.ClickException(line)
    click.echo(line)
    return bool(state.healthy)
