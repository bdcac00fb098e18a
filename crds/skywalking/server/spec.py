"""The spec of an OAPServer. Its schema checks only shapes and sizes; `rules` has the rest."""

from typing import Literal

from pydantic import Field

from crds.core import Resources
from crds.model import FreeForm, Model
from crds.skywalking.deployed import DeployedSpec, Exposure
from crds.skywalking.fields import Name
from crds.skywalking.variables import SourceRef, Variable

OptionalPort = Literal["promql", "logql", "zipkin", "zipkin-query"]


class VariableSource(Model):
    prefix: Name = Field("", description="Put before each key to make the variable's name.")
    secret_ref: SourceRef | None = Field(None, description="A Secret. New values roll the pods.")
    config_map_ref: SourceRef | None = Field(None, description="A ConfigMap. New values roll the pods.")


class StorageRef(Model):
    name: Name = Field("", description="An SWCK Storage of this namespace.")
    injectstorage: FreeForm = Field(None, description="Accepted for compatibility; ignored.")
    credentials_version: Name = Field("", description="Accepted for compatibility; ignored.")


class ServerExposure(Exposure):
    external_ports: list[OptionalPort] = Field(
        [],
        max_length=4,
        description="Those of these ports to offer even if the Service is reached from outside. They have no login.",
    )


class OapServerSpec(DeployedSpec):
    """Which OAP to run, and how."""

    config: list[Variable] = Field(
        [],
        max_length=1024,
        description="Environment variables. They override the built-in ones. A new value in a source rolls the pods.",
    )
    env_from: list[VariableSource] = Field(
        [], max_length=64, description="Secrets and ConfigMaps whose keys all become variables."
    )
    service: ServerExposure = Field(
        default_factory=ServerExposure.model_construct, description="How the server is reached."
    )
    storage: StorageRef = Field(
        default_factory=StorageRef.model_construct, description="Storage settings kept in another resource."
    )
    resources: Resources | None = Field(
        None, description="Of the container. The heap is three quarters of a memory limit, and 2 GiB without one."
    )
    startup_timeout_seconds: int | None = Field(
        None, ge=120, le=86400, description="How long a pod may take to start before it is restarted. Default: 600."
    )
