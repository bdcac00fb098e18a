import signal
import threading
from typing import Any

import click

from controller.certificates import CertificateKeeper, CertificateSettings
from controller.kinds import KINDS, KindSettings
from controller.runtime.allocator import share_heaps
from controller.runtime.manager import Manager
from controller.runtime.runtime import Runtime
from controller.runtime.settings import RuntimeSettings
from kube.client import Client
from kubegraft import logs, probes
from kubegraft.settings import ClusterSettings, ProcessSettings, build, options

_OF_KINDS = [cls for kind in KINDS.values() for cls in kind.settings]


@click.command("controller")
@options(KindSettings, RuntimeSettings, ProcessSettings, ClusterSettings, CertificateSettings, *_OF_KINDS)
def command(**values: Any) -> None:
    """Run the controller."""
    process, certificates = build(ProcessSettings, values), build(CertificateSettings, values)
    runtime_settings = build(RuntimeSettings, values)
    _check_delegation(runtime_settings)
    names = [name for name in build(KindSettings, values).kinds if name not in runtime_settings.delegated_kinds]
    if "skywalking" in names and "oapserver" not in names:
        raise click.UsageError("--kinds: skywalking needs oapserver in the same process; give both")
    kinds = [KINDS[name] for name in names]
    settings: dict[type, object] = {cls: build(cls, values) for kind in kinds for cls in kind.settings}
    logs.configure(process.log_level, process.log_format)
    share_heaps()

    def install(runtime: Runtime) -> None:
        if certificates.cert_mode != "off":
            CertificateKeeper(runtime, certificates)
        for kind in kinds:
            own = [settings[cls] for cls in kind.settings]
            for reconciler in kind.reconcilers:
                if reconciler.is_on(runtime, *own):
                    reconciler(runtime, *own)

    client = Client.connect(values["kubeconfig"], values["context"])
    manager = Manager(client, runtime_settings, process.namespaces, names, install)
    probes.ProbeServer(probes.application(manager.unready), process.bind_address, process.metrics_port).start()

    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From a thread: the handler may have interrupted this one while it holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    manager.run(stop)


def _check_delegation(settings: RuntimeSettings) -> None:
    if unknown := [name for name in settings.delegated_kinds if name not in KINDS]:
        raise click.UsageError(f"--delegated-kinds: there is no {unknown[0]!r}; choose from {', '.join(KINDS)}")
    if settings.delegated_kinds and settings.delegated_by:
        raise click.UsageError("--delegated-kinds is for the controller and --delegated-by for its delegate; give one")
    if (settings.delegated_kinds or settings.delegated_by) and not settings.leader_elect:
        raise click.UsageError("--no-leader-elect: kinds are delegated through the Lease, so leave election on")
    if settings.delegated_by == settings.lease_name:
        raise click.UsageError("--delegated-by names the controller's Lease; give this process another --lease-name")
