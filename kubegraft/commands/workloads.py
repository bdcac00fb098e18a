import click

from kubegraft import flags, terminal
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.fleet import table
from kubegraft.diagnose.fleet.listing import list_workloads
from kubegraft.settings import ClusterSettings, options


@click.command("workloads")
@flags.namespace("The namespace to list. Default: the context's.")
@click.option("-A", "--all-namespaces", is_flag=True, help="List every namespace.")
@click.option("--failing", is_flag=True, help="List only what is Failing or Unreachable, with the whole message.")
@flags.output("Print the list as data.")
@options(ClusterSettings)
def command(
    namespace: str, all_namespaces: bool, failing: bool, output: str | None, kubeconfig: str, context: str
) -> None:
    """List every workload that an agent wants, has or cannot reach.

    \b
    kubegraft workloads -n shop
    kubegraft workloads -A --failing
    """
    client = Connection.connect(kubeconfig, context).client
    namespace = "" if all_namespaces else namespace or client.namespace
    listing = list_workloads(client, namespace)
    rows = [row for row in listing.rows if row.state.is_failing or not failing]
    for gap in listing.gaps():
        terminal.warn(gap)
    if output:
        unread = [str(resource) for resource in listing.refusals]
        terminal.write_data({"items": [row.as_data() for row in rows], "unread": unread}, output)
    elif rows:
        click.echo("\n".join(table.lines(rows, with_namespace=all_namespaces, with_message=failing)))
    else:
        what = "failing workloads" if failing else "workloads of any agent"
        where = f" in namespace {namespace}" if namespace else ""
        caveat = ", going by all that you may read" if listing.refusals else "; -A lists all" if namespace else ""
        click.echo(f"No {what} found{where}{caveat}.", err=True)
