"""The summariser, and what queries get from its store."""

import json
import re
import signal
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest

from support import T0, Job, Jobscope, Series, Tap, VictoriaMetrics, labels, only, wait_until
from support.summaries import fill_store, import_sacct, wait_for_summaries
from support.tap import relay
from support.wire import own_metric

UTILIZATION = "rocm_utilization_percentage"
BY_USER = "sum by (user) (last_over_time(job_gpu_used_seconds[30d]))"
LATER = T0 + 20 * 86400
SUMMARISED = ('{__name__=~"job_(info|.*_time_seconds|duration_seconds|runs|nodes|gpus|'
              '(cpu|gpu|memory).*_seconds|usage_ratio|finding)", __name__!~"job_(iter|phase).*"}')


def busy_job(jobid, percent, **more):
    return Job(jobid, [f"node-{jobid}"], gpu={UTILIZATION: percent}, **more)


JOBS = [busy_job("1", 50), busy_job("2", 100, start=T0 + 86400),
        busy_job("3", 10, user="bob", duration=1800),
        busy_job("3", 10, user="bob", start=T0 + 7200)]
USED = {"alice": 2 * 600 * 1.5, "bob": 2 * 2400 * 0.1}


@pytest.fixture(scope="module")
def data_dir(victoria, tmp_path_factory):
    """A store with the summaries of JOBS."""
    folder = tmp_path_factory.mktemp("store")
    victoria.load(*(job.series() for job in JOBS))
    with Jobscope(victoria, f"--data-dir={folder}") as server:
        wait_for_summaries(server, 3)
        assert re.search(r"msg=summarised jobs=3 stored=3", server.log)
    return folder


@pytest.fixture(scope="module")
def emptied(data_dir):
    """A proxy with that store, whose upstream has dropped everything."""
    with VictoriaMetrics() as upstream, Jobscope(upstream, f"--data-dir={data_dir}") as server:
        yield server


def rows(folder, sql):
    with closing(sqlite3.connect(folder / "jobscope.db")) as database:
        return database.execute(sql).fetchall()


def test_summarised_jobs_are_answered_without_reading_samples(data_dir, tap):
    with Jobscope(tap, f"--data-dir={data_dir}") as server:
        assert server.query(BY_USER, LATER).by("user") == pytest.approx(USED)
        assert len(server.get("/api/v1/jobs")["jobs"]) == 3
        wait_for_summaries(server, 3)
        assert own_metric(server, "summaries_written_total") == 0
    exports = [request.text for request in tap.requests if "export" in request.path]
    assert not [text for text in exports if "rmsjob_info" in text or UTILIZATION in text]


@pytest.mark.parametrize("query", [SUMMARISED, "count_over_time(job_info[10m])",
                                   'job_usage_ratio{stat="peak", user!="bob"}',
                                   'job_gpu_used_seconds{jobid=~"1|3"}'])
def test_summaries_give_what_the_samples_gave(emptied, jobscope, query):
    for start in T0 - 300, T0 + 86000:
        stored, computed = (server.query_range(query, start, start + 9000, 70)
                            for server in (emptied, jobscope))
        assert stored == computed != {} and not stored.warnings


def test_lists_outlive_the_samples(emptied):
    span = {"match[]": "job_info", "start": T0, "end": LATER}
    assert emptied.get("/api/v1/label/jobid/values", span) == ["1", "2", "3"]
    assert emptied.get("/api/v1/label/user/values", span) == ["alice", "bob"]
    assert len(emptied.get("/api/v1/series", span)) == 3
    listed, = emptied.get("/api/v1/jobs", user="bob")["jobs"]
    assert (listed["jobid"], listed["nodes"], listed["duration_seconds"]) == ("3", 1, 2400)
    assert listed["usage"]["gpu"] == pytest.approx({"mean": 0.1, "peak": 0.1})
    assert listed["usage"]["cpu"] is None
    assert listed["worst_finding"] == {
        "finding": "gpu_underused", "severity": "warning", "title": "GPUs underused"}


def test_a_named_job_outlives_its_samples(emptied):
    job = emptied.get("/api/v1/jobs/3")
    assert (job["user"], job["gpus"], job["gpu_arch"]) == ("bob", 2, "MI300X")
    assert job["runs"] == [{"start": T0, "end": T0 + 1800}, {"start": T0 + 7200, "end": T0 + 7800}]
    assert emptied.under("/job/1").query_range("job_gpu_used_seconds")
    assert "no longer has the samples" in emptied.request("GET", "/api/v1/jobs/3/report").text
    gone = emptied.query('job_stat{jobid="1"}', LATER)
    assert not gone and "only its summary is left" in gone.warnings[0]


def test_job_list_computes_usage_only_on_request(jobscope, data_dir):
    assert "usage" not in jobscope.get("/api/v1/jobs", user="bob")["jobs"][0]
    listed, = jobscope.get("/api/v1/jobs", user="bob", usage=1)["jobs"]
    assert listed["usage"]["gpu"]["mean"] == pytest.approx(0.1)
    assert jobscope.request("GET", "/api/v1/jobs?usage=1&limit=201").status_code == 400


def test_a_user_sees_only_their_own_summaries(emptied, data_dir, victoria):
    with Jobscope(victoria, f"--data-dir={data_dir}", "--user-header=X-User") as server:
        bob = server.under(headers={"X-User": "bob"})
        assert bob.query(BY_USER, LATER).by("user") == pytest.approx({"bob": USED["bob"]})
        assert not bob.query('job_gpu_used_seconds{jobid="1"}', LATER)
        assert bob.request("GET", "/api/v1/jobs/1").status_code == 404
        assert [job["jobid"] for job in bob.get("/api/v1/jobs")["jobs"]] == ["3"]
        report = bob.get("/api/v1/fleet", end=LATER, min_node_hours=0)
        assert [user["name"] for user in report["top"]["users"]] == ["bob"]
        assert report["jobs"] == {"counted": 1, "running": 0, "too_small": 0, "unsummarised": 0}


def stored_gpu_seconds(folder):
    return dict(rows(folder, """
        SELECT jobid, value FROM summaries JOIN summary_values ON summary = summaries.id
        JOIN summary_series ON series = summary_series.id
        WHERE summary_series.name = 'job_gpu_used_seconds'"""))


def without_second_card(job):
    return [series for series in job.series()
            if (series.labels["__name__"], series.labels.get("card")) != (UTILIZATION, "1")]


def test_late_samples_are_summarised_again(tmp_path):
    """Those of the last day unasked, and older ones after a flush."""
    def uneven(node, card, t):
        return 100 * card

    young = busy_job("young", uneven, start=int(time.time()) - 7200)
    old = busy_job("old", uneven)
    config = "cache: {final_after: 1s}"
    with VictoriaMetrics() as upstream:
        upstream.load(without_second_card(young), without_second_card(old))
        with Jobscope(upstream, f"--data-dir={tmp_path}", config=config) as server:
            wait_for_summaries(server, 2)
            assert stored_gpu_seconds(tmp_path) == {"young": 0, "old": 0}
            upstream.load(young.series(), old.series())
            wait_until(lambda: stored_gpu_seconds(tmp_path) == {"young": 600, "old": 0}, "one redo")
            server.request("POST", "/-/flush").raise_for_status()
            assert only(server.query(BY_USER, LATER)) == 600
            wait_until(lambda: stored_gpu_seconds(tmp_path) == {"young": 600, "old": 600}, "both")


def test_a_costly_look_for_late_samples_is_not_part_of_every_pass(tmp_path):
    reads = []

    def slowly(exchange):
        reads.append(exchange)
        time.sleep(2)
        relay(exchange)

    def passes():
        return own_metric(server, 'summariser_passes_total{outcome="ok"}')

    with VictoriaMetrics() as upstream, Tap(upstream) as tap:
        upstream.load(busy_job("young", 50, start=int(time.time()) - 7200).series())
        with Jobscope(tap, f"--data-dir={tmp_path}", config="cache: {final_after: 1s}") as server:
            wait_for_summaries(server, 1)
            tap.inject(slowly, "/export", when=lambda request: UTILIZATION in request.text)
            wait_until(lambda: reads, "a look")
            before = passes()
            wait_until(lambda: passes() >= before + 3, "two more passes")
    assert len(reads) == 1


def test_what_retention_has_half_dropped_keeps_its_summary(tmp_path):
    with VictoriaMetrics() as whole, VictoriaMetrics() as half:
        whole.load(busy_job("1", 50, duration=1200).series())
        half.load(busy_job("1", 50, start=T0 + 600).series())
        with Jobscope(whole, f"--data-dir={tmp_path}") as server:
            wait_for_summaries(server, 1)
        with Jobscope(half, f"--data-dir={tmp_path}") as server:
            server.request("POST", "/-/flush").raise_for_status()
            assert only(server.query(BY_USER, LATER)) == 1200
            wait_until(lambda: rows(tmp_path, "SELECT stale FROM summaries") == [(0,)], "the check")
            assert rows(tmp_path, "SELECT state FROM summaries") == [("samples_gone",)]
            assert only(server.query('job_gpu_used_seconds{jobid="1"}', LATER)) == 1200
    assert stored_gpu_seconds(tmp_path) == {"1": 1200}


def test_accounting_data_reaches_a_summary_whose_samples_are_gone(tmp_path):
    with VictoriaMetrics() as upstream, VictoriaMetrics() as empty:
        upstream.load(busy_job("1", 50).series(), Job("2", ["n2"]).series())
        with Jobscope(upstream, f"--data-dir={tmp_path}") as server:
            wait_for_summaries(server, 2)
        import_sacct(tmp_path, "JobID|JobIDRaw|User|Account|JobName|Submit|Start|End|NodeList", [
            f"1_{k}|{k}|alice|physics|solve|{T0 - 90}|{T0}|{T0 + 600}|n{k}" for k in (1, 2)])
        with Jobscope(empty, f"--data-dir={tmp_path}") as server:
            wait_for_summaries(server, 2)
            assert server.query("job_info", T0).by("jobid", "account", "job_name", "gpu_arch") == {
                (jobid, "physics", "solve", "MI300X"): 1 for jobid in "12"}
            assert server.query("job_queue_wait_seconds", T0).by("jobid") == {"1": 90, "2": 90}
            assert server.query('job_gpu_used_seconds{jobid="1_1"}', T0).by("jobid") == {"1_1": 600}
            for route in "1/report", "1_1/report", "2/compare/1":
                gone = server.request("GET", f"/api/v1/jobs/{route}")
                assert gone.status_code == 404 and "no longer has the samples of job 1" in gone.text
            assert not server.query('job_finding{jobid="1"}', T0)


def test_importing_a_running_job_leaves_the_others_summaries_alone(tmp_path):
    header = "JobID|Start|End|Elapsed|NodeList|Account"
    import_sacct(tmp_path, header, [f"9|{T0 - 60}|Unknown|1:00|n9|"])
    with VictoriaMetrics() as upstream, Jobscope(upstream, f"--data-dir={tmp_path}") as server:
        upstream.load(busy_job("1", 50).series(), busy_job("2", 50).series())
        server.request("POST", "/-/flush").raise_for_status()
        wait_for_summaries(server, 3)
        wait_until(lambda: rows(tmp_path, "SELECT max(stale) FROM summaries") == [(0,)], "quiet")
    import_sacct(tmp_path, header, [f"9|{T0 - 60}|Unknown|5:00:00|n9|",
                                    f"2|{T0}|{T0 + 600}|10:00|node-2|physics"])
    assert rows(tmp_path, "SELECT jobid FROM summaries WHERE stale ORDER BY 1") == [("2",), ("9",)]


def test_an_import_invalidates_only_the_job_that_it_changes(tmp_path):
    def asked_about(jobid):
        return any(re.search(rf'node.{{1,4}}{jobid}|jobid=~?"{jobid}"', request.text)
                   for request in tap.requests)

    def mean(jobid):
        return server.query(f'job_stat{{jobid="{jobid}",metric="{UTILIZATION}",stat="mean"}}', T0)

    def passes():
        return own_metric(server, 'summariser_passes_total{outcome="ok"}')

    with VictoriaMetrics() as upstream, Tap(upstream) as tap:
        upstream.load(busy_job("701", 50).series(), busy_job("802", 70).series())
        with Jobscope(tap, f"--data-dir={tmp_path}") as server:
            wait_for_summaries(server, 2)
            assert (only(mean(701)), only(mean(802))) == (50, 70)
            before = passes()
            tap.reset()
            import_sacct(tmp_path, "JobID|Start|End|NodeList|Account",
                         [f"802|{T0}|{T0 + 600}|node-802|physics", f"903|{T0}|{T0 + 60}|n9|"])
            wait_until(lambda: passes() > before and "noticed an import" in server.log, "a pass")
            assert mean(802).by("account") == {"physics": 70} and only(mean(701)) == 50
            assert asked_about(802) and not asked_about(701)
            listed_from = [float(request.params["start"][0]) for request in tap.requests
                           if "/label/" in request.path]
            assert not [start for start in listed_from if start < time.time() - 3 * 86400]
    assert rows(tmp_path, "SELECT jobid, account, state FROM summaries ORDER BY 1") == [
        ("701", "", "current"), ("802", "physics", "current"), ("903", "", "current")]


def test_only_settings_that_shape_results_outdate_summaries(tmp_path):
    written = []
    with VictoriaMetrics() as upstream:
        upstream.load(busy_job("1", 50).series())
        for config in ["{}", "log: {slow_query: 1s}", "findings: {grace: 1m}",
                       "findings:\n  grace: 1m  # the same\n", "schema: {any_port: true}"]:
            with Jobscope(upstream, f"--data-dir={tmp_path}", config=config) as server:
                wait_for_summaries(server, 1)
                written.append(own_metric(server, "summaries_written_total"))
    assert written == [1, 0, 1, 0, 1]


def test_a_corrected_zone_moves_a_summary_and_does_not_double_it(tmp_path):
    """The node's GPUs are 50% busy from 01:00 UTC, which is T0, and 10% from 03:00."""
    def import_in(zone):
        import_sacct(tmp_path, "JobID|Start|End|NodeList", [
            "7|2023-11-15T03:00:00|2023-11-15T03:05:00|n",
            "7|2023-11-15T03:20:00|2023-11-15T03:25:00|n"], zone)

    with VictoriaMetrics() as upstream, Jobscope(upstream, f"--data-dir={tmp_path}") as server:
        upstream.load(*([each for each in Job("x", ["n"], start=start, duration=1800,
                                              gpu={UTILIZATION: percent}).series()
                         if each.labels["__name__"] == UTILIZATION]
                        for start, percent in [(T0, 50), (T0 + 7200, 10)]))
        for zone, start, used in [("UTC", T0 + 7200, 120), ("+02:00", T0, 600)]:
            import_in(zone)
            wait_until(lambda: (start * 1000, 0) in rows(
                tmp_path, "SELECT start_ms, stale FROM summaries"), "the summary")
            assert only(server.query(BY_USER, LATER)) == pytest.approx(used)
    import_in("UTC")
    moved = [[1000 * (T0 + 7200 + t) for t in run] for run in [(0, 300), (1200, 1500)]]
    assert [json.loads(runs) for runs, in rows(tmp_path, "SELECT runs FROM summaries")] == [moved]


def test_a_cluster_label_that_comes_later_doubles_no_summary(tmp_path):
    with VictoriaMetrics() as upstream:
        upstream.load([Series(labels(**each.labels, cluster="east"), each.times, each.values)
                       for each in busy_job("1", 50).series()])
        for cluster in "", "east", "":
            config = "schema: {cluster_label: cluster}" if cluster else "{}"
            with Jobscope(upstream, f"--data-dir={tmp_path}", config=config) as server:
                server.request("POST", "/-/flush").raise_for_status()
                wait_until(lambda: (cluster, 0) in rows(
                    tmp_path, "SELECT cluster, stale FROM summaries"), "the summary")
                assert only(server.query(BY_USER, LATER)) == 600


def test_running_and_new_jobs_join_a_large_store(tmp_path):
    now = int(time.time())
    with VictoriaMetrics() as upstream, Tap(upstream) as tap:
        with Jobscope(upstream, f"--data-dir={tmp_path}"):
            expected = fill_store(tmp_path, 3000, now - 86400)
        upstream.load(busy_job("now", 100, start=now - 600, running=True, user="carol").series())
        with Jobscope(tap, f"--data-dir={tmp_path}") as server:
            wait_for_summaries(server, 3000)
            tap.requests.clear()
            assert server.query(BY_USER).by("user") == pytest.approx({**expected, "carol": 1200})
            assert not [request for request in tap.requests if "/label/" in request.path]
            assert server.get("/api/v1/jobs", limit=2)["jobs"][0]["jobid"] == "now"


def test_any_share_of_a_store_with_gaps_in_its_keys_has_each_job_once(tmp_path):
    """A span with most of the jobs is read from the table, and a smaller one from an index."""
    with VictoriaMetrics() as upstream:
        with Jobscope(upstream, f"--data-dir={tmp_path}"):
            fill_store(tmp_path, 6000, LATER, days=20, state="samples_gone")
        with closing(sqlite3.connect(tmp_path / "jobscope.db")) as database, database:
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("DELETE FROM summaries WHERE id BETWEEN 2000 AND 4200 OR id % 7 = 0")
        with Jobscope(upstream, f"--data-dir={tmp_path}") as server:
            for days, before in (30, 0), (17, 1), (4, 0), (3, 15):
                end = LATER - before * 86400
                stored = rows(tmp_path, "SELECT jobid, nodes FROM summaries WHERE end_ms > "
                              f"{(end - days * 86400) * 1000} AND start_ms <= {end * 1000}")
                answer = server.query(f"last_over_time(job_nodes[{days}d])", end)
                assert len(stored) > 500 and answer.by("jobid") == dict(stored)


@contextmanager
def crowded(count):
    """An upstream with that many short jobs, which use 60 GPU-seconds each."""
    with VictoriaMetrics() as upstream:
        upstream.load(*(Job(str(k), [f"n{k % 4}"], start=T0 + k // 4 * 120, duration=120,
                            interval=30, cards=1, gpu={UTILIZATION: 50}).series()
                        for k in range(count)))
        yield upstream


def test_a_result_that_lacks_summaries_says_so(tmp_path):
    with VictoriaMetrics() as empty, Jobscope(empty, f"--data-dir={tmp_path}"):
        pass
    with crowded(2100) as upstream, closing(sqlite3.connect(tmp_path / "jobscope.db")) as writer:
        writer.execute("BEGIN IMMEDIATE")  # holds the summariser up
        with Jobscope(upstream, f"--data-dir={tmp_path}") as server:
            answer = server.query(BY_USER, LATER)
            assert not answer and "lacks 2100 jobs" in answer.warnings[0]
            assert server.get("/api/v1/fleet", end=LATER)["jobs"]["unsummarised"] == 2100
            assert only(server.query(BY_USER.replace("30d", "2m"), T0 + 119)) == 4 * 60
            wait_until(lambda: own_metric(server, "summaries_pending") == 2100, "the backlog")


def test_kills_while_summarising_lose_and_double_nothing(tmp_path):
    count = 400
    with crowded(count) as upstream:
        for least in 1, 100, 200:
            server = Jobscope(upstream, f"--data-dir={tmp_path}", "--memory-limit=256MiB")
            try:
                wait_until(lambda: rows(tmp_path, "SELECT count(*) FROM summaries")[0][0] >= least,
                           "summaries")
            finally:
                server.end(signal.SIGKILL)
        (before,), = rows(tmp_path, "SELECT count(*) FROM summaries")
        assert 200 <= before < count
        with Jobscope(upstream, f"--data-dir={tmp_path}") as server:
            wait_for_summaries(server, count)
            assert own_metric(server, "summaries_written_total") == count - before
            assert only(server.query(BY_USER, LATER)) == count * 60
    assert stored_gpu_seconds(tmp_path) == {str(k): 60 for k in range(count)}
    assert len(rows(tmp_path, "SELECT DISTINCT count(*) FROM summary_values GROUP BY summary")) == 1
    assert rows(tmp_path, "PRAGMA integrity_check") == [("ok",)]
