"""What the daemon uses over a stretch of time, and what the load does meanwhile."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.daemon import Daemon
from harness.loads import cgroup_cpu_seconds, figure
from harness.sandbox import Sandbox

BUCKET_SECONDS = 10


@dataclass
class Usage:
    seconds: float
    processes_seconds: float
    collector_seconds: float
    stacks_seconds: float
    load_seconds: float
    load_faults: float
    written_bytes: float
    stacks: float
    lost: float

    @property
    def our_seconds(self) -> float:
        return self.processes_seconds + self.stacks_seconds


def page_faults(sandbox: Sandbox) -> int:
    """Of the sandbox's processes, and of the children that they have waited for."""
    total = 0
    for pid in (sandbox.cgroup / "cgroup.procs").read_text().split():
        with suppress(OSError):
            total += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[7:11]))
    return total


def measure(sandbox: Sandbox, daemon: Daemon, cgroup: Path, seconds: float = BUCKET_SECONDS) -> Usage:
    """`cgroup` holds the daemon's processes."""

    def totals() -> list[float]:
        status = daemon.json("status")["collector"]
        return [
            time.monotonic(),
            cgroup_cpu_seconds(cgroup),
            (status["cost"]["cpu_ns"] - status["counters"]["stack_ns"]) / 1e9,
            status["counters"]["stack_ns"] / 1e9,
            cgroup_cpu_seconds(sandbox.cgroup),
            page_faults(sandbox),
            figure(f"/proc/{daemon.process.pid}/io", "write_bytes"),
            sum(status["stacks"][quality] for quality in ("complete", "incomplete", "truncated")),
            sum(status["losses"].values()),
        ]

    before = totals()
    time.sleep(seconds)
    return Usage(*(after - first for first, after in zip(before, totals())))
