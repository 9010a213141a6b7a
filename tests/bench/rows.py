"""What is compared with what. Job 1 is the large job, and job 2 has four nodes."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Callable

import numpy as np

from support.client import Answer
from support.remote import SAMPLES, STREAMED

from . import alerts, costs, decoding, fleet, reads, scale, scheduler
from .dashboard import job_dashboard
from .joins import flops_formula, joined
from .relay import Nginx, Relay, Vmauth
from .timing import Contest, Side, Target
from .workload import END

UTILIZATION = "rocm_utilization_percentage"


@dataclass
class Row:
    name: str  # for the filter
    work: str
    beside: str
    target: object  # a Target, or None
    contest: Callable  # from a Workload to a Contest
    size: Callable = lambda base: base  # from the base Size to the row's own
    unit: str = "ms"
    large: bool = False  # it takes minutes to set up


def points_by_instance(body):
    answer = Answer(json.loads(body))
    assert answer and not answer.warnings, f"no data, or warnings: {body[:500]}"
    return answer.by("instance")


def same_points(ours, theirs):
    ours, theirs = points_by_instance(ours), points_by_instance(theirs)
    assert ours.keys() == theirs.keys(), "the series differ"
    for key in ours:
        np.testing.assert_allclose(ours[key], theirs[key], rtol=1e-12)


def same_totals(ours, theirs):
    """For rates over windows of different lengths, which agree only in their sum over time."""
    ours, theirs = points_by_instance(ours), points_by_instance(theirs)
    assert ours.keys() == theirs.keys(), "the series differ"
    for key in ours:
        totals = [sum(value for _, value in side[key]) for side in (ours, theirs)]
        np.testing.assert_allclose(*totals, rtol=0.02)


def listed(metric, job):
    return f"{metric}{{{job.node_matcher}}}"


def mean_utilization(jobid, by_hand, workload):
    job = workload.job(jobid)
    return Contest(workload.cold(f'avg({UTILIZATION}{{jobid="{jobid}"}})', job),
                   workload.direct(f"avg({by_hand(UTILIZATION, job)})", job), same_points)


def flops_per_node(state, workload):
    job = workload.job("1")
    ask = getattr(workload, state)
    return Contest(ask('sum by (instance) (job_gpu_flops{jobid="1"})', job),
                   workload.direct(flops_formula(job), job), same_totals)


def flops_of_job(workload):
    job = workload.job("1")

    def check(ours, export):
        assert all(instance.encode() in export for instance in job.instances)
        by_formula = grand_total(workload.direct(flops_formula(job), job).run())
        np.testing.assert_allclose(grand_total(ours), by_formula, rtol=0.02)

    inputs = f'omnistat_hardware_counter{{name=~"SQ_INSTS_VALU_.*", {job.node_matcher}}}'
    return Contest(workload.cold('job_flops{jobid="1"}', job), workload.native_export(inputs, job),
                   check)


def report(on_prometheus, workload):
    job = workload.job("1")
    timed = workload.on_prometheus if on_prometheus else workload
    read = timed.streamed_read(job) if on_prometheus else \
        timed.native_export(f"{{{job.node_matcher}}}", job)

    def check(ours, export):
        assert all(instance.encode() in export for instance in job.instances[::100])
        data = json.loads(ours)["data"]
        assert data["job"]["nodes"] == len(job.instances)
        body = workload.direct(f"avg({joined(UTILIZATION, job)})", job).run()
        (means,) = Answer(json.loads(body)).values()
        np.testing.assert_allclose(data["footprint"][0]["value"],
                                   np.mean([value for _, value in means]), rtol=0.03)
        if len(job.instances) <= 1000:  # beyond that, the database refuses the formula
            by_formula = grand_total(workload.direct(flops_formula(job), job).run())
            np.testing.assert_allclose(float(data["counters"]["flop_operations"]),
                                       by_formula * workload.size.interval, rtol=0.02)

    return Contest(Side(lambda: timed.proxy.get("/api/v1/jobs/1/report"),
                        lambda: timed.forget_results(job)), read, check)


def grand_total(body):
    return sum(value for points in Answer(json.loads(body)).values() for _, value in points)


def find_job(path, workload):
    job = workload.job("1")

    def check(ours, export):
        assert json.loads(ours)["status"] == "success"
        assert all(instance.encode() in export for instance in job.instances)

    def forget_jobs():
        """Another job is asked for, since a flush also forgets the upstream's kind."""
        workload.flush()
        workload.proxy.get("/api/v1/jobs/2")

    form = {"match[]": 'rmsjob_info{jobid="1"}'}
    return Contest(Side(lambda: workload.proxy.get(path), forget_jobs),
                   Side(lambda: workload.database.post("/api/v1/export/native", form)), check)


ROWS = [
    Row("find", "Finding the large job and its GPUs", "Native export of its rmsjob_info", Target(3),
        partial(find_job, "/api/v1/jobs/1")),
    Row("find-nodes", "Finding only its nodes and times", "Native export of its rmsjob_info",
        Target(3), partial(find_job, '/api/v1/query?query=job_nodes{jobid="1"}')),
    Row("mean-join-large", "Mean utilisation, large job, cold", "Omnistat's join", Target(1 / 5),
        partial(mean_utilization, "1", joined)),
    Row("mean-join-small", "Mean utilisation, 4 nodes, cold", "Omnistat's join", Target(1 / 30),
        partial(mean_utilization, "2", joined)),
    Row("mean-list-large", "Mean utilisation, large job, cold", "The node list by hand",
        Target(1.3, plus=0.5), partial(mean_utilization, "1", listed)),
    Row("mean-list-small", "Mean utilisation, 4 nodes, cold", "The node list by hand",
        Target(1.3, plus=0.5), partial(mean_utilization, "2", listed)),
    Row("flops-job", "job_flops, large job, cold", "Native export of its inputs", Target(1.5),
        flops_of_job),
    Row("flops-node-cold", "FLOP/s per node, large job, cold", "The formula in PromQL",
        Target(1 / 4), partial(flops_per_node, "cold")),
    Row("flops-node-warm", "FLOP/s per node, large job, refreshed", "The formula in PromQL",
        Target(1 / 30), partial(flops_per_node, "warm")),
    Row("report", "Whole report, large job, cold", "Native export of its series", Target(1.8),
        partial(report, False)),
    Row("prometheus-mean", "Mean utilisation, large job, cold", "Omnistat's join", Target(1 / 5),
        lambda workload: mean_utilization("1", joined, workload.on_prometheus), large=True),
    Row("prometheus-report", "Whole report, large job, cold", "Remote read of its series",
        Target(2), partial(report, True), large=True),
    Row("dashboard-cold", "The job dashboard, large job, cold", "The same panels as joins",
        Target(1 / 5), partial(job_dashboard, "cold")),
    Row("dashboard-warm", "The job dashboard, large job, refreshed", "The same panels as joins",
        Target(1 / 25), partial(job_dashboard, "warm")),
    Row("read-stored", "Streamed read, all nodes", "JSON export", Target(1 / 2), reads.stored),
    Row("read-job", "Streamed read, large job", "JSON export of its nodes", Target(1 / 2),
        reads.job),
    Row("read-chunks", "Streamed read, all nodes", "Prometheus's remote read", None,
        partial(reads.beside_prometheus, STREAMED), large=True),
    Row("read-samples", "SAMPLES read, all nodes", "Prometheus's remote read", None,
        partial(reads.beside_prometheus, SAMPLES), large=True),
    Row("fleet", "GPU-hours by user, 100,000 jobs", "The same sum in sqlite3", Target(1.5),
        partial(fleet.gpu_hours_by_user, 1)),
    Row("page-list", "Job list by GPU use, 100,000 jobs", "One second", Target(1),
        partial(fleet.page, "/api/v1/jobs?sort=gpu&total=1", lambda data: data["total"])),
    Row("page-fleet", "Fleet page, 100,000 jobs", "One second", Target(1),
        partial(fleet.page, f"/api/v1/fleet?end={END}&min_node_hours=0&previous=1",
                lambda data: data["jobs"]["counted"])),
    Row("bytes-together", "A 14-day job and 99 of an hour", "The two asked apart", Target(1.5),
        lambda workload: costs.long_with_short(workload, 30 if workload.size.is_full else 300),
        unit="KiB"),
    Row("bytes-summaries", "The summary worker's first pass", "A fleet report of its jobs",
        Target(3), lambda each: costs.first_summaries(each, 25 if each.size.is_full else 1),
        unit="KiB"),
    Row("array-tasks", "4x the tasks on a node, CPU", "The smaller array", Target(6),
        costs.array_tasks),
    Row("slurm-poll", "A poll of 20,000 running jobs, CPU", "Only parsing its JSON", Target(3),
        scheduler.poll),
    Row("slurm-runs", "Importing 4x the runs of one id", "The smaller import", Target(6),
        scheduler.runs_of_one_id),
    Row("decode", "Decoding a sample, one thread", "The plain loop", Target(1 / 2), decoding.decode,
        unit="ns"),
    Row("relay-rate", "Relaying 1 KB, time per request", "vmauth", Target(1 / 2),
        lambda _: Relay(1000, Vmauth, "elapsed"), unit="µs"),
    Row("relay-cpu", "Relaying 1 KB, CPU per request", "nginx", Target(2.5),
        lambda _: Relay(1000, Nginx, "cpu"), unit="µs"),
    Row("relay-large", "Relaying 1 MB, time per request", "nginx", Target(1 / 0.9),
        lambda _: Relay(1_000_000, Nginx, "elapsed"), unit="µs"),
    Row("alerts-long", "A later round of alerts, 30-day job", "The same on a 1-day job", Target(2),
        alerts.long_job, large=True),
    Row("alerts-all", "A later round of alerts, 1,000 jobs", "One rule as a join by hand",
        Target(1), alerts.all_jobs, large=True),
    Row("alerts-export", "A later round of alerts, 1,000 jobs", "Native export of its samples",
        None, alerts.beside_export, large=True),
    Row("alerts-memory", "The same: most memory", "The default limit", Target(1), alerts.memory,
        unit="MiB", large=True),
    Row("alerts-cache", "Cache for a day-old job", "A 1,000th of the default cache", None,
        alerts.cache_of_a_job, unit="MiB", large=True),
    Row("alerts-crowded", "A later round, with too little cache", "The same with enough", None,
        alerts.short_of_memory, large=True),
    Row("fleet-million", "GPU-hours by user, a million jobs", "The same sum in sqlite3",
        Target(1.5), partial(fleet.gpu_hours_by_user, 10), large=True),
    *(Row(f"year-{name}", f"{work}, a year stored", "With a day stored", Target(2), contest,
          large=True)
      for name, work, contest in [("find", "Finding a job", fleet.find_in_year),
                                  ("list", "The list's first page", fleet.first_page_in_year),
                                  ("pass", "An idle pass, CPU", fleet.idle_pass_in_year)]),
    *(Row(f"{figure}-{name}-{work}", f"{title}, 10x the {name}: {figure}", "The base job", target,
          partial(contest, work), size, unit, large=True)
      for name, size in [("nodes", scale.more_nodes), ("hours", scale.more_time)]
      for work, title in [("cv", "job_cv"), ("report", "Report")]
      for figure, target, contest, unit in [("time", Target(11), scale.time_of, "ms"),
                                            ("memory", Target(3), scale.memory_of, "MiB")]),
    Row("report-huge", "Whole report, 10,000 nodes, cold", "Native export of its series",
        Target(3), partial(report, False), scale.huge_job, large=True),
    Row("memory-huge-report", "Report, 10,000 nodes: memory", "The base job", None,
        partial(scale.memory_of, "report"), scale.huge_job, "MiB", large=True),
    Row("beside-report", "Small queries beside a report, p99", "The same, sent straight",
        Target(2), scale.small_beside_report, scale.huge_job, large=True),
]
