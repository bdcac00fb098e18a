from dataclasses import dataclass
from typing import Annotated, Any

import click

from controller.cleanup import Cleanup, Step, stop_installation, work_through
from controller.kinds import KindSettings
from kube.client import Client
from kube.objects import Key
from kubegraft import logs
from kubegraft.settings import ClusterSettings, build, options


@dataclass(frozen=True)
class CleanupSettings:
    dry_run: Annotated[bool, "List what would be done, and do nothing."] = False
    namespaces: Annotated[tuple[str, ...], "Clean only these namespaces. Default: all."] = ()
    unmarked: Annotated[
        bool, "Also restore what kubegraft never marked: the upstream operator's injections, and offline ones."
    ] = False
    installation: Annotated[
        str,
        "First stop this installation, given as NAMESPACE/FULLNAME: its controller is scaled to zero and its "
        "webhook registration deleted.",
    ] = ""

    def __post_init__(self) -> None:
        parts = self.installation.split("/")
        if self.installation and (len(parts) != 2 or not all(parts)):
            raise ValueError("--installation must be NAMESPACE/FULLNAME, such as kubegraft-system/kubegraft")


@click.command("cleanup")
@options(CleanupSettings, KindSettings, ClusterSettings)
def command(**values: Any) -> None:
    """Restore injected workloads and release kubegraft's finalizers.

    Restoring a workload rolls its pods. No resource is deleted, and no Helm release uninstalled.
    """
    settings = build(CleanupSettings, values)
    logs.configure("warning", "text")
    client = Client.connect(values["kubeconfig"], values["context"])
    cleanup = Cleanup(client, settings.namespaces, build(KindSettings, values).kinds, unmarked=settings.unmarked)

    def announce(step: Step) -> None:
        click.echo(f"{step.action} {step.subject}{' (dry run)' if settings.dry_run else ''}")

    if settings.dry_run:
        for step in (*cleanup.restorations(), *cleanup.releases()):
            announce(step)
        return
    if settings.installation:
        stop_installation(client, Key(*settings.installation.split("/")))
    # Finalizers come last, and only if all went well: they keep the ConfigMaps that injected pods mount.
    if left := work_through(cleanup.restorations, announce) or work_through(cleanup.releases, announce):
        raise click.ClickException("not cleaned up:" + "".join(f"\n  {name}: {why}" for name, why in left.items()))
    for agent in sorted(cleanup.still_needed()):
        click.echo(f"agent {agent} stays in a workload that kubegraft did not inject; --unmarked restores that too")
    click.echo("Nothing of kubegraft's is left to clean up.")
