"""The spec of an OAPServer. Its schema checks only shapes and sizes; `rules` has the rest."""

from typing import Annotated

from pydantic import Field

from crds.core import Quantity, Resources
from crds.model import FreeForm, Model

Name = Annotated[str, Field(max_length=253)]
Address = Annotated[str, Field(max_length=64)]
Int32 = Annotated[int, Field(ge=0, le=2**31 - 1, json_schema_extra={"format": "int32"})]


class SourceRef(Model):
    name: Name = Field("", description="An object of this namespace.")
    optional: bool | None = Field(None, description="Whether pods may start without it.")


class KeyRef(SourceRef):
    key: Name = Field(description="The key whose value is wanted.")


class FieldRef(Model):
    api_version: Name = Field("", description="The version in which fieldPath is written. Default: v1.")
    field_path: str = Field(max_length=1024, description="A field of the pod, such as status.podIP.")


class ResourceRef(Model):
    container_name: Name = Field("", description="The container to look at. Default: this one.")
    resource: Name = Field(description="Which amount, such as limits.memory.")
    divisor: Quantity | None = Field(None, description="The unit to give it in. Default: 1.")


class FileRef(Model):
    volume_name: Name = Field(description="The volume that holds the file.")
    path: str = Field(max_length=1024, description="The file's path inside it.")
    key: Name = Field(description="The variable to take from the file.")
    optional: bool | None = Field(None, description="Whether pods may start without it.")


class ValueSource(Model):
    secret_key_ref: KeyRef | None = Field(None, description="A key of a Secret. A new value rolls the pods.")
    config_map_key_ref: KeyRef | None = Field(None, description="A key of a ConfigMap. A new value rolls the pods.")
    field_ref: FieldRef | None = Field(None, description="A field of the pod.")
    resource_field_ref: ResourceRef | None = Field(None, description="A container's request or limit.")
    file_key_ref: FileRef | None = Field(None, description="A variable in a file, where the cluster supports that.")


class Variable(Model):
    name: Name = Field(description="The variable's name.")
    value: str = Field("", max_length=131072, description="Its value, passed on as written.")
    value_from: ValueSource | None = Field(None, description="Where its value comes from instead.")


class VariableSource(Model):
    prefix: Name = Field("", description="Put before each key to make the variable's name.")
    secret_ref: SourceRef | None = Field(None, description="A Secret. New values roll the pods.")
    config_map_ref: SourceRef | None = Field(None, description="A ConfigMap. New values roll the pods.")


class ServiceTemplate(Model):
    type: Name = Field("", description="ClusterIP, NodePort or LoadBalancer. Default: ClusterIP.")
    cluster_ip: Address = Field("", alias="clusterIP", description="Used when the Service is created.")
    load_balancer_ip: Address = Field("", alias="loadBalancerIP", description="The address to ask the provider for.")
    external_ips: list[Address] = Field(
        [], alias="externalIPs", max_length=256, description="Addresses at which nodes also accept its traffic."
    )
    load_balancer_source_ranges: list[Address] = Field(
        [], max_length=256, description="The networks that the load balancer admits."
    )


class IngressTls(Model):
    hosts: list[Name] = Field([], max_length=256, description="The names in the certificate.")
    secret_name: Name = Field("", description="The Secret that holds the certificate.")


class IngressTemplate(Model):
    host: Name = Field("", description="The host name to serve. Without one there is no Ingress.")
    ingress_class_name: Name = Field("", description="Left out, the cluster's default class.")
    annotations: dict[str, str] = Field({}, max_length=256, description="Put on the Ingress.")
    tls: list[IngressTls] = Field([], max_length=64, description="Certificates for the host.")


class Exposure(Model):
    template: ServiceTemplate = Field(
        default_factory=ServiceTemplate.model_construct, description="Settings of the Service."
    )
    ingress: IngressTemplate = Field(
        default_factory=IngressTemplate.model_construct, description="An Ingress to the REST port."
    )


class StorageRef(Model):
    name: Name = Field("", description="An SWCK Storage of this namespace.")
    injectstorage: FreeForm = Field(None, description="Accepted for compatibility; ignored.")
    credentials_version: Name = Field("", description="Accepted for compatibility; ignored.")


class Toleration(Model):
    key: str = Field("", max_length=317, description="The taint's key. Empty, with Exists, matches every taint.")
    operator: Name = Field("", description="Equal or Exists. Default: Equal.")
    value: Name = Field("", description="The taint's value, for Equal.")
    effect: Name = Field("", description="The taint's effect. Empty matches all.")
    toleration_seconds: int | None = Field(None, description="How long a NoExecute taint is put up with.")


class PullSecret(Model):
    name: Name = Field(description="A Secret of this namespace with registry credentials.")


class DisruptionBudget(Model):
    enabled: bool = Field(True, description="Set false if a budget of your own covers the pods. Default: true.")


class OapServerSpec(Model):
    """Which OAP to run, and how."""

    version: Name = Field(description="The OAP release, such as 10.1.0. It chooses the image unless that is set.")
    instances: Int32 = Field(1, description="How many pods to run. Default: 1.")
    image: str = Field("", max_length=1024, description="Runs instead of the official image for the version.")
    config: list[Variable] = Field(
        [], max_length=1024, description="Environment variables. They override the built-in ones."
    )
    env_from: list[VariableSource] = Field(
        [], max_length=64, description="Secrets and ConfigMaps whose keys all become variables."
    )
    service: Exposure = Field(default_factory=Exposure.model_construct, description="How the server is reached.")
    storage: StorageRef = Field(
        default_factory=StorageRef.model_construct, description="Storage settings kept in another resource."
    )
    resources: Resources | None = Field(
        None, description="Of the container. The heap is three quarters of a memory limit, and 2 GiB without one."
    )
    node_selector: dict[str, Name] = Field({}, max_length=64, description="Labels that a node must have.")
    tolerations: list[Toleration] = Field([], max_length=64, description="Taints that the pods put up with.")
    image_pull_secrets: list[PullSecret] = Field([], max_length=64, description="For pulling the image.")
    pod_disruption_budget: DisruptionBudget = Field(
        default_factory=DisruptionBudget.model_construct,
        description="With several instances, lets one be evicted at a time.",
    )
