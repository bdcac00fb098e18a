from typing import Any

import click
from prometheus_client import Gauge

from certs.serving import ServingCertificate
from kube.client import Client
from kubegraft import logs, probes
from kubegraft.settings import ClusterSettings, ProcessSettings, build, options
from webhook.cache import AgentCache
from webhook.cluster import ClusterCache
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.server import Server, WebhookSettings
from webhook.skywalking import SkyWalkingCache


@click.command("webhook")
@options(WebhookSettings, ProcessSettings, ClusterSettings)
def command(**values: Any) -> None:
    """Run the admission webhook."""
    settings, process = build(WebhookSettings, values), build(ProcessSettings, values)
    logs.configure(process.log_level, process.log_format)
    client = Client.connect(values["kubeconfig"], values["context"])

    certificate = ServingCertificate(settings.cert_dir)
    Gauge("kubegraft_certificate_expiry_timestamp_seconds", "When the certificate being served expires.").set_function(
        certificate.expires
    )
    kinds = AGENT_KINDS if settings.lightrun_agents else ()
    caches = [AgentCache(kind, client, process.namespaces, optional=kind is not LightrunJavaAgent) for kind in kinds]
    cluster = ClusterCache(kinds, client) if kinds and settings.cluster_agents and not process.namespaces else None
    skywalking = SkyWalkingCache(client, process.namespaces) if settings.skywalking_agents else None
    server = Server(settings, process.bind_address, caches, cluster, skywalking, certificate)
    endpoints = probes.application(server.unready)
    server.serve(endpoints, probes.ProbeServer(endpoints, process.bind_address, process.metrics_port).start)
