"""A loopback TCP relay in front of the sandbox's API server, which a test can slow down, make go quiet or cut."""

import socket
import threading
import time
from contextlib import suppress

from kube import manifests
from kubegraft.sandbox.processes import LOOPBACK


class Relay:
    def __init__(self, port):
        self._target, self._listener = (LOOPBACK, port), socket.create_server((LOOPBACK, 0))
        self._sockets, self._muted = [], set()
        self.refusing = False
        self.delay = 0
        """The seconds for which whatever a client sends is held back."""
        threading.Thread(target=self._accept, daemon=True).start()

    def kubeconfig(self, original):
        """A copy of a kubeconfig that goes through the relay."""
        (config,) = manifests.load_all(original.read_text())
        port = self._listener.getsockname()[1]
        config["clusters"][0]["cluster"]["server"] = f"https://{LOOPBACK}:{port}"
        (path := original.with_name(f"relay-{port}.kubeconfig")).write_text(manifests.dump(config))
        return str(path)

    def mute(self):
        """The open connections stay open, and carry nothing more."""
        self._muted.update(self._sockets)

    def cut(self):
        """Drop the open connections, and new ones until `refusing` is cleared."""
        self.refusing = True
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        for each in (self._listener, *self._sockets):
            each.close()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                try:
                    if self.refusing:
                        raise ConnectionRefusedError
                    server = socket.create_connection(self._target)
                except OSError:
                    client.close()
                    continue
                self._sockets += client, server
                for source, sink in ((client, server), (server, client)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=(source, sink, source is client), daemon=True).start()

    def _pump(self, source, sink, is_request):
        with suppress(OSError):
            while data := source.recv(65536):
                if is_request:
                    time.sleep(self.delay)
                if source not in self._muted:
                    sink.sendall(data)
        if source not in self._muted:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)
