"""Someone else's webhook that rewrites a field of ours, as registry mirrors do with images."""

import base64
import itertools
import ssl
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import orjson
import pytest

from certs.issuing import issue_authority, issue_leaf
from kube.objects import Key, utcnow
from kube.resources import DEPLOYMENTS, MUTATING_WEBHOOKS
from tests.support.lightrun import pod_of, revisions, workload
from tests.support.oapserver import child, container_of, server, writes_on_a_new_pass
from tests.support.values import merged
from tests.support.waiting import eventually


class Rewriter(BaseHTTPRequestHandler):
    """Gives another answer each time, so that any needless write shows as a rollout."""

    calls = itertools.count()

    def do_POST(self):
        review = orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))
        image = f"mirror/oap:{next(self.calls)}"
        patch = orjson.dumps([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}])
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        body = orjson.dumps(review | {"response": response | {"patch": base64.b64encode(patch).decode()}})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def mirror(space, tmp_path):
    authority = issue_authority(utcnow(), timedelta(days=1))
    leaf = issue_leaf(authority, ["127.0.0.1"], utcnow(), timedelta(days=1))
    (tmp_path / "pair.pem").write_bytes(leaf.certificate_pem + leaf.key_pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pair.pem")
    with HTTPServer(("127.0.0.1", 0), Rewriter) as listener:
        listener.socket = context.wrap_socket(listener.socket, server_side=True)
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        bundle = base64.b64encode(authority.certificate_pem).decode()
        webhook = {
            "name": "mirror.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{listener.server_port}", "caBundle": bundle},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
            "rules": [
                {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["*"]}
            ],
        }
        space.client.create(MUTATING_WEBHOOKS, {"metadata": {"name": space.name}, "webhooks": [webhook]})
        try:
            probe, rehearsal = merged(workload(), {"metadata": {"namespace": space.name}}), space.client.dry_run()
            eventually(lambda: "mirror" in pod_of(rehearsal.create(DEPLOYMENTS, probe))["containers"][0]["image"])
            yield
        finally:
            space.client.delete(MUTATING_WEBHOOKS, Key("", space.name))
            listener.shutdown()


@pytest.mark.usefixtures("mirror")
def test_a_rewritten_image_causes_no_write_loop(space, audit):
    oap = space.create(server(instances=0))
    space.settled(oap)
    assert container_of(space.get(child()))["image"].startswith("mirror/")
    assert writes_on_a_new_pass(space, audit, oap) == []
    assert revisions(space, "sw-oap") == 1
