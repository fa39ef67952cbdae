"""What the daemon uses over a stretch of time, and what the load does meanwhile."""

import time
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
    hooks_seconds: float
    load_seconds: float
    written_bytes: float
    stacks: float
    lost: float

    @property
    def our_seconds(self) -> float:
        return self.processes_seconds + self.stacks_seconds + self.hooks_seconds


def measure(sandbox: Sandbox, daemon: Daemon, cgroup: Path, seconds: float = BUCKET_SECONDS) -> Usage:
    """`cgroup` holds the daemon's processes."""

    def totals() -> list[float]:
        status = daemon.json("status")["collector"]
        return [
            time.monotonic(),
            cgroup_cpu_seconds(cgroup),
            status["cost"]["collector_ns"] / 1e9,
            status["counters"]["stack_ns"] / 1e9,
            status["counters"]["hook_ns"] / 1e9,
            cgroup_cpu_seconds(sandbox.cgroup),
            figure(f"/proc/{daemon.process.pid}/io", "write_bytes"),
            sum(status["stacks"][quality] for quality in ("complete", "incomplete", "truncated")),
            sum(status["losses"].values()),
        ]

    before = totals()
    time.sleep(seconds)
    return Usage(*(after - first for first, after in zip(before, totals())))
