"""Settings of SkyWalking's kinds."""

from dataclasses import dataclass
from typing import Annotated


@dataclass(frozen=True)
class OapServerSettings:
    oapserver_cluster_read_namespaces: Annotated[
        tuple[str, ...], "OAPServers in these namespaces are bound to the ClusterRole below."
    ] = ()
    oapserver_cluster_role: Annotated[str, "The ClusterRole with which OAPServers read across the cluster."] = ""

    def __post_init__(self) -> None:
        if self.oapserver_cluster_read_namespaces and not self.oapserver_cluster_role:
            raise ValueError("--oapserver-cluster-read-namespaces needs --oapserver-cluster-role")


@dataclass(frozen=True)
class SkyWalkingSettings:
    skywalking_excluded_namespaces: Annotated[
        tuple[str, ...], "Namespaces that the webhook's registration leaves out, so that an SwAgent can say so."
    ] = ()
