from contextlib import suppress

import click

from crds.cluster_agent import CLUSTER_AGENT
from kubegraft import flags, terminal
from kubegraft.diagnose import status
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.fleet.traces import cluster_agent_traces
from kubegraft.settings import ClusterSettings, options


@click.command("status")
@flags.namespace("The namespace to list. Cluster-scoped kinds are always listed. Default: the context's.")
@click.option("-A", "--all-namespaces", is_flag=True, help="List every namespace.")
@click.option("-w", "--watch", is_flag=True, help="Keep the list current until interrupted.")
@flags.output("Print the list as data.")
@options(ClusterSettings)
def command(
    namespace: str, all_namespaces: bool, watch: bool, output: str | None, kubeconfig: str, context: str
) -> None:
    """List every resource of every kind, with its state and the reason for it."""
    client = Connection.connect(kubeconfig, context).client
    namespace = "" if all_namespaces else namespace or client.namespace
    if watch:
        with suppress(KeyboardInterrupt):
            status.watch(client, namespace, output)
        return
    states, _, refused = status.list_states(client, namespace)
    if CLUSTER_AGENT.resource in refused:
        for sentence in cluster_agent_traces(client, namespace).values():
            click.echo(terminal.one_line(sentence), err=True)
    if output:
        terminal.write_data({"items": [state.as_data() for state in states]}, output)
    elif states:
        click.echo("\n".join(status.StatusTable(with_namespace=all_namespaces).lines(states)))
    else:
        what = "No resources that you may read were found" if refused else "No resources found"
        click.echo(what + (f" in namespace {namespace}; -A lists all." if namespace else "."), err=True)
