"""Stands in for OAP's gRPC port. It answers every call with an empty message, and notes who has registered."""

from concurrent.futures import ThreadPoolExecutor

import grpc

REGISTRATION = "/skywalking.v3.ManagementService/reportInstanceProperties"


class Collector(grpc.GenericRpcHandler):
    def __init__(self, address):
        self.instances = set()
        """Each as the names of its service and of itself."""
        self._server = grpc.server(ThreadPoolExecutor(16), [self])
        self._server.add_insecure_port(address)

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()

    def service(self, call):
        def answer(messages, _context):
            for message in messages:
                if call.method == REGISTRATION:
                    self.instances.add(_first_two_strings(message))
            return b""

        return grpc.stream_unary_rpc_method_handler(answer)


def _first_two_strings(message):
    """In protocol buffers, a string under 128 bytes follows one byte for its field and one for its length."""
    first = message[2 : 2 + message[1]]
    rest = message[2 + len(first) :]
    return first.decode(), rest[2 : 2 + rest[1]].decode()
