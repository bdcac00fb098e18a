"""Running the webhook under gunicorn."""

import gc
import logging
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from wsgiref.types import WSGIApplication

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from certs.serving import ServingCertificate
from webhook.app import create_app
from webhook.cache import AgentCache
from webhook.cluster import ClusterCache
from webhook.lookups import Lookups
from webhook.review import Reviewer
from webhook.skywalking import SkyWalkingCache
from webhook.worker import Worker

# A parsed review can alone pass Python's 700 new objects, and is freed without the collector's help.
GC_THRESHOLD = 10_000


@dataclass(frozen=True)
class WebhookSettings:
    # Private GKE clusters let the control plane reach pods on 443 and 10250 only.
    port: Annotated[int, "The HTTPS port on which reviews are answered."] = 10250
    cert_dir: Annotated[Path, "The folder with tls.crt and tls.key. Both are reloaded when they change."] = Path(
        "/etc/kubegraft/tls"
    )
    threads: Annotated[int, "How many lookups run at once, and how many large reviews are read at once."] = 8
    cluster_agents: Annotated[bool, "Decide from ClusterLightrunAgents too. With --namespaces they are off."] = True
    lightrun_agents: Annotated[bool, "Inject Lightrun's agents."] = True
    skywalking_agents: Annotated[bool, "Inject SkyWalking's Java agent."] = False


class _ToRootLogger(Logger):
    """Sends gunicorn's own messages through our structured log."""

    def setup(self, cfg: Any) -> None:
        self.loglevel = logging.INFO
        self.error_log.propagate = True


class Server(BaseApplication):
    """One worker process: a second would double the memory and the watch, and split the metrics.

    For more capacity, run more replicas.
    """

    def __init__(
        self,
        settings: WebhookSettings,
        address: str,
        caches: Sequence[AgentCache],
        cluster: ClusterCache | None,
        skywalking: SkyWalkingCache | None,
        certificate: ServingCertificate,
    ) -> None:
        self._settings, self._address = settings, address
        self._caches, self._cluster, self._certificate = caches, cluster, certificate
        self._skywalking = skywalking
        self._every_cache: list[AgentCache | ClusterCache | SkyWalkingCache] = [
            *caches,
            *(each for each in (cluster, skywalking) if each),
        ]
        super().__init__()

    def unready(self) -> str:
        """Why no reviews should be sent here yet; empty when they can be."""
        if not all(cache.synced for cache in self._every_cache):
            return "the agents have not been loaded yet"
        return self._certificate.problem()

    def serve(self, probes: WSGIApplication, in_worker: Callable[[], object]) -> None:
        """Serve until SIGTERM. `in_worker` runs in the worker process, where the state is."""
        reviewer = Reviewer(self._caches, Lookups(self._settings.threads), self._cluster, self._skywalking)
        self._app, self._in_worker = create_app(reviewer, probes), in_worker
        gc.freeze()  # keeps the collector from copying the pages that both processes share
        gc.set_threshold(GC_THRESHOLD)
        self.run()

    def tls_context(self) -> ssl.SSLContext:
        return self._certificate.context()

    def load(self) -> WSGIApplication:
        # Threads do not survive a fork, so they are started here.
        for cache in self._every_cache:
            cache.start()
        self._in_worker()
        return self._app

    def load_config(self) -> None:
        host = f"[{self._address}]" if ":" in self._address else self._address
        shared_memory = Path("/dev/shm")
        options = {
            "bind": f"{host}:{self._settings.port}",
            "worker_class": Worker,
            "workers": 1,
            "threads": self._settings.threads,
            # The API server keeps idle connections for 90 s. Closing one first would race its next call.
            "keepalive": 120,
            "graceful_timeout": 10,
            "logger_class": _ToRootLogger,
            "control_socket_disable": True,
            "worker_tmp_dir": str(shared_memory) if shared_memory.is_dir() else None,
        }
        for name, value in options.items():
            self.cfg.set(name, value)
