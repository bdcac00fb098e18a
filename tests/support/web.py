"""A loopback HTTP server whose answers a test decides."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Site:
    def __init__(self, port, scheme="http"):
        self.port, self.url = port, f"{scheme}://127.0.0.1:{port}"
        self.routes = {}
        """By path: a body, a (status, headers, body) triple, or a function that is given the handler."""
        self.requests = []
        """Each as (method, path, headers, body)."""

    def put(self, path, answer):
        self.routes[path] = answer
        return self.url + path


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        site = self.server.site
        body = self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        site.requests.append((self.command, self.path, dict(self.headers), body))
        answer = site.routes.get(self.path.partition("?")[0], (404, {}, b"not here"))
        with suppress(ConnectionError):
            if callable(answer) and (answer := answer(self)) is None:
                return
            status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
            body = body.encode() if isinstance(body, str) else body
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    do_CONNECT = do_GET = do_HEAD = do_POST = answer

    def log_message(self, *_):
        pass


@contextmanager
def serving(port=0, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", port), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.site = Site(server.server_port, "https" if tls else "http")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.site
        finally:
            server.shutdown()
