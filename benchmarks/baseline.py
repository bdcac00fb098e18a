"""The webhook's server with nothing behind it: `python -m benchmarks.baseline PORT CERT_DIR [PATCH_FILE]`.

It parses a review and admits it, with the patch from the file if there is one.
"""

import sys
from pathlib import Path
from wsgiref.types import WSGIApplication

import orjson
from flask import Flask, Response, request

from certs.serving import ServingCertificate
from kubegraft import logs
from kubegraft.sandbox.processes import LOOPBACK
from webhook.server import Server, WebhookSettings


class Baseline(Server):
    def load(self) -> WSGIApplication:
        app = Flask(__name__)
        patch = {"patchType": "JSONPatch", "patch": Path(sys.argv[3]).read_text()} if sys.argv[3:] else {}

        @app.post("/mutate")
        def mutate() -> Response:
            response = {"uid": orjson.loads(request.get_data(cache=False))["request"]["uid"], "allowed": True, **patch}
            answer = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
            return Response(orjson.dumps(answer), content_type="application/json")

        return app


if __name__ == "__main__":
    logs.configure("info", "json")
    Baseline(WebhookSettings(int(sys.argv[1])), LOOPBACK, [], ServingCertificate(Path(sys.argv[2]))).run()
