"""Requests with no job in them pass through, and only what is listed goes upstream."""

import json
import re
import subprocess

import pytest

from support import T0, ApiError, Jobscope, Series, VictoriaMetrics, labels, only
from support.process import free_port
from support.tap import drop, relay

TIMES = [T0 + 10 * i for i in range(400)]
SPAN = {"start": T0, "end": TIMES[-1]}
SERIES = [Series(labels(name, node=f"n{node}"), TIMES, [1000 * node + i for i in range(400)])
          for name in ("load", "heat") for node in range(50)]


@pytest.fixture(scope="module", autouse=True)
def stored(victoria):
    victoria.load(SERIES)


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("path, params", [
    ("/api/v1/query", {"query": 'load{node=~"n1|n2"} + 1', "time": T0 + 15.5}),
    ("/api/v1/query_range", {"query": "load", "step": 10, "nocache": 1, **SPAN}),
    ("/api/v1/export", {"match[]": 'load{node="n7"}', **SPAN}),
    ("/api/v1/export/native", {"match[]": 'load{node="n7"}', **SPAN}),
    ("/api/v1/export/csv", {"match[]": 'load{node="n7"}', "format": "node,__value__", **SPAN}),
    ("/api/v1/label/node/values", SPAN),
    ("/api/v1/series/count", {}),
    ("/api/v1/rules", {}),
    ("/api/v1/alerts", {}),
    ("/federate", {"match[]": 'load{node="n7"}', **SPAN}),
])
def test_reply_is_the_upstreams_own(victoria, jobscope, method, path, params):
    direct = victoria.request("GET", path, params=params)
    relayed = jobscope.request(method, path, **{"params" if method == "GET" else "data": params})
    assert direct.ok and direct.content
    ours, theirs = (re.sub(rb'"executionTimeMsec":\d+', b"", r.content) for r in (relayed, direct))
    assert (relayed.status_code, ours) == (200, theirs)
    assert relayed.headers["Content-Type"] == direct.headers["Content-Type"]


def test_parameters_of_the_url_and_of_the_form_are_both_used(jobscope):
    reply = jobscope.request("POST", "/api/v1/series", params={"match[]": 'load{node="n1"}'},
                             data={"match[]": 'heat{node="n2"}', **SPAN})
    assert sorted(reply.json()["data"], key=lambda s: s["node"]) == [
        {"__name__": "load", "node": "n1"}, {"__name__": "heat", "node": "n2"}]


def test_post_with_everything_in_the_url_works_as_vmalert_sends_it(jobscope):
    reply = jobscope.request("POST", "/api/v1/query", params={"query": "count(load)", "time": T0},
                             headers={"Content-Type": "application/json"})
    assert reply.json()["data"]["result"][0]["value"] == [T0, "50"]


def test_promtool_can_query(jobscope):
    output = subprocess.run(["promtool", "query", "instant", "-o", "json", f"--time={T0}",
                             jobscope.url, 'load{node="n3"}'], capture_output=True, check=True)
    assert json.loads(output.stdout)[0]["value"] == [T0, "3000"]


def test_upstream_url_may_have_a_path_prefix():
    with VictoriaMetrics("-http.pathPrefix=/select/0/prometheus") as victoria:
        victoria.load(SERIES[:2])
        with Jobscope(victoria.url + "/") as jobscope:
            assert only(jobscope.query("sum(load)", T0)) == 1000
            assert jobscope.request("GET", "/-/ready").status_code == 200


def test_bad_query_is_prometheus_bad_data(jobscope):
    with pytest.raises(ApiError) as failure:
        jobscope.query("sum(load", T0)
    assert (failure.value.status, failure.value.type) == (400, "bad_data")


def test_upstream_that_is_down_is_named_as_the_cause():
    with Jobscope(f"http://127.0.0.1:{free_port()}") as jobscope:
        with pytest.raises(ApiError, match="cannot reach the upstream.*connect") as failure:
            jobscope.query("load", T0)
        assert (failure.value.status, failure.value.type) == (503, "unavailable")


def test_only_listed_parameters_and_no_headers_go_upstream(tap, tapped):
    tapped.request("GET", "/api/v1/query", params={"query": "load", "time": T0, "authKey": "k"},
                   headers={"Authorization": "Bearer mine", "Cookie": "a=b", "X-Other": "1"})
    assert tap.requests[-1].params == {"query": ["load"], "time": [str(T0)]}
    assert set(tap.requests[-1].headers) == {"Host", "User-Agent", "Accept"}


def test_upstream_connection_is_kept_alive(tap, tapped):
    for _ in range(5):
        tapped.get("/api/v1/series/count")
    assert len({r.connection for r in tap.requests if r.path == "/api/v1/series/count"}) == 1


def test_request_has_nothing_of_the_one_before(tap, tapped):
    for _ in range(2):
        tapped.request("POST", "/api/v1/query", data={"query": "load" + " " * 9000, "time": T0})
        assert b"query=load" in tap.requests[-1].body
        tapped.get("/api/v1/series/count")
        last = tap.requests[-1]
        assert (last.method, last.path, last.body) == ("GET", "/api/v1/series/count", b"")


def test_kept_connections_that_close_under_a_request_never_fail_it(tap, tapped):
    seen = set()

    def close_at_second_request(exchange):
        fault = drop if exchange.recorded.connection in seen else relay
        seen.add(exchange.recorded.connection)
        fault(exchange)

    tap.inject(close_at_second_request)
    assert [only(tapped.query("count(load)", T0)) for _ in range(20)] == [50] * 20


def test_writes_deletes_snapshots_and_debug_routes_are_refused(tap, tapped):
    for path in ["/api/v1/write", "/api/v1/import", "/api/v1/import/prometheus", "/write",
                 "/api/v1/admin/tsdb/delete_series", "/snapshot/create", "/debug/pprof/heap",
                 "/internal/force_merge", "/job/1/api/v1/admin/tsdb/delete_series"]:
        for method in ("GET", "POST"):
            reply = tapped.request(method, path, params={"match[]": "load"})
            assert reply.status_code == 403, path
            assert "only reads" in reply.json()["error"]
    assert tap.requests == []


def test_label_name_cannot_steer_the_upstream_path(tap, tapped):
    assert tapped.request("GET", "/api/v1/label/..%2F..%2Fwrite/values").status_code == 400
    assert tap.requests == []


def test_unknown_path_is_404_and_wrong_method_405(jobscope):
    assert jobscope.request("GET", "/api/v1/nothing").json()["errorType"] == "not_found"
    reply = jobscope.request("DELETE", "/api/v1/series")
    assert (reply.status_code, reply.headers["Allow"]) == (405, "GET, HEAD, POST")


def test_doubled_and_final_slashes_are_passed_over(jobscope):
    assert jobscope.get("//api/v1//series/count/") == jobscope.get("/api/v1/series/count")


SCOPES = [("/job/42", {}, {}), ("", {"x-job-id": "42"}, {}), ("", {}, {"jobid": "42"})]


@pytest.mark.parametrize("prefix, headers, params", SCOPES)
def test_scope_empties_or_refuses_what_cannot_keep_to_it(tap, tapped, prefix, headers, params):
    scoped = tapped.under(prefix, headers)
    assert scoped.get("/api/v1/rules", params) == {"groups": []}
    assert scoped.get("/api/v1/alerts", params) == {"alerts": []}
    assert scoped.get("/api/v1/query_exemplars", params, query="test") == []
    with pytest.raises(ApiError, match="cannot be limited to a job"):
        scoped.get("/api/v1/status/tsdb", params)
    assert tap.requests == []


@pytest.mark.parametrize("params, message", [
    ({"jobid": ""}, "job id in the parameter jobid"),
    ({"jobid": "1" * 257}, "1 to 256 bytes"),
    ({"jobid": list(range(17))}, "more than 16 jobs"),
    ({"timeout": "soon"}, '"timeout"'),
])
def test_bad_scope_or_timeout_is_bad_data(jobscope, params, message):
    with pytest.raises(ApiError, match=message) as failure:
        jobscope.get("/api/v1/rules", params)
    assert failure.value.status == 400
