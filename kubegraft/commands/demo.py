from typing import Any

import click
from rich.console import Console

from kubegraft.sandbox.binaries import BinarySettings, locate
from kubegraft.sandbox.demo import armada, feature, installer, lightrun, oapserver, skywalking
from kubegraft.sandbox.demo.presenter import Presenter
from kubegraft.sandbox.sandbox import bare_cluster, installed
from kubegraft.settings import build, options


@click.command("demo")
@click.option("--all", "everything", is_flag=True, help="After injection, tour the other kinds too.")
@options(BinarySettings)
def command(everything: bool, **settings: Any) -> None:
    """Take a short tour on a local API server. Your own cluster is never touched."""
    console = Console(highlight=False, markup=False, soft_wrap=True)
    binaries = locate(build(BinarySettings, settings))
    console.print("Starting etcd, kube-apiserver, kube-controller-manager and kubegraft on loopback...")
    with bare_cluster(binaries) as cluster, installed(cluster, {"kinds": {"skywalking": {"enabled": everything}}}):
        presenter = Presenter(console, cluster)
        for kind in (lightrun, armada, installer, oapserver, skywalking, feature) if everything else (lightrun,):
            kind.tour(presenter)
    console.print(
        "\nAll checks passed. To try things yourself, `kubegraft sandbox` opens a shell on a cluster like this."
    )
