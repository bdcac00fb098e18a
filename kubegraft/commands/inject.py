import click

from kubegraft import flags, terminal
from kubegraft.offline import injection, inputs, streams


@click.command("inject")
@flags.files
@click.option(
    "--agents",
    multiple=True,
    type=click.Path(allow_dash=True, readable=False),
    help="A file or folder of agents, or Namespaces, that take effect but are not printed. May be repeated.",
)
@flags.namespace("The namespace of objects that name none. It is not written into them. Default: default.")
@flags.output("The form of the output. Default: yaml.")
@click.option("--diff", is_flag=True, help="Print only what changes.")
@click.option(
    "--strict",
    is_flag=True,
    help="Fail, printing nothing, if an agent is skipped, matches no workload, or matches pods that it cannot reach.",
)
def command(
    filenames: tuple[str, ...],
    recursive: bool,
    agents: tuple[str, ...],
    namespace: str,
    output: str | None,
    diff: bool,
    strict: bool,
) -> None:
    """Print manifests as the webhook and controller would leave them. Needs no cluster.

    \b
    kubegraft inject -f agent.yaml -f deployment.yaml --diff
    helm template shop ./chart | kubegraft inject --agents agent.yaml
    """
    if "-" in agents and "-" in (filenames or ["-"]):
        raise click.UsageError("standard input can be read only once; give -f or --agents a file")
    extra = inputs.read_all(agents, recursive=recursive) if agents else []
    result = injection.inject(inputs.read_all(filenames, recursive=recursive), extra, namespace or "default")
    if strict:
        streams.refuse(result.shortfalls)
    for note in (*result.shortfalls, *result.remarks):
        terminal.warn(str(note))
    streams.show(result.changes, output, diff=diff)
