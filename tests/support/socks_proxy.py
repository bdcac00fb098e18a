"""A SOCKS5 proxy, as `ssh -D` gives, that leads to one loopback port whatever is asked for."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from tests.support.connect_proxy import splice
from tests.support.waiting import TIMEOUT

_BY_NAME = 3


class _Handler(BaseRequestHandler):
    def take(self, count):
        return self.request.recv(count, socket.MSG_WAITALL)

    def handle(self):
        self.take(self.take(2)[1])  # the ways to log in, of which we need none
        self.request.sendall(b"\x05\x00")
        host = self.take(self.take(1)[0] if self.take(4)[3] == _BY_NAME else 4)
        self.take(2)  # the port
        self.server.hosts.append(host)
        with suppress(OSError), socket.create_connection(self.server.target, TIMEOUT) as far:
            self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
            splice(self.request, far)


@contextmanager
def socks_proxy(port):
    """Gives its URL, and a list of the hosts that clients ask for."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.target, server.hosts, server.daemon_threads = ("127.0.0.1", port), [], True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"socks5://127.0.0.1:{server.server_address[1]}", server.hosts
        finally:
            server.shutdown()
