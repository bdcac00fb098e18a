from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import click

from controller.cleanup import stopping_steps, work_through
from controller.kinds import KINDS, KindSettings
from controller.runtime.cleanup import CleanupStep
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
        "First stop this installation, given as NAMESPACE/FULLNAME: its controller is scaled to zero, its release "
        "controller made to stand by, and its webhook registration deleted.",
    ] = ""

    def __post_init__(self) -> None:
        parts = self.installation.split("/")
        if self.installation and (len(parts) != 2 or not all(parts)):
            raise ValueError("--installation must be NAMESPACE/FULLNAME, such as kubegraft-system/kubegraft")


@click.command("cleanup")
@options(CleanupSettings, KindSettings, ClusterSettings)
def command(**values: Any) -> None:
    """Restore injected workloads and release kubegraft's finalizers.

    Restoring a workload rolls its pods, and all are restored at once.
    Only the copies of cluster agents' Secrets are deleted, and no Helm release is uninstalled.
    """
    settings = build(CleanupSettings, values)
    logs.configure("warning", "text")
    client = Client.connect(values["kubeconfig"], values["context"])
    kinds = [KINDS[name] for name in build(KindSettings, values).kinds]
    cleanups = [
        kind.cleanup(client, kind.finalizers, settings.namespaces, unmarked=settings.unmarked) for kind in kinds
    ]

    def restorations() -> Iterator[CleanupStep]:
        return (step for cleanup in cleanups for step in cleanup.restorations())

    def releases() -> Iterator[CleanupStep]:
        return (step for cleanup in cleanups for step in cleanup.releases())

    def announce(step: CleanupStep) -> None:
        click.echo(f"{step.action} {step.name}{' (dry run)' if settings.dry_run else ''}")

    def say_what_stays() -> bool:
        notes = sorted(note for cleanup in cleanups for note in cleanup.still_needed().values())
        for note in notes:
            click.echo(note)
        return bool(notes)

    stopping = stopping_steps(client, Key(*settings.installation.split("/"))) if settings.installation else []
    if settings.dry_run:
        for step in (*stopping, *restorations(), *releases()):
            announce(step)
        say_what_stays()
        return
    for step in stopping:
        announce(step)
        step.perform()
    # Finalizers come last, and only if all went well: they keep what unrestored objects still need.
    if left := work_through(restorations, announce) or work_through(releases, announce):
        raise click.ClickException("not cleaned up:" + "".join(f"\n  {name}: {why}" for name, why in left.items()))
    click.echo("All else is cleaned up." if say_what_stays() else "Nothing of kubegraft's is left to clean up.")
