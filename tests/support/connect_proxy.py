"""An HTTP proxy that tunnels to one server, and to nothing else."""

import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import TIMEOUT


class ConnectProxy:
    """Serves inside a `with` block. Whatever a client asks for, it is connected to `target`, a host:port."""

    def __init__(self, target, tls=None):
        """With `tls`, an SSLContext, the proxy itself is reached over HTTPS."""
        self.requests = []
        """Each as (method, target, headers), including those that are no CONNECT and were refused."""
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.requests, self._http.target = self.requests, tuple(target.split(":"))
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


def splice(one, other):
    """Pass bytes both ways until either side closes."""
    peer = {one: other, other: one}
    while data := (source := select.select(list(peer), [], [])[0][0]).recv(65536):
        peer[source].sendall(data)


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        self.server.requests.append((self.command, self.path, dict(self.headers)))
        if self.command != "CONNECT":
            self.send_error(405)
            return
        with suppress(OSError), socket.create_connection(self.server.target, TIMEOUT) as far:
            self.send_response(200)
            self.end_headers()
            splice(self.connection, far)

    do_CONNECT = do_GET = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass
