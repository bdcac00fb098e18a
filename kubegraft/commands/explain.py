import click

from kube.errors import Forbidden, KubeError
from kube.objects import Key, Obj
from kubegraft import flags, terminal
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.explain import objects, report
from kubegraft.diagnose.explain.pods import OwnPods
from kubegraft.settings import ClusterSettings, options
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS


@click.command("explain")
@click.argument("subject", metavar="KIND/NAME", nargs=-1)
@flags.namespace("The object's namespace. Default: the context's.")
@click.option(
    "--runtime",
    type=click.Choice([kind.runtime_name for kind in LIGHTRUN_KINDS], case_sensitive=False),
    help="Explain a workload for this runtime's agents alone. Default: each whose agents want it or have it.",
)
@flags.output("Print the explanation as data.")
@options(ClusterSettings)
def command(
    subject: tuple[str, ...], namespace: str, runtime: str | None, output: str | None, kubeconfig: str, context: str
) -> None:
    """Say why a workload is or is not injected, or why a Feature is not ready.

    \b
    kubegraft explain deployment/checkout -n shop
    kubegraft explain job/import -n shop
    kubegraft explain feature/tracing
    """
    try:
        resource, name = objects.parse(subject)
    except objects.UnknownKind as unknown:
        connection, obj = _owner_of_pods(unknown, namespace, kubeconfig, context)
    else:
        connection = Connection.connect(kubeconfig, context)
        obj = objects.fetch(connection.client, resource, Key(namespace or connection.client.namespace, name))
    report.show(connection, obj, output, runtime)


def _owner_of_pods(
    unknown: objects.UnknownKind, namespace: str, kubeconfig: str, context: str
) -> tuple[Connection, Obj]:
    try:
        connection = Connection.connect(kubeconfig, context)
        resource = objects.served_as(connection.client, unknown.kind)
    except KubeError as error:
        raise click.UsageError(f"{unknown.message}\nThe cluster could not be asked for other kinds: {error}") from None
    if resource is None:
        raise unknown
    key = Key(namespace or connection.client.namespace, unknown.name)
    try:
        return connection, objects.fetch(connection.client, resource, key)
    except Forbidden as error:
        # Few projects add their kinds to the role `view`, and pods say nearly all.
        outline = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": key._asdict()}
        if not OwnPods(connection.client, outline).all():
            raise
        terminal.warn(f"this goes by its pods alone: {error}")
        return connection, outline
