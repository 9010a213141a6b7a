"""Rounds of all the shipped alerts, a simulated minute apart, while new samples arrive."""

import json
import statistics
import time
import zlib

import numpy as np
import yaml

from support import MI300X, ROOT, T0, Series, VictoriaMetrics, labels
from support.client import Answer
from support.clock import ShiftedJobscope
from support.wire import own_metric

from .timing import Connection, Figures, peak_mib

RULES = {rule["alert"]: rule["expr"] for rule in
         yaml.safe_load((ROOT / "grafana/alerts.yml").read_text())["groups"][0]["rules"]}
UTILIZATION = "rocm_utilization_percentage"
INTERVAL, DAY = 30, 86400
NOW = T0 + 40 * DAY
# Each gauge's mean and its noise.
GAUGES = {UTILIZATION: (92, 6), "rocm_average_socket_power_watts": (610, 30),
          "rocm_sclk_clock_mhz": (2050, 20), "rocm_temperature_celsius": (70, 3),
          "rocm_ras_umc_uncorrectable_count": (0, 0)}


class Site:
    """Jobs of equal size under Omnistat, which have run for `age` seconds. Each minute, every
    `turnover`th ends and another takes its nodes. The first job leaves a GPU idle."""

    def __init__(self, workload, jobs, job_nodes, age, turnover=0):
        self.jobs, self.job_nodes, self.cards = jobs, job_nodes, workload.size.cards
        self.now, self.turnover = NOW, turnover
        self.ids = list(range(1, jobs + 1))
        self.victoria = workload.enter_context(VictoriaMetrics("-search.disableCache"))
        for start in range(NOW - age, NOW, DAY):
            self.victoria.load(self._series(start, min(start + DAY, NOW)))
        self.victoria.request("GET", "/internal/force_merge")
        self.jobscope = workload.enter_context(ShiftedJobscope(self.victoria, NOW))

    def _series(self, after, until, ended=()):
        times = np.arange(after + INTERVAL, until + 1, INTERVAL)
        noise = np.random.default_rng(zlib.crc32(f"{after}".encode()))
        ones = np.ones(len(times))
        for node in range(self.jobs * self.job_nodes):
            host = {"instance": f"node{node:05}:8001"}
            place = node // self.job_nodes
            yield Series(labels("rmsjob_info", jobid=self.ids[place], user="ada", **host),
                         times, ones)
            if place in ended:
                yield Series(labels("rmsjob_info", jobid=ended[place], user="ada", **host),
                             times[:1], [None])
            for card in range(self.cards):
                own = {**host, "card": str(card)}
                yield Series({"__name__": "rocm_version_info", "type": MI300X, **own}, times, ones)
                for name, (mean, spread) in GAUGES.items():
                    values = noise.integers(mean - spread, mean + spread + 1, len(times))
                    idle = (node, card, name) == (0, 0, UTILIZATION)
                    yield Series({"__name__": name, **own}, times, values * (not idle))

    def pass_minute(self):
        minute = (self.now - NOW) // 60
        places = range(1 + minute, self.jobs, self.turnover) if self.turnover else []
        ended = {place: self.ids[place] for place in places}
        for place in places:
            self.ids[place] = max(self.ids) + 1
        self.victoria.load(self._series(self.now, self.now + 60, ended))
        self.now += 60
        self.jobscope.move_to(self.now)

    def time_queries(self, server, queries):
        connection, began = Connection(server), time.perf_counter()
        bodies = [connection.post("/api/v1/query", {"query": query, "time": self.now})
                  for query in queries]
        return (time.perf_counter() - began) * 1000, [Answer(json.loads(body)) for body in bodies]

    def time_round(self):
        took_ms, answers = self.time_queries(self.jobscope, RULES.values())
        assert not any(answer.warnings for answer in answers), "an alert has warnings"
        firing = {name: list(answer.by("jobid")) for name, answer in zip(RULES, answers) if answer}
        assert firing == {"JobGpusIdle": ["1"]}, f"these fire: {firing}"
        return took_ms


def long_job(workload):
    """The mean of eight rounds, since every fourth reads the job's info series whole."""
    nodes = max(workload.size.job_nodes // 8, 1)
    days = 30 if workload.size.is_full else 2
    sites = [Site(workload, 1, nodes, age) for age in (days * DAY, DAY)]

    def next_round(site):
        site.pass_minute()
        return site.time_round()

    for site in sites:
        site.time_round()
    return Figures(lambda: np.mean([list(map(next_round, sites))
                                    for _ in range(8 if workload.size.is_full else 1)], axis=0))


def _busy_site(workload):
    if "busy site" not in workload.shared:
        jobs = 1000 if workload.size.is_full else 3
        site = workload.shared["busy site"] = Site(workload, jobs, 10, 3600, turnover=100)
        site.time_round()
        site.pass_minute()
        site.time_round()  # after which the rules are known to recur
    return workload.shared["busy site"]


def all_jobs(workload):
    site = _busy_site(workload)
    means = f"avg_over_time({UTILIZATION}[10m]) * on (instance) group_left (jobid, user) " \
            'max by (instance, jobid, user) (rmsjob_info{jobid!=""})'
    join = f"WITH (m = {means}) stddev by (jobid, user) (m) / avg by (jobid, user) (m)"

    def measure():
        site.pass_minute()
        ours = site.time_round()
        theirs, (answer,) = site.time_queries(site.victoria, [join])
        assert len(answer) == site.jobs and statistics.median(answer.values()) < 0.2
        return ours, theirs

    return Figures(measure)


def beside_export(workload):
    """The upstream alone sends the last quarter of an hour, which late samples may still change."""
    site = _busy_site(workload)

    def measure():
        site.pass_minute()
        ours, began = site.time_round(), time.perf_counter()
        for name in GAUGES:
            assert Connection(site.victoria).post(
                "/api/v1/export/native",
                {"match[]": name, "start": site.now - 900, "end": site.now}).count(b"node00000")
        return ours, (time.perf_counter() - began) * 1000

    return Figures(measure)


def memory(workload):
    site = _busy_site(workload)
    return Figures(lambda: (peak_mib(site.jobscope), 2048))


def _old_site(workload):
    """A 25th of 1,000 day-old jobs, and its twin with a 25th of the default memory limit."""
    if "old site" not in workload.shared:
        site = Site(workload, *((40, 10) if workload.size.is_full else (2, 1)), DAY)
        crowded = workload.enter_context(
            ShiftedJobscope(site.victoria, NOW, f"--memory-limit={2048 // 25}MiB"))
        workload.shared["old site"] = site, [crowded, site.jobscope]
        for _ in range(2):
            _round_on_each(*workload.shared["old site"])
    return workload.shared["old site"]


def _round_on_each(site, servers):
    site.pass_minute()
    times = []
    for site.jobscope in servers:
        site.jobscope.move_to(site.now)
        times.append(site.time_round())
    return times


def short_of_memory(workload):
    site, servers = _old_site(workload)
    return Figures(lambda: _round_on_each(site, servers))


def cache_of_a_job(workload):
    site, (_, roomy) = _old_site(workload)
    return Figures(lambda: (own_metric(roomy, "cache_bytes") / site.jobs / 2 ** 20, 1024 / 1000))
