import click

from kube.objects import Key
from kubegraft import flags
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.explain import objects, report
from kubegraft.settings import ClusterSettings, options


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
    report.show(connection, obj, output)
