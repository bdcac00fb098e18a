"""Something for the controller to download, so that a tour needs no network."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from kubegraft.sandbox.processes import LOOPBACK


@contextmanager
def serving(name: str, body: bytes) -> Iterator[str]:
    """The URL of one file on loopback."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response_only(200)  # unlike send_response, this prints nothing
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}/{name}"
        finally:
            server.shutdown()
