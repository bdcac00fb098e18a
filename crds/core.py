"""Pieces of Kubernetes' own API that specs embed.

They are checked at least as strictly as the API server checks the originals. Whatever passes here
is copied into someone's workload, and must not be the reason that workload is refused.
"""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, WithJsonSchema

from crds.model import Matches, Model, Rule
from kube.quantity import QUANTITY, millis
from kube.selectors import LABEL_KEY, LABEL_VALUE

DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_SUBDOMAIN = rf"{DNS_LABEL}(\.{DNS_LABEL})*"

DnsLabel = Annotated[
    str,
    Field(max_length=63),
    Matches(DNS_LABEL, "must be lower-case letters, digits and '-', starting and ending with a letter or digit"),
]
ObjectName = Annotated[
    str,
    Field(max_length=253),
    Matches(DNS_SUBDOMAIN, "must be an object's name: lower-case letters, digits, '-' and '.'"),
]
LabelKey = Annotated[
    str, Field(max_length=317), Matches(LABEL_KEY, "must be a label key, such as app or example.com/team")
]
LabelValue = Annotated[
    str,
    Field(max_length=63),
    Matches(LABEL_VALUE, "must be a label value: letters, digits, '-', '_' and '.'"),
]
Id = Annotated[int, Field(ge=0, le=2**31 - 1)]


def is_namespace_name(name: str) -> bool:
    return len(name) <= 63 and re.fullmatch(DNS_LABEL, name) is not None


def is_object_name(name: str) -> bool:
    return len(name) <= 253 and re.fullmatch(DNS_SUBDOMAIN, name) is not None


def is_data_key(key: str) -> bool:
    """Whether a ConfigMap or a Secret can have it."""
    return re.fullmatch(r"(?!\.\.|\.$)[-.\w]+", key, re.ASCII) is not None


def _quantity(value: int | str) -> int | str:
    millis(value)
    return value


Quantity = Annotated[
    int | str,
    AfterValidator(_quantity),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": f"^{QUANTITY}$", "maxLength": 32, "minimum": 0}),
]


class Amounts(Model):
    cpu: Quantity | None = Field(None, description="Cores, such as 100m.")
    memory: Quantity | None = Field(None, description="Bytes, such as 64Mi.")
    ephemeral_storage: Quantity | None = Field(
        None, alias="ephemeral-storage", description="Bytes of local disk, such as 1Gi."
    )


def _within_limit(attribute: str, cel_name: str) -> Rule:
    def holds(resources: "Resources") -> bool:
        request, limit = (
            getattr(resources.requests, attribute, None),
            getattr(resources.limits, attribute, None),
        )
        return request is None or limit is None or millis(request) <= millis(limit)

    request, limit = f"self.requests.{cel_name}", f"self.limits.{cel_name}"
    return Rule(
        "requests",
        f"the {attribute.replace('_', '-')} request must not be above its limit",
        f"!has(self.requests) || !has(self.limits) || !has({request}) || !has({limit})"
        f" || !quantity(string({request})).isGreaterThan(quantity(string({limit})))",
        holds,
    )


class Resources(Model):
    requests: Amounts | None = Field(None, description="What the scheduler sets aside.")
    limits: Amounts | None = Field(None, description="The most that may be used.")

    rules = (
        _within_limit("cpu", "cpu"),
        _within_limit("memory", "memory"),
        _within_limit("ephemeral_storage", "ephemeral__dash__storage"),
    )


class Requirement(Model):
    key: LabelKey = Field(description="The label to look at.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How to test it.")
    values: list[LabelValue] = Field([], max_length=64, description="The values for In and NotIn.")

    rules = (
        Rule(
            "values",
            "In and NotIn need values; Exists and DoesNotExist take none",
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
            lambda self: (self.operator in ("In", "NotIn")) == bool(self.values),
        ),
    )


class LabelSelector(Model):
    match_labels: dict[str, LabelValue] = Field({}, max_length=64, description="Labels that must all be present.")
    match_expressions: list[Requirement] = Field([], max_length=32, description="Tests that must all pass.")


Capability = Annotated[str, Field(max_length=64), Matches("[A-Za-z_]+", "must be a capability's name, such as NET_RAW")]


class Capabilities(Model):
    add: list[Capability] = Field([], max_length=64, description="Capabilities to grant.")
    drop: list[Capability] = Field([], max_length=64, description="Capabilities to take away.")

    rules = (
        Rule(
            "add",
            "must not hold CAP_SYS_ADMIN, which Kubernetes refuses without privilege escalation",
            "!has(self.add) || !('CAP_SYS_ADMIN' in self.add)",
            lambda self: "CAP_SYS_ADMIN" not in self.add,
        ),
    )


class SeccompProfile(Model):
    type: Literal["RuntimeDefault", "Localhost", "Unconfined"] = Field(description="Which profile applies.")
    localhost_profile: (
        Annotated[
            str,
            Field(max_length=1024),
            Matches(r"\w[-\w.]*(/\w[-\w.]*)*", "must be a relative path without '..', such as profiles/audit.json"),
        ]
        | None
    ) = Field(None, description="The profile's file, below the kubelet's seccomp folder.")

    rules = (
        Rule(
            "localhostProfile",
            "must be set for the type Localhost, and for no other",
            "(self.type == 'Localhost') == has(self.localhostProfile)",
            lambda self: (self.type == "Localhost") == (self.localhost_profile is not None),
        ),
    )


class SeLinuxOptions(Model):
    user: str | None = Field(None, max_length=253, description="The SELinux user.")
    role: str | None = Field(None, max_length=253, description="The SELinux role.")
    type: str | None = Field(None, max_length=253, description="The SELinux type.")
    level: str | None = Field(None, max_length=253, description="The SELinux level.")


class SecurityContext(Model):
    run_as_user: Id | None = Field(None, description="The user ID to run as.")
    run_as_group: Id | None = Field(None, description="The group ID to run as.")
    run_as_non_root: bool | None = Field(None, description="Whether the kubelet refuses to run it as root.")
    read_only_root_filesystem: bool | None = Field(None, description="Whether the image is mounted read-only.")
    allow_privilege_escalation: bool | None = Field(None, description="Whether setuid programs take effect.")
    privileged: bool | None = Field(None, description="May only be false, for policies that want it spelt out.")
    capabilities: Capabilities | None = Field(None, description="Linux capabilities.")
    seccomp_profile: SeccompProfile | None = Field(None, description="The system call filter.")
    se_linux_options: SeLinuxOptions | None = Field(None, description="The SELinux context.")

    rules = (
        Rule(
            "privileged",
            "must be false or left out",
            "!has(self.privileged) || !self.privileged",
            lambda self: not self.privileged,
        ),
        Rule(
            "runAsUser",
            "cannot be 0 while runAsNonRoot is true",
            "!has(self.runAsUser) || self.runAsUser != 0 || !has(self.runAsNonRoot) || !self.runAsNonRoot",
            lambda self: self.run_as_user != 0 or not self.run_as_non_root,
        ),
    )
