"""HTTP as clients speak it, well or badly, and the limits on it."""

import contextlib
import resource
import socket
import threading
import time

import pytest

from support import Jobscope, Tap, wait_until
from support.tap import hold, reply
from support.wire import Wire, get, own_metric

RELAYED = "/api/v1/query_exemplars"
FORM = "Content-Type: application/x-www-form-urlencoded\r\n"
HELD_BACK = 128 * 1024
LIMITS = """
limits:
  max_url_bytes: 1KiB
  max_header_bytes: 4KiB
  max_body_bytes: 1000
  head_timeout: 300ms
  body_timeout: 300ms
  idle_timeout: 300ms
"""


def echo(exchange):
    """Answers with the query that arrived."""
    exchange.send(200, exchange.recorded.params["query"][0].encode(), {})


def endless(exchange):
    """Sends until the receiver leaves, and counts what it has taken."""
    exchange.close_connection = True
    exchange.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    try:
        while not exchange.server.stopped:
            exchange.wfile.write(b"10000\r\n" + bytes(65536) + b"\r\n")
            exchange.recorded.reply_bytes += 65536
    finally:
        exchange.recorded.abandoned.set()


def chunked(body, whole=True):
    def fault(exchange):
        exchange.close_connection = not whole
        exchange.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n%s"
                             % (len(body), body, b"0\r\n\r\n" if whole else b""))
    return fault


@pytest.fixture(scope="module")
def shared_tap(victoria):
    with Tap(victoria) as server:
        yield server


@pytest.fixture
def tap(shared_tap):
    shared_tap.reset()
    shared_tap.inject(echo, RELAYED)
    return shared_tap


@pytest.fixture(scope="module")
def jobscope(shared_tap):
    with Jobscope(shared_tap) as server:
        yield server


@pytest.fixture(scope="module")
def strict(shared_tap):
    with Jobscope(shared_tap, config=LIMITS) as server:
        yield server


def numbered(size):
    """Text in which no byte can be lost, added or moved unnoticed."""
    return "_".join(map(str, range(size // 2 + 1)))[:size]


@pytest.mark.parametrize("size", [6000, 100_000, 500_000])
def test_long_url_arrives_intact(tap, jobscope, size):
    assert jobscope.request("GET", RELAYED, params={"query": numbered(size)}).text == numbered(size)


def test_large_form_arrives_intact(tap, jobscope):
    query = numbered(60_000) * 100
    assert jobscope.request("POST", RELAYED, data={"query": query}).text == query


def test_request_split_at_any_byte_arrives_intact(tap, jobscope):
    request = get(RELAYED, query="up_metric{a=\"é;+\"}")
    with Wire(jobscope) as wire, Wire(jobscope) as pacer:
        for split in range(1, len(request)):
            wire.send(request[:split])
            pacer.send(get("/-/healthy"))  # A round trip, in which the first part is read.
            pacer.reply()
            wire.send(request[split:])
            assert wire.reply().body.decode() == "up_metric{a=\"é;+\"}"


def test_pipelined_requests_are_answered_in_order(tap, jobscope):
    requests = [get(RELAYED, query="first"), get("/-/healthy"), get("/nothing"), get("/-/ready"),
                get(RELAYED, method="POST", headers=FORM + "Transfer-Encoding: chunked\r\n")
                + b"6;note=1\r\nquery=\r\n5\r\nfifth\r\n0\r\nTrailer: 1\r\n\r\n",
                get(RELAYED, method="POST", headers=FORM + "Content-Length: 11\r\n")
                + b"query=sixth\r\n"]
    with Wire(jobscope, b"".join(requests) * 3) as wire:
        for _ in range(3):
            replies = [wire.reply() for _ in requests]
            assert [r.status for r in replies] == [200, 200, 404, 200, 200, 200]
            assert [replies[i].body for i in (0, 4, 5)] == [b"first", b"fifth", b"sixth"]


def test_pipeline_longer_than_the_read_ahead_is_answered_in_full(tap, jobscope):
    requests = b"".join(get(RELAYED, query=f"{i}_{numbered(9000)}") for i in range(40))
    with Wire(jobscope) as wire:
        threading.Thread(target=wire.send, args=(requests,)).start()
        assert [int(wire.reply().body.split(b"_")[0]) for _ in range(40)] == list(range(40))


def test_short_replies_that_fill_the_socket_arrive_whole(tap, jobscope):
    body = numbered(30_000)
    tap.inject(reply(200, body))
    with Wire(jobscope, get(RELAYED) * 400) as wire:
        seen = [None]
        while seen[-1] != len(tap.requests):
            seen.append(len(tap.requests))
            time.sleep(0.3)
        assert all(wire.reply().body.decode() == body for _ in range(400))


@pytest.mark.parametrize("fault", [reply(200, "small"), chunked(bytes(500_000))])
def test_head_has_no_body(tap, jobscope, fault):
    tap.inject(fault, times=1)
    with Wire(jobscope, get(RELAYED, method="HEAD") + get(RELAYED, query="next")) as wire:
        assert wire.head().status == 200
        assert wire.reply().body == b"next"


def test_http_1_0_gets_no_chunks_and_stays_open_only_if_asked(tap, jobscope):
    body = numbered(500_000).encode()
    keep_alive = "Connection: keep-alive\r\n"
    with Wire(jobscope, get(RELAYED, "1.0", query="once")) as wire:
        assert wire.reply().body == b"once" and wire.is_closed()
    with Wire(jobscope, get(RELAYED, "1.0", keep_alive, query="first")) as wire:
        assert wire.reply().body == b"first"
        tap.inject(chunked(body))
        wire.send(get(RELAYED, "1.0", keep_alive))
        streamed = wire.reply()
        assert "transfer-encoding" not in streamed.headers and streamed.body == body


def test_client_that_expects_100_gets_it_before_the_body(tap, jobscope):
    headers = FORM + "Expect: 100-continue\r\nContent-Length: 7\r\n"
    with Wire(jobscope, get(RELAYED, method="POST", headers=headers)) as wire:
        for query in b"x", b"y":
            assert wire.head().status == 100
            wire.send(b"query=" + query + get(RELAYED, method="POST", headers=headers))
            assert wire.reply().body == query


@pytest.mark.parametrize("data, status, cause", [
    (b"hello\r\n\r\n", 400, "first line"),
    (b"GET /api/v1/query?query=a b HTTP/1.1\r\n\r\n", 400, "%20"),
    (get("/", headers="Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"), 400, "more than one"),
    (get("/", headers="Transfer-Encoding: chunked\r\n") + b"xyz\r\n", 400, "chunk"),
    (get("/", query="x" * 200_000), 414, "1024 bytes"),
    (get("/", headers=f"A: {'x' * 5000}\r\n"), 431, "4096 bytes"),
    (get("/", headers="A: 1\r\n" * 300), 431, "200 headers"),
    (get("/", headers="Content-Length: 3000000\r\n") + bytes(3_000_000), 413, "1000 bytes"),
    (get("/", headers="Content-Length: 1001\r\nExpect: 100-continue\r\n"), 413, "1000 bytes"),
    (b"GET / HTTP/1.1\r\nHost", 408, "head"),
    (get("/", headers="Content-Length: 5\r\n") + b"x", 408, "body"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_unreadable_request_gets_a_prometheus_error_and_is_closed(strict, data, status, cause):
    with Wire(strict, data) as wire:
        refusal = wire.reply()
        assert refusal.status == status
        assert refusal.json()["status"] == "error" and cause in refusal.json()["error"]
        assert wire.is_closed()


def test_body_of_exactly_the_limit_is_taken(tap, strict):
    assert strict.request("POST", RELAYED, data={"query": "x" * 994}).text == "x" * 994


def test_bad_escape_is_refused_and_the_connection_lives_on(jobscope):
    with Wire(jobscope, get(RELAYED + "?query=5%2") + get("/-/healthy")) as wire:
        assert "%25" in wire.reply().json()["error"]
        assert wire.reply().status == 200


def test_silent_and_idle_connections_are_closed(strict):
    with Wire(strict) as silent, Wire(strict, get("/-/healthy")) as idle:
        assert idle.reply().status == 200
        assert silent.is_closed() and idle.is_closed()


def test_waiting_for_the_upstream_is_not_idle(tap, strict):
    release = threading.Event()
    tap.inject(hold(release))
    with Wire(strict, get("/api/v1/rules")) as waiting:
        for _ in range(2):
            with Wire(strict) as idle:
                assert idle.is_closed()
        release.set()
        assert waiting.reply().status == 200


def test_client_that_leaves_cancels_its_upstream_request(tap, jobscope):
    tap.inject(hold())
    with Wire(jobscope, get(RELAYED)):
        wait_until(lambda: tap.requests)
    assert tap.requests[0].abandoned.wait(30)


def test_clients_that_leave_at_any_byte_leave_nothing_behind(tap, jobscope):
    request = get(RELAYED, method="POST", headers=FORM + "Content-Length: 7\r\n") + b"query=x"
    for sent in range(len(request) + 1):
        Wire(jobscope, request[:sent]).close()
    wait_until(lambda: own_metric(jobscope, "http_connections") == 1)
    assert own_metric(jobscope, "upstream_requests_in_flight") == 0


def test_half_closed_client_still_gets_an_immediate_reply(jobscope):
    with Wire(jobscope, get("/-/healthy")) as wire:
        wire.socket.shutdown(socket.SHUT_WR)
        assert wire.reply().status == 200


def test_relay_is_held_to_the_clients_pace(tap, jobscope):
    tap.inject(endless)
    with Wire(jobscope, get(RELAYED)) as wire:
        wire.head()
        for megabytes in range(1, 100):
            assert len(wire.file.read(1 << 20)) == 1 << 20
            jobscope.request("GET", "/-/healthy")
            # All but about 1 MiB of what may be under way is in the two sockets' buffers.
            assert tap.requests[0].reply_bytes >> 20 < megabytes + 60
    assert tap.requests[0].abandoned.wait(30)


def test_client_that_stops_reading_is_dropped(tap):
    tap.inject(endless)
    with Jobscope(tap, config="limits: {write_timeout: 200ms}") as jobscope:
        with Wire(jobscope, get(RELAYED)) as wire:
            head = wire.head()
            assert tap.requests[0].abandoned.wait(30)
            assert tap.requests[0].reply_bytes < 60 << 20
            with pytest.raises(ConnectionError):
                wire.body(head)


@pytest.mark.parametrize("version", ["1.0", "1.1"])
@pytest.mark.parametrize("size", [0, 4096, HELD_BACK - 1, HELD_BACK + 1, 300_000, 2_999_999])
@pytest.mark.parametrize("has_length", [True, False])
def test_cut_reply_is_an_error_or_a_broken_connection(tap, jobscope, version, size, has_length):
    if has_length:
        tap.inject(lambda exchange: exchange.send(200, bytes(3_000_000), {}, only_bytes=size))
    else:
        tap.inject(chunked(bytes(size + 1), whole=False))
    with Wire(jobscope, get(RELAYED, version)) as wire:
        if size < HELD_BACK:
            assert "cut short" in wire.reply().json()["error"]
        else:
            with pytest.raises(ConnectionError):
                wire.reply()


def test_huge_failure_of_the_upstream_becomes_a_short_error(tap, jobscope):
    tap.inject(reply(500, "x" * 5_000_000))
    failure = jobscope.request("GET", RELAYED)
    assert failure.json()["status"] == "error" and len(failure.content) < 2000


def test_relay_times_out_and_cancels(tap, jobscope):
    tap.inject(hold())
    failure = jobscope.request("GET", RELAYED, params={"timeout": "0.3"})
    assert (failure.status_code, failure.json()["errorType"]) == (503, "timeout")
    assert wait_until(lambda: tap.requests)[0].abandoned.wait(30)


def test_timeout_parameter_is_capped_by_the_setting(tap):
    tap.inject(hold())
    with Jobscope(tap, "--query-timeout", "100ms") as jobscope:
        assert "within 0.1 s" in jobscope.request("GET", RELAYED, params={"timeout": "1h"}).text


def test_connection_over_the_limit_gets_503(tap):
    with Jobscope(tap, config="limits: {max_connections: 2}") as jobscope:
        with Wire(jobscope, get("/-/healthy")) as a, Wire(jobscope, get("/-/healthy")) as b:
            assert a.reply().status == b.reply().status == 200
            assert "limit of 2 connections" in jobscope.request("GET", "/-/healthy").text
        wait_until(lambda: jobscope.request("GET", "/-/healthy").ok)


def test_request_over_the_memory_limit_is_refused_and_the_server_lives_on(tap):
    with Jobscope(tap, "--memory-limit", "2MiB") as jobscope:
        for size in (400_000, 900_000, 5_000_000):
            failure = jobscope.request("POST", RELAYED, data={"query": "x" * size})
            assert failure.status_code in (422, 503) and "memory" in failure.json()["error"]
        assert jobscope.request("GET", RELAYED, params={"query": "small"}).text == "small"


def test_service_resumes_after_running_out_of_descriptors(tap):
    with Jobscope(tap, config="server: {loops: 2}") as jobscope:
        assert own_metric(jobscope, "http_accept_failures_total") == 0
        assert jobscope.request("GET", "/nothing").status_code == 404
        limits = resource.prlimit(jobscope.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(jobscope.process.pid, resource.RLIMIT_NOFILE, (48, limits[1]))
        with contextlib.ExitStack() as stack:
            wires = [stack.enter_context(Wire(jobscope)) for _ in range(60)]
            jobscope.wait_for_log("cannot accept connections")
            assert jobscope.request("GET", RELAYED, params={"query": "x"}).status_code == 503
            for wire in wires[:-1]:
                wire.close()
            wires[-1].send(get("/-/healthy"))
            assert wires[-1].reply().status == 200
        wait_until(lambda: jobscope.request("GET", RELAYED, params={"query": "x"}).text == "x")
        assert jobscope.log.count("cannot accept connections") <= 4
        resource.prlimit(jobscope.process.pid, resource.RLIMIT_NOFILE, limits)
