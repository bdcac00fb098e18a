"""The webhook's routes."""

import time
from collections.abc import Sequence
from wsgiref.types import WSGIApplication

import orjson
from flask import Flask, Response, request
from prometheus_client import Histogram
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from webhook.cache import AgentCache
from webhook.review import MalformedReview, Review, answer

# The API server takes 3 MiB and stores 1.5 MiB. A review holds one of each, and JSON escapes
# can make text six times as long: 27 MiB.
MAX_BODY_BYTES = 32 * 1024 * 1024

_DURATION = Histogram(
    "kubegraft_admission_duration_seconds",
    "Time taken to answer a review.",
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5),
)


def create_app(caches: Sequence[AgentCache], probes: WSGIApplication) -> Flask:
    app = Flask(__name__, static_folder=None)

    def admit(enabled: bool) -> Response:
        began = time.perf_counter()
        try:
            review = Review.parse(_body())
        except MalformedReview as error:
            return _text(f"not an AdmissionReview: {error}", 400)
        body = orjson.dumps(answer(review, caches, enabled=enabled))
        _DURATION.observe(time.perf_counter() - began)
        return Response(body, content_type="application/json")

    # The webhook may not read namespaces. The API server tells it whether one has opted in by
    # which of the registration's two entries it calls.
    @app.post("/mutate")
    def mutate() -> Response:
        return admit(enabled=True)

    @app.post("/restore")
    def restore() -> Response:
        return admit(enabled=False)

    @app.get("/<any(healthz, readyz, metrics):_path>")
    def probe(_path: str) -> WSGIApplication:
        return probes

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        if isinstance(error, RequestEntityTooLarge):
            return _text(f"the body is larger than the limit of {MAX_BODY_BYTES} bytes", 413)
        return _text(error.name, error.code or 500)

    return app


def _body() -> bytes:
    """Straight from gunicorn, which has checked the framing. Flask's limit would cut a chunked body short."""
    environ = request.environ
    if (length := int(environ.get("CONTENT_LENGTH") or 0)) > MAX_BODY_BYTES:
        raise RequestEntityTooLarge
    body: bytes = environ["wsgi.input"].read(length or MAX_BODY_BYTES + 1)
    if len(body) > MAX_BODY_BYTES:
        raise RequestEntityTooLarge
    return body


def _text(message: str, status: int) -> Response:
    return Response(f"{message}\n", status, content_type="text/plain; charset=utf-8")
