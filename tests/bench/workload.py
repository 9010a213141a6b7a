"""A simulated cluster in a real VictoriaMetrics, with Jobscope in front."""

import hashlib
import json
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import count
from pathlib import Path

from support import T0, Jobscope, PrometheusUpstream, VictoriaMetrics, built, remote, wait_until

from .timing import Connection, Side

END = T0 + 12 * 3600
"""Long past, so that the jobs' results are final."""


@dataclass(frozen=True)
class Size:
    """The flags of `jobscope demo --benchmark`."""

    nodes: int = 512
    cards: int = 8
    duration: str = "2h"
    interval: int = 10
    job_nodes: int = 64

    @property
    def is_full(self):
        """If not, it is a trial, for which the rows with data of their own make little."""
        return self.job_nodes >= Size.job_nodes

    def flags(self):
        return [f"--{name.replace('_', '-')}={value}" for name, value in vars(self).items()]

    def job_node_seconds(self):
        number, unit = re.fullmatch(r"(\d+)([smhd])", self.duration).groups()
        return self.job_nodes * int(number) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[unit]


@dataclass
class LoadedJob:
    """A job as the database has it. All its nodes are inside it from `start` to `end`."""

    id: str
    instances: list
    start: int
    end: int

    def shifted(self, seconds):
        return replace(self, start=self.start - seconds, end=self.end - seconds)

    @property
    def node_matcher(self):
        return f'instance=~"{"|".join(self.instances)}"'


class _Database(VictoriaMetrics):
    def __init__(self, folder):
        super().__init__(f"-storageDataPath={folder}/data", "-search.disableCache")

    def stop(self):
        self.end(signal.SIGINT)  # which saves what it holds


def _folder_name(size):
    """Each build of the database has its own: a newer one converts data for good."""
    build = hashlib.sha256(Path(shutil.which(_Database.program)).read_bytes()).hexdigest()
    return "-".join([*map(str, vars(size).values()), build[:8]])


def _load(folder, size):
    """Fills the folder, unless an earlier run has."""
    if (folder / "loaded").exists():
        return
    print(f"Loading {' '.join(size.flags())} into {folder}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with _Database(folder) as database:
        subprocess.run([built("jobscope"), "demo", "--benchmark", f"--upstream={database.url}",
                        f"--end={END}", *size.flags()], check=True)
    # The parts are merged now, so that no merge runs during the timing.
    with _Database(folder) as database:
        database.request("GET", "/internal/force_merge").raise_for_status()
        merging = re.compile(r"^vm_active_(force_)?merges\S* [1-9]", re.MULTILINE)
        wait_until(lambda: not merging.search(database.request("GET", "/metrics").text),
                   "the merges to end", timeout=3600)
    (folder / "loaded").touch()


class Workload(ExitStack):
    """The servers of one size, in a `with` block. `database` and `proxy` are connections to them,
    `base()` is the workload of the base size, and the other methods make the sides of a contest."""

    def __init__(self, size, data_folder, base_size=None, stored_jobs=0):
        super().__init__()
        self.size, self.stored_jobs = size, stored_jobs
        self.shared = {}  # what several rows set up once
        self.for_row = self.enter_context(ExitStack())  # what must not disturb the next
        self.base = cache(lambda: self.enter_context(Workload(base_size, data_folder)))
        folder = data_folder / _folder_name(size)
        _load(folder, size)
        self.victoria = self.enter_context(_Database(folder))
        self.jobscope = self.enter_context(Jobscope(self.victoria))
        self.database, self.proxy = Connection(self.victoria), Connection(self.jobscope)

    @cached_property
    def on_prometheus(self):
        """The same samples in a Prometheus, which holds them as it does its last hours."""
        twin = copy(self)
        prometheus = self.enter_context(PrometheusUpstream())
        subprocess.run([built("jobscope"), "demo", "--benchmark", f"--upstream={prometheus.url}",
                        f"--end={END}", *self.size.flags()], check=True)
        twin.job = self.job
        twin.database = Connection(prometheus)
        twin.proxy = Connection(self.enter_context(Jobscope(prometheus)))
        return twin

    def job(self, jobid):
        selector = f'rmsjob_info{{jobid="{jobid}"}}'
        export = self.database.post("/api/v1/export", {"match[]": selector})
        series = [json.loads(line) for line in export.splitlines()]
        step = self.size.interval
        times = [time // 1000 // step * step for one in series for time in one["timestamps"]]
        return LoadedJob(jobid, sorted({one["metric"]["instance"] for one in series}),
                         min(times) + step, max(times) - step)

    def flush(self):
        self.proxy.post("/-/flush")

    def forget_results(self, job):
        """Leaves the proxy knowing the job's membership and nothing else."""
        self.flush()
        self.proxy.get(f"/api/v1/jobs/{job.id}")

    def cold(self, query, job):
        """A range query after `forget_results`."""
        return Side(self._range_query(self.proxy, query, job), lambda: self.forget_results(job))

    def warm(self, query, job):
        """The same over a range that moves, as a dashboard's does when it is refreshed."""
        shifts = count()
        return Side(lambda: self._range_query(self.proxy, query, job.shifted(next(shifts)))())

    def direct(self, query, job):
        """A range query sent straight to the database."""
        return Side(self._range_query(self.database, query, job))

    def native_export(self, selector, job):
        form = {"match[]": selector, "start": job.start, "end": job.end}
        return Side(lambda: self.database.post("/api/v1/export/native", form))

    def streamed_read(self, job):
        """Of all the series on the job's nodes."""
        nodes = "instance", "=~", "|".join(job.instances)
        body = remote.request_body(remote.query(nodes, start=job.start, end=job.end))
        return Side(lambda: self.database.remote_read(body))

    def _range_query(self, connection, query, job):
        form = {"query": query, "start": job.start, "end": job.end, "step": self.size.interval}
        return lambda: connection.post("/api/v1/query_range", form)
