"""The webhook's routes. They run on the event loop, so none may wait."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from wsgiref.types import WSGIApplication

from flask import Flask, Response, request
from prometheus_client import Histogram
from werkzeug.exceptions import HTTPException

from kube import duration
from webhook.cache import LONGEST_WAIT
from webhook.lean_flask import JsonResponse, LeanFlask
from webhook.review import MalformedReview, Review, Reviewer
from webhook.wsgi import BODY_LATER, RECEIVED_AT

_DURATION = Histogram(
    "kubegraft_admission_duration_seconds",
    "Time taken to answer a review.",
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5),
)


def create_app(reviewer: Reviewer, probes: WSGIApplication) -> Flask:
    app = LeanFlask(__name__)

    def admit(answer: Callable[[Review], bytes | Awaitable[bytes]]) -> Response:
        environ = request.environ
        try:
            review = Review.parse(environ["wsgi.input"].read())
        except MalformedReview as error:
            return _text(f"not an AdmissionReview: {error}", 400)
        body = answer(review)
        if isinstance(body, bytes):
            _DURATION.observe(time.monotonic() - environ[RECEIVED_AT])
            return JsonResponse(body)
        environ[BODY_LATER] = _timed(body, environ[RECEIVED_AT])
        return JsonResponse(b"")

    # The API server tells the webhook whether a namespace has opted in by which of these two it calls.
    @app.post("/mutate")
    def mutate() -> Response:
        return admit(lambda review: reviewer.answer(review, _deadline, enabled=True))

    @app.post("/restore")
    def restore() -> Response:
        return admit(lambda review: reviewer.answer(review, _deadline, enabled=False))

    @app.post("/pods")
    def pods() -> Response:
        return admit(reviewer.answer_about_pod)

    @app.post("/skywalking")
    def skywalking() -> Response:
        return admit(lambda review: reviewer.answer_for_skywalking(review, _deadline))

    @app.get("/<any(healthz, readyz, metrics):_path>")
    def probe(_path: str) -> WSGIApplication:
        return probes

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return _text(error.name, error.code or 500)

    return app


def _deadline() -> float:
    """The API server says in the URL how long it will wait. Half of that is left for the answer to reach it."""
    wait = LONGEST_WAIT
    with suppress(ValueError):
        wait = min(wait, duration.seconds(request.args.get("timeout", "")) / 2)
    received_at: float = request.environ[RECEIVED_AT]
    return received_at + wait


async def _timed(later: Awaitable[bytes], received_at: float) -> bytes:
    body = await later
    _DURATION.observe(time.monotonic() - received_at)
    return body


def _text(message: str, status: int) -> Response:
    return Response(f"{message}\n", status, content_type="text/plain; charset=utf-8")
