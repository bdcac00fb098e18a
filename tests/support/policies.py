"""Admission policies that hold in one namespace."""

from contextlib import contextmanager

_GROUP = {"apiVersion": "admissionregistration.k8s.io/v1"}


def _creation_of(resource):
    return [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}]


def _only(space):
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}}}


@contextmanager
def _present(space, *objects):
    objects = [_GROUP | {"metadata": {"name": space.name}} | each for each in objects]
    space.create(*objects)
    try:
        yield
    finally:
        for each in objects:
            space.delete(each)


def pods_must(space, expression):
    constraints = {"resourceRules": _creation_of("pods"), **_only(space)}
    policy = {"matchConstraints": constraints, "validations": [{"expression": expression}]}
    binding = {"policyName": space.name, "validationActions": ["Deny"]}
    return _present(
        space,
        {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )


def broken_webhook(space, resource):
    """Its Service does not exist, so each creation ends in a 500."""
    entry = {
        "name": "broken.policy.example",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"name": "absent", "namespace": space.name}},
        "rules": _creation_of(resource),
        **_only(space),
    }
    return _present(space, {"kind": "ValidatingWebhookConfiguration", "webhooks": [entry]})
