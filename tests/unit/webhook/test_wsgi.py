import gc
import weakref

from webhook.app import create_app
from webhook.connection import Connection, Permits
from webhook.wsgi import Request, call


def test_a_body_that_no_route_reads_is_freed_at_once():
    request = Request(0, b"POST", b"/elsewhere")
    request.body.write(b"{}")
    assert call(create_app(None, None), request)[0].status.startswith("404")
    assert request.body.closed


def test_a_closed_connection_does_not_wait_for_the_collector():
    connection = Connection(None, Permits(1), idle_seconds=1)
    reference = weakref.ref(connection)
    gc.disable()
    try:
        connection.release()
        del connection
        assert reference() is None
    finally:
        gc.enable()
