"""Flask, less the work that it does on each request for features that the webhook lacks.

That saves about a tenth of a review's time. Only Flask's and Werkzeug's public methods are overridden.
"""

from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Request, Response
from flask.sessions import NullSession, SessionInterface, SessionMixin
from werkzeug.routing import MapAdapter


class _NoSessions(SessionInterface):
    _SESSION = NullSession()

    def open_session(self, app: Flask, request: Request) -> SessionMixin:
        return self._SESSION


class LeanFlask(Flask):
    """It has no sessions, no async views, and no routes that depend on the host."""

    session_interface = _NoSessions()

    def __init__(self, name: str) -> None:
        super().__init__(name, static_folder=None)
        self._adapters: dict[tuple[str, str], MapAdapter] = {}

    def create_url_adapter(self, request: Request | None) -> MapAdapter | None:
        if request is None:
            return None
        route = request.method, request.path
        if route in self._adapters:
            return self._adapters[route]
        adapter = self.url_map.bind("kubegraft", default_method=request.method, path_info=request.path)
        if adapter.test():  # so that there are no more of them than routes
            self._adapters[route] = adapter
        return adapter

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        return func


class JsonResponse(Response):
    """A 200 with a body of JSON and no other header."""

    def __init__(self, body: bytes) -> None:
        self._body = body

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        start_response("200 OK", [("Content-Type", "application/json")])
        return [self._body]
