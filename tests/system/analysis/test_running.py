"""A running job's aggregates take new samples and go on, and equal those that are made at once."""

import random
from collections import Counter

import numpy as np
import pytest
import yaml
from pytest import approx

from support import ROOT, T0, Series, VictoriaMetrics, labels
from support.clock import ShiftedJobscope
from support.exporters import jobstats_cgroup, rising
from support.series import between
from support.tap import Tap
from support.training import EXPORTERS, FAULTS, Training
from support.wire import own_metric

HOUR = 3600
ALERTS = [rule["expr"] for rule in
          yaml.safe_load((ROOT / "grafana/alerts.yml").read_text())["groups"][0]["rules"]]
PACE, WORK = 'job_pace{measure!="iterations"}', "job_work_ratio[3h:10m]"
# Each is the first to ask for an aggregate that every job has. They name the job, since the first
# of those that do not would make the others' aggregates too.
LEADING = ['job_pace{measure!="iterations", jobid="ID"}', 'job_work_ratio{jobid="ID"}[3h:10m]',
           'job_gpu_fault_time_seconds{jobid="ID"}', 'job_iteration_duration_seconds{jobid="ID"}',
           'job_stat{metric="job_gpu_power_watts", stat=~"mean|min|max|count|stddev", jobid="ID"}',
           'job_breakdown{metric="job_cpu_busy_cores", across="node", jobid="ID"}']
OTHERS = [*ALERTS, "job_lost_seconds", "job_ras_errors",
          'job_breakdown{metric="rocm_ras_umc_uncorrectable_count", across="gpu"}']


def passes(server):
    return [own_metric(server, f'running_aggregates_total{{samples="{which}"}}')
            for which in ("new", "old")]


def training(seed, fault=None, **fixed):
    job = Training(seed, fault, **{"nodes": 2, "cards": 4, "seconds": 3 * HOUR, "onset": 2 * HOUR,
                                   "interval": 30, **fixed})
    times = T0 + np.arange(0, job.seconds, job.interval)
    errors = Series(labels("rocm_ras_umc_uncorrectable_count", instance=f"j{seed}n0:8001", card=1),
                    times, (times - T0) // 1700)
    merit = Series(labels("omnistat_fom", instance=f"j{seed}n0:8001", jobid=seed, name="loss"),
                   times[::31], 100.0 - np.arange(len(times))[::31] / 5)
    return job, job.series() + [errors, merit] * (job.exporter == "omnistat")


def numbers(answer):
    return {(key, k): value for key, points in answer.items()
            for k, value in enumerate(np.ravel(points))}


def assert_same(following, cold, now, queries):
    """`cold` takes no sample for final, so it keeps no checkpoint. Under a filter, it also makes
    nothing for another query."""
    for server in following, cold:
        server.move_to(now)
    cold.request("POST", "/-/flush")
    for query in queries:
        expected = numbers(cold.query(query, now, **{"extra_filters[]": '{__name__!="none"}'}))
        assert numbers(following.query(query, now)) == approx(expected, rel=1e-9), (query, now - T0)


def crowd_out(server, jobid, now):
    """Fills the cache with replies of a MiB, twice over."""
    query = f'count_values("v", job_gpu_power_watts{{jobid="{jobid}"}})'
    assert server.query(query, now)
    for shift in range(64):
        server.query_range(f'label_replace({query}, "pad", "{"x" * 1000}", "", "")',
                           now - 3600 - shift, now - shift, 30)


@pytest.mark.parametrize("seed", range(6))
def test_results_equal_a_cold_computation_whatever_happens(seed):
    rng = random.Random(seed)
    job, series = training(seed, FAULTS[seed], exporter=EXPORTERS[(seed + 1) % 4])
    node = f"j{seed}n1"
    if seed % 2:
        series += [Series(each.labels, np.array(each.times), np.array(each.values)) for each in
                   jobstats_cgroup(node, "other", {"cpus": 1, "cpu_total_seconds": rising(1)},
                                   start=6000, end=7500, interval=30)]
    slow = [each for each in series if each.labels["instance"].startswith(node)]
    others = [each for each in series if not each.labels["instance"].startswith(node)]
    now, withheld, went_on = T0 + 1.4 * HOUR, [], Counter()
    with VictoriaMetrics() as victoria, \
            ShiftedJobscope(victoria, int(now), "--memory-limit=64MiB") as following, \
            ShiftedJobscope(victoria, int(now), "--final-after=24h") as cold:
        victoria.load(between(series, 0, now))
        for event in rng.sample(["late", "late", "reload", "evict"] + [None] * 8, 12):
            before, now = now, now + rng.randrange(300, 560)
            # One node's samples are over ten minutes late, and then come after newer ones.
            if event == "late" or (withheld and rng.random() < 0.4):
                withheld += between(slow, before, now)
                victoria.load(between(others, before, now))
            else:
                arriving, withheld = (withheld, []) if rng.random() < 0.5 else ([], withheld)
                victoria.load(between(series, before, now), arriving)
            if event == "reload":
                following.request("POST", "/-/reload")
            if event == "evict":
                crowd_out(following, seed, int(now) - 600)
            for query in LEADING + OTHERS:
                before = passes(following)[0]
                assert_same(following, cold, int(now), [query.replace("ID", job.id)])
                assert event != "evict" or query != LEADING[0] or passes(following)[0] == before
                went_on[query] += passes(following)[0] > before
        assert min(went_on[query] for query in LEADING) >= 2, went_on
        assert passes(cold) == [0, 0]


def test_later_rounds_of_the_alerts_read_only_new_samples_and_see_a_hang():
    job, series = training(9, "hung", exporter="omnistat", habits=set())
    now = T0 + 2 * HOUR - 120
    with VictoriaMetrics() as victoria, ShiftedJobscope(victoria, now) as server:
        victoria.load(between(series, 0, now))
        hangs = []
        for minute in range(10):
            hangs.append([bool(server.query(rule, now)) for rule in ALERTS][0])
            if minute == 0:
                first = passes(server)
            victoria.load(between(series, now, now + 60))
            server.move_to(now := now + 60)
        assert first[0] == 0 and passes(server) == [9 * first[1], first[1]]
        assert hangs[:7] == [False] * 7 and hangs[8:] == [True] * 2


def test_one_read_serves_a_round_of_the_alerts_once_they_have_come_twice():
    job, series = training(12, exporter="omnistat", habits=set())
    now = T0 + 2 * HOUR
    with VictoriaMetrics() as victoria, Tap(victoria) as tap, ShiftedJobscope(tap, now) as server:
        victoria.load(between(series, 0, now))
        reads = []
        for _ in range(4):
            tap.reset()
            for rule in ALERTS:
                server.query(rule, now)
            reads.append(sum("rocm_utilization_percentage" in request.text
                             for request in tap.requests))
            victoria.load(between(series, now, now + 60))
            server.move_to(now := now + 60)
        assert reads[1] > 3 and reads[2:] == [1, 1]


def test_a_selector_that_fails_does_not_take_the_job_from_the_alerts():
    series = training(12, "hung", exporter="omnistat", habits=set(), seconds=HOUR, onset=1200)[1]
    times, now = T0 + np.arange(0, HOUR, 30), T0 + 2400
    series += [Series(labels("wide", instance="j12n0:8001", rank=rank), times, times * 0)
               for rank in range(400)]
    with VictoriaMetrics("-search.maxExportSeries=300") as victoria, \
            ShiftedJobscope(victoria, now) as server:
        victoria.load(between(series, 0, now))
        for _ in range(4):
            assert len(server.query(ALERTS[0], now)) == 1
            assert server.query('job_stat{metric="wide", stat="mean"}', now).warnings
            victoria.load(between(series, now, now + 60))
            server.move_to(now := now + 60)


def test_jobs_whose_checkpoints_outgrow_the_memory_are_all_watched_and_some_go_on():
    """Together they take more than the limit. Every fifth job's GPU has stopped."""
    times = T0 + np.arange(0, 24 * HOUR, 10)
    now, ids = T0 + 24 * HOUR - 180, range(60)
    working = [(times < now - 1200) | (k % 5 > 0) for k in ids]
    series = [Series(labels(name, instance=f"n{k}:8001", **more), times, values)
              for k in ids for name, more, values in [
                  ("rmsjob_info", {"jobid": k}, np.ones(len(times))),
                  ("rocm_average_socket_power_watts", {"card": 0}, 60 + k + 500 * working[k]),
                  ("rocm_utilization_percentage", {"card": 0}, 80 * working[k])]]
    with VictoriaMetrics() as victoria, \
            ShiftedJobscope(victoria, now, "--memory-limit=24MiB") as server:
        victoria.load(between(series, 0, now))
        for _ in range(2):
            _, first_round = passes(server)
            work = server.query("job_work_ratio", now)
            assert not work.warnings
            assert work.by("jobid") == approx({str(k): float(k % 5 > 0) for k in ids}, abs=0.01)
            victoria.load(between(series, now, now + 60))
            server.move_to(now := now + 60)
        assert first_round / 8 < passes(server)[0] < first_round
        watts = server.query_range("job_gpu_power_watts", now - 20, now, 10).by("jobid")
        assert watts == {str(k): [(now - ago, 60 + k + 500 * (k % 5 > 0)) for ago in (20, 10, 0)]
                         for k in ids}


def follow(series, first, rounds):
    """Compares each round, and gives the passes over new and old samples that it took."""
    counts, before = [], 0
    with VictoriaMetrics() as victoria, ShiftedJobscope(victoria, first) as following, \
            ShiftedJobscope(victoria, first, "--final-after=24h") as cold:
        for now in range(first, first + 300 * rounds, 300):
            victoria.load(between(series, before, before := now))
            earlier = passes(following)
            assert_same(following, cold, now, [PACE, WORK, *OTHERS, "job_gpu_fault_time_seconds"])
            counts.append(list(np.subtract(passes(following), earlier)))
    return counts


def without(series, host, after, until, metrics=""):
    """A host's samples of some metrics are missing for a time."""
    silent = [each for each in series if each.labels["instance"].startswith(host)
              and each.labels["__name__"].startswith(metrics)]
    return [each for each in series if not any(each is other for other in silent)] + \
        between(silent, 0, T0 + after) + between(silent, T0 + until, np.inf)


@pytest.mark.parametrize("exporter", ["omnistat", "dcgm_profiling"])
def test_a_job_goes_on_after_a_requeue_on_to_other_nodes(exporter):
    series = training(14, "throttling", exporter=exporter, habits=set(), nodes=3, onset=2000)[1]
    for host, after, until in ("n0", HOUR, 9e9), ("n1", HOUR, 1.5 * HOUR), ("n2", -1, 1.5 * HOUR):
        series = without(series, f"j14{host}", after, until)
    counts = follow(series, T0 + 5700, 11)
    assert all(new > 0 and old == 0 for new, old in counts[-3:]), counts


@pytest.mark.parametrize("metrics", ["", "rocm"])
def test_a_job_goes_on_beside_a_long_silence_and_counts_the_end_of_it(metrics):
    series = training(15, exporter="omnistat", habits=set(), seconds=9 * HOUR, interval=60)[1]
    series = without(series, "j15n0", HOUR, 8.05 * HOUR, metrics)
    counts = follow(series, T0 + int(7.5 * HOUR), 10)
    assert all(new > 0 and old == 0 for new, old in counts[3:7]), counts


def test_a_lost_gpu_that_reports_again_without_the_job_is_no_longer_lost():
    series = training(15, "gpu_lost", exporter="dcgm_power", habits=set(), seconds=9 * HOUR,
                      interval=60, onset=HOUR)[1]
    later = T0 + np.arange(int(7.9 * HOUR), 9 * HOUR, 60)
    series += [Series(each.labels.without("hpc_job"), later, later * 0)
               for each in series if each.times[-1] < T0 + 2 * HOUR]
    counts = follow(series, T0 + int(7.5 * HOUR), 8)
    assert all(new > 0 and old == 0 for new, old in counts[3:5]), counts


def test_jitter_does_not_keep_a_young_job_from_going_on():
    series = training(16, exporter="omnistat", habits=set(), nodes=1)[1]
    jitter = np.random.default_rng(16).uniform(0, 1, 3 * HOUR)
    series = [Series(each.labels, each.times + jitter[each.times - T0].round(3), each.values)
              for each in series if each.labels["__name__"] != "omnistat_fom"]
    counts = follow(series, T0 + 4800, 5)
    assert all(new > 0 and old == 0 for new, old in counts[2:]), counts


def test_a_neighbour_that_has_left_does_not_keep_a_job_from_going_on():
    job, series = training(11, exporter="omnistat", habits=set())
    series += [Series(each.labels, np.array(each.times), np.array(each.values)) for each in
               jobstats_cgroup("j11n1", "other", {"cpus": 1}, start=900, end=1200, interval=30)]
    with VictoriaMetrics() as victoria, ShiftedJobscope(victoria, T0) as following, \
            ShiftedJobscope(victoria, T0, "--final-after=24h") as cold:
        before = 0
        for now in range(T0 + 2 * HOUR, T0 + 2 * HOUR + 300, 100):
            victoria.load(between(series, before, before := now))
            assert_same(following, cold, now, [PACE])
        assert passes(following) == [4, 2]


def test_a_gpu_that_begins_to_work_has_its_idle_past_counted():
    job, series = training(10, exporter="dcgm_power", habits=set())
    for each in series:
        if each.labels.get("gpu") == "0" and each.labels["__name__"] == "DCGM_FI_DEV_GPU_UTIL":
            each.values[each.times < T0 + 2 * HOUR] = 0
    with VictoriaMetrics() as victoria, ShiftedJobscope(victoria, T0) as following, \
            ShiftedJobscope(victoria, T0, "--final-after=24h") as cold:
        before = 0
        for now in range(T0 + 2 * HOUR - 200, T0 + 2 * HOUR + 500, 120):
            victoria.load(between(series, before, before := now))
            assert_same(following, cold, now, [PACE, WORK])
        assert len(following.query("job_work_ratio", now)) == 8 and passes(following)[0] > 0
