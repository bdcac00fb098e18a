"""Why a target is not injected, or is with a remark. The codes are part of the public surface."""

from enum import StrEnum

from kube.objects import Reason


class Code(StrEnum):
    INJECTED = "Injected"
    NO_AGENT = "NoAgent"

    NAMESPACE_NOT_ENABLED = "NamespaceNotEnabled"
    OPTED_OUT = "OptedOut"
    DISABLED = "Disabled"
    WAITING = "Waiting"
    HALTED = "Halted"
    PODS_REFUSED = "PodsRefused"
    INVALID_SPEC = "InvalidSpec"
    INVALID_ANNOTATION = "InvalidAnnotation"
    SECRET_MISSING = "SecretMissing"
    SECRET_INCOMPLETE = "SecretIncomplete"
    SECRET_INVALID = "SecretInvalid"
    CONFIG_MAP_UNAVAILABLE = "ConfigMapUnavailable"
    SECRET_NOT_COPIED = "SecretNotCopied"
    HELD_BACK = "HeldBack"
    UNREACHABLE = "Unreachable"
    CLAIMED = "ClaimedByOtherAgent"
    NO_MATCHING_CONTAINER = "NoMatchingContainer"
    NAME_CLASH = "NameClash"
    AGENT_ALREADY_LOADED = "AgentAlreadyLoaded"
    VARIABLE_NOT_LITERAL = "VariableNotLiteral"
    VALUE_TOO_LONG = "ValueTooLong"
    UNSUPPORTED_POD = "UnsupportedPod"
    TOO_LARGE = "WorkloadTooLarge"

    FALLBACK_VARIABLE = "FallbackVariable"
    VARIABLE_MAY_SHADOW = "VariableMayShadow"
    VARIABLE_CREATED = "VariableCreated"
    PULL_SECRETS_MAY_SHADOW = "PullSecretsMayShadow"
    UNMATCHED_CONTAINERS = "UnmatchedContainers"
    DEBUGGER_PRESENT = "DebuggerPresent"
    QOS_CLASS_LOWERED = "QosClassLowered"

    def because(self, message: str) -> Reason:
        return Reason(self.value, message)


# How exceptions to a selector are made, so they are nobody's fault.
DELIBERATE_SKIPS = (Code.OPTED_OUT, Code.DISABLED, Code.CLAIMED)


class CannotInject(Exception):
    """This agent cannot be put into this template."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.reason = code.because(message)
