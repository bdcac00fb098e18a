"""What the specs of an OAPServer and a UI share. Each is a Deployment behind a Service."""

import re
from collections.abc import Iterator

from pydantic import Field

from crds.core import DNS_LABEL, Resources, is_object_name
from crds.model import FieldError, Model
from crds.skywalking.fields import Address, Int32, Name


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
        default_factory=IngressTemplate.model_construct, description="An Ingress to the Service."
    )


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


class DeployedSpec(Model):
    version: Name = Field(description="The release to run. It chooses the image unless that is set.")
    instances: Int32 = Field(1, description="How many pods to run. Default: 1.")
    image: str = Field("", max_length=1024, description="Runs instead of the official image for the version.")
    service: Exposure = Field(default_factory=Exposure.model_construct, description="How it is reached.")
    resources: Resources | None = Field(None, description="Of the container.")
    node_selector: dict[str, Name] = Field({}, max_length=64, description="Labels that a node must have.")
    tolerations: list[Toleration] = Field([], max_length=64, description="Taints that the pods put up with.")
    image_pull_secrets: list[PullSecret] = Field([], max_length=64, description="For pulling the image.")
    pod_disruption_budget: DisruptionBudget = Field(
        default_factory=DisruptionBudget.model_construct,
        description="With several instances, lets one be evicted at a time.",
    )


def deployment_problems(name: str, suffix: str, spec: DeployedSpec) -> Iterator[FieldError]:
    """`suffix` follows the name in those of its objects."""
    longest = 63 - len(suffix)
    if len(name) > longest or not re.fullmatch(rf"(?=[a-z]){DNS_LABEL}", name):
        yield FieldError(
            "metadata.name",
            f"becomes part of a Service's name, so use at most {longest} lower-case letters, "
            "digits and '-', starting with a letter",
        )
    if not spec.image and not re.fullmatch(r"\w[-.\w]{0,127}", spec.version, re.ASCII):
        yield FieldError("spec.version", "cannot be an image tag; give a release such as 10.1.0, or set spec.image")
    if re.search(r"\s", spec.image):
        yield FieldError("spec.image", "must be an image reference, without spaces")
    if spec.service.template.type not in ("", "ClusterIP", "NodePort", "LoadBalancer"):
        yield FieldError("spec.service.template.type", "must be ClusterIP, NodePort or LoadBalancer")
    if (host := spec.service.ingress.host) and not is_object_name(host.removeprefix("*.")):
        yield FieldError("spec.service.ingress.host", "must be a lower-case host name, without a scheme, port or path")
