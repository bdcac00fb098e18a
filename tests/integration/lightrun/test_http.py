"""The webhook's HTTP: framing, limits, and clients that stall."""

import http.client
import resource
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import orjson
import pytest

from kubegraft.sandbox.processes import LOOPBACK
from tests.support.lightrun import container, workload
from tests.support.reviews import connect, post, review, trust
from tests.support.waiting import eventually
from webhook.connection import LARGE_BODY_BYTES, MAX_BODY_BYTES, MAX_HEAD_BYTES
from webhook.worker import MAX_CONNECTIONS

LARGE = review(workload(container(args=["x" * 4 * LARGE_BODY_BYTES])), "default")


def request(body, path="/mutate", *headers):
    lines = [f"POST {path} HTTP/1.1", "Host: a", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


def answer(stream):
    """The status, headers and body of the next response."""
    status, headers = int(stream.readline().split()[1]), http.client.parse_headers(stream)
    return status, headers, stream.read(int(headers.get("Content-Length", 0)))


@pytest.fixture
def dial(cluster, operator):
    """Opens a TLS connection, as a file."""
    context = trust(cluster.plane.client)
    with ExitStack() as stack:

        def opened(first_words=b"", port=operator.webhook_port):
            plain = socket.create_connection((LOOPBACK, port), timeout=60)
            secured = stack.enter_context(context.wrap_socket(plain, server_hostname=LOOPBACK))
            secured.sendall(first_words)
            return secured, stack.enter_context(secured.makefile("rb"))

        yield opened


@pytest.fixture
def connection(cluster, operator):
    with closing(connect(cluster.plane.client, operator.webhook_port)) as connection:
        yield connection


@pytest.fixture
def second(cluster, operator):
    """Another webhook and its port. It reads one large review at a time."""
    port = cluster.supervisor.free_port()
    replica = operator.launch("webhook", f"webhook-{port}", KUBEGRAFT_PORT=str(port), KUBEGRAFT_THREADS="1").start()
    yield replica, port
    assert replica.process.stop() == 0
    assert "Traceback" not in replica.process.log.read_text()


def test_a_body_past_the_limit_gets_a_413_without_being_sent(connection):
    status, text = post(connection, None, **{"Content-Length": str(MAX_BODY_BYTES + 1)})
    assert status == 413
    assert str(MAX_BODY_BYTES).encode() in text


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_sends_such_a_body_anyway_hears_the_413(connection, chunked):
    pieces = [b" " * 2**20] * 33
    assert post(connection, iter(pieces) if chunked else b"".join(pieces))[0] == 413


def test_a_review_may_come_in_chunks(connection):
    status, text = post(connection, iter([LARGE[:10], LARGE[10:]]))
    assert (status, orjson.loads(text)["response"]["uid"]) == (200, "1234")


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (b"\x00\x01 hello\r\n\r\n", 400),
        (request(b"{}", "/mutate", "Transfer-Encoding: chunked"), 400),
        (request(b"{}", "/mutate", "Content-Length: 3"), 400),
        (b"POST /mutate HTTP/1.1\r\nContent-Length: -1\r\n\r\n", 400),
        (b"GET /healthz HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n", 400),
        (b"GET /healthz HTTP/1.1\r\nX: " + b"x" * MAX_HEAD_BYTES, 431),
        (request(b"{}", "/mutate", "X: " + "x" * MAX_HEAD_BYTES), 431),
        (request(b"{}", "/elsewhere"), 404),
        (b"GET /mutate HTTP/1.1\r\n\r\n", 405),
        (b"GET /%ff%00//x HTTP/1.1\r\n\r\n", 404),
    ],
    ids=range(10),
)
def test_a_bad_request_is_told_so(dial, words, status):
    assert answer(dial(words)[1])[0] == status


def test_a_client_that_asks_first_is_told_to_go_on(dial):
    body = review(workload(), "default")
    client, stream = dial(request(body, "/mutate", "Expect: 100-continue").removesuffix(body))
    assert answer(stream)[0] == 100
    client.sendall(body)
    assert answer(stream)[0] == 200


def test_answers_keep_the_order_of_their_requests_though_some_wait_for_a_lookup(dial):
    uids = [str(number) for number in range(20)]
    paths = ["/mutate", "/restore"] * 10
    _, stream = dial(
        b"".join(request(review(workload(), "default", uid=uid), path) for uid, path in zip(uids, paths, strict=True))
    )
    assert [orjson.loads(answer(stream)[2])["response"]["uid"] for _ in uids] == uids


def test_silent_clients_past_the_limit_lock_nobody_out(dial, operator):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    probe = b"GET /readyz HTTP/1.1\r\n\r\n"
    regular, its_answers = dial(probe)
    assert answer(its_answers)[0] == 200
    _, silent = dial()
    for first_words in (
        b"",
        b"POST /mutate HTTP/1.1\r\nHo",
        request(b"{}")[:-1],
        b"GET /healthz HTTP/1.0\r\n\r\n",
    ) * 10:
        dial(first_words)
    with ExitStack() as stack:
        for _ in range(MAX_CONNECTIONS):
            stack.enter_context(socket.create_connection((LOOPBACK, operator.webhook_port), timeout=60))
        assert answer(dial(probe)[1])[0] == 200
        regular.sendall(probe)
        assert answer(its_answers)[0] == 200
        with suppress(ConnectionResetError):
            assert silent.read() == b""


def test_newcomers_get_in_together_when_every_place_is_taken_and_files_are_few(cluster, operator, dial):
    port, probe = cluster.supervisor.free_port(), b"GET /readyz HTTP/1.1\r\n\r\n"
    launched = operator.launch("webhook", f"webhook-{port}", KUBEGRAFT_PORT=str(port))
    process = launched.process
    process.stop(signal.SIGKILL)
    process.command[:0] = ["sh", "-c", 'ulimit -n 80 && exec "$@"', "sh"]
    launched.start()
    for _ in range(100):
        assert answer(dial(probe, port)[1])[0] == 200
    with ThreadPoolExecutor(10) as pool:
        assert list(pool.map(lambda _: answer(dial(probe, port)[1])[0], range(10))) == [200] * 10
    assert process.stop() == 0


def test_a_large_review_that_stalls_holds_up_no_small_one_and_is_cut_off(dial, second):
    _, port = second
    _, stalled = dial(request(LARGE)[:-1], port)
    assert answer(dial(request(review(workload(), "default")), port)[1])[0] == 200
    with suppress(ConnectionResetError):
        assert stalled.read() == b""
    assert answer(dial(request(LARGE), port)[1])[0] == 200


def test_large_reviews_take_turns_and_all_are_answered(dial, second):
    _, port = second
    words = request(LARGE)
    clients = [dial(words[: 2 * LARGE_BODY_BYTES], port) for _ in range(6)]
    with ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(lambda each: each[0].sendall(words[2 * LARGE_BODY_BYTES :]), clients))
    assert [answer(stream)[0] for _, stream in clients] == [200] * 6


def test_on_sigterm_a_review_under_way_is_answered_and_its_connection_closed(dial, second):
    replica, port = second
    words = request(review(workload(), "default"))
    client, stream = dial(words + words[:-1], port)
    assert answer(stream)[1]["Connection"] == "keep-alive"
    _, idle = dial(b"", port)
    replica.process.signal(signal.SIGTERM)
    with suppress(ConnectionResetError):
        assert idle.read() == b""
    with pytest.raises(ConnectionRefusedError):
        dial(b"", port)
    client.sendall(words[-1:])
    status, headers, _ = answer(stream)
    assert (status, headers["Connection"]) == (200, "close")
    eventually(lambda: not replica.process.running)
