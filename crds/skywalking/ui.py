"""UI: one of SkyWalking's two web interfaces, Horizon and the older Booster."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from crds.definition import AGE, REASON, Column, Definition
from crds.model import FieldError
from crds.skywalking import GROUP
from crds.skywalking.deployed import DeployedSpec, deployment_problems
from crds.skywalking.fields import Int32
from crds.skywalking.images import parse
from crds.skywalking.status import SCALABLE, DeployedStatus
from kube.resources import Resource

SUFFIX = "-ui"
"""Of the names of a UI's objects."""

Flavour = Literal["horizon", "booster"]
Url = Annotated[str, Field(max_length=2048)]

# Booster is released with OAP, and shares its numbers. Horizon began again at 0.1.
_FIRST_OAP_RELEASE = (6, 0, 0)


class UiSpec(DeployedSpec):
    """Which UI to run, and for which backend."""

    kind: Flavour | None = Field(
        None, description="Which of the two. Default: horizon, or booster with an image that is not named for Horizon."
    )
    address: Url = Field(
        "", alias="OAPServerAddress", description="The backend's URL. Default: that of the OAPServer of the same name."
    )
    admin_address: Url = Field(
        "", alias="OAPServerAdminAddress", description="For Horizon, the admin API. Default: that server's port 17128."
    )
    zipkin_address: Url = Field(
        "", alias="OAPServerZipkinAddress", description="For Horizon, Zipkin's API. Default: /zipkin at the backend."
    )
    config: str = Field(
        "",
        max_length=200_000,
        description="For Horizon, its whole horizon.yaml. The three addresses are then not used.",
    )

    @property
    def flavour(self) -> Flavour:
        """Before Horizon, SWCK saved an image in every UI and no kind. Those run Booster."""
        return self.kind or ("booster" if self.image and "horizon" not in self.image else "horizon")

    @property
    def has_oap_version(self) -> bool:
        return (release := parse(self.version)) is not None and release >= _FIRST_OAP_RELEASE

    @property
    def effective_image(self) -> str:
        if self.image:
            return self.image
        if self.flavour == "booster":
            return f"apache/skywalking-ui:{self.version}"
        # Horizon has no release with an OAP's number. SWCK's name for one stays, in case a mirror has made it.
        return f"{'' if self.has_oap_version else 'ghcr.io/'}apache/skywalking-horizon-ui:{self.version}"


class UiStatus(DeployedStatus):
    """What the controller last observed."""

    internal_address: str = Field(default="", description="The Service's host name, once it exists.")
    external_ips: list[str] = Field(default=[], alias="externalIPs", description="The load balancer's addresses.")
    ports: list[Int32] = Field(default=[], description="The Service's ports.")


def problems(name: str, spec: UiSpec) -> Iterator[FieldError]:
    yield from deployment_problems(name, SUFFIX, spec)
    addresses = {"OAPServerAddress": spec.address}
    if spec.flavour == "horizon":
        addresses |= {"OAPServerAdminAddress": spec.admin_address, "OAPServerZipkinAddress": spec.zipkin_address}
    # Booster before 9.0 takes host:port, and Horizon does not start without a scheme.
    scheme = "https?://" if spec.flavour == "horizon" and not spec.config else ""
    for field, address in addresses.items():
        if address and not re.fullmatch(rf"{scheme}\S+", address):
            yield FieldError(f"spec.{field}", "must be a URL such as http://tracing-oap.apm:12800")


UI = Definition(
    resource=Resource(GROUP, "v1alpha1", "UI", "uis"),
    description="Runs a web interface for an Apache SkyWalking backend.",
    spec=UiSpec,
    status=UiStatus,
    problems=problems,
    columns=(
        Column("Version", ".spec.version", priority=1),
        Column("Instances", ".spec.instances"),
        Column("Running", ".status.availableReplicas"),
        Column("InternalAddress", ".status.internalAddress"),
        Column("ExternalIPs", ".status.externalIPs"),
        Column("Ports", ".status.ports"),
        Column("Image", ".spec.image", priority=1),
        REASON,
        AGE,
    ),
    subresources=SCALABLE,
)
