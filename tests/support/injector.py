"""Another project's mutating webhook, on loopback."""

import base64
import ssl
from contextlib import contextmanager
from datetime import timedelta

import jsonpatch
import orjson

from certs.issuing import issue_authority, issue_leaf
from kube.objects import utcnow
from tests.support.web import serving


@contextmanager
def other_webhook(space, folder, resource, mutate, *, is_later, **fields):
    """It sees one namespace. Webhooks are called in the order of their names."""
    authority = issue_authority(utcnow(), timedelta(days=1))
    leaf = issue_leaf(authority, ["127.0.0.1"], utcnow(), timedelta(days=1))
    (folder / "tls.pem").write_bytes(leaf.certificate_pem + leaf.key_pem)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "tls.pem")

    def answer(handler):
        review = orjson.loads(handler.body)
        obj = review["request"]["object"]
        patch = base64.b64encode(orjson.dumps(jsonpatch.make_patch(obj, mutate(obj)).patch)).decode()
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
        return 200, {"Content-Type": "application/json"}, orjson.dumps(review | {"response": response})

    with serving(tls=tls) as site:
        rule = {
            "apiGroups": ["", "apps"],
            "apiVersions": ["v1"],
            "resources": [resource],
            "operations": ["CREATE", "UPDATE"],
        }
        entry = {
            "name": "other.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {
                "url": site.put("/mutate", answer).replace("http:", "https:"),
                "caBundle": base64.b64encode(authority.certificate_pem).decode(),
            },
            "rules": [rule],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
        }
        registration = {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": f"{'zz' if is_later else 'aa'}-{space.name}"},
            "webhooks": [entry | fields],
        }
        space.create(registration)
        try:
            yield
        finally:
            space.delete(registration)
