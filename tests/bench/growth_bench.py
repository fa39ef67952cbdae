"""How the daemon's cost grows with the job."""

import os
import time
from typing import Callable

from bench.usage import BUCKET_SECONDS, measure
from harness.loads import accounted_daemon, memory_bytes
from harness.paths import workload
from harness.sandbox import Sandbox, Word
from harness.tables import print_table

CPUS = len(os.sched_getaffinity(0))
FOR_EVER_MS = 10**7

Load = Callable[[Sandbox], object]


def processes(count: int, program: str, *arguments: Word) -> Load:
    return lambda sandbox: [sandbox.spawn(workload(program), *arguments, FOR_EVER_MS) for _ in range(count)]


def threads(count: int, interval_ms: int) -> Load:
    return lambda sandbox: sandbox.spawn_ready(workload("scheduling"), "crowd", count, interval_ms)


# With the seconds to settle. Sleepers are written for the last time in the second bucket after they are found.
JOBS = [
    ("20 busy processes", processes(20, "spinner_a"), 3),
    ("200 busy processes", processes(200, "spinner_a"), 3),
    ("200 threads that poll every 100 ms", threads(200, 100), 4),
    ("2,000 threads that poll every 100 ms", threads(2000, 100), 4),
    ("1,000 threads that sleep", threads(1000, -1), 2 * BUCKET_SECONDS),
    ("10,000 threads that sleep", threads(10_000, -1), 2 * BUCKET_SECONDS),
    ("4^4 call paths", processes(CPUS, "branches", 4), 3),
    ("4^6 call paths", processes(CPUS, "branches", 6), 3),
    ("4^12 call paths: every stack is new", processes(CPUS, "branches", 12), 3),
]


def growth() -> None:
    rows = []
    for name, start, settle_seconds in JOBS:
        with Sandbox() as sandbox:
            start(sandbox)
            daemon, cgroup = accounted_daemon(sandbox)
            time.sleep(settle_seconds)
            run = measure(sandbox, daemon, cgroup)
            share = f"{run.our_seconds / run.seconds:.2%}"
            rows.append([name, round(run.stacks / run.seconds), share, f"{memory_bytes(daemon) / 1e6:.0f} MB", round(run.lost)])
    header = ["load", "stacks a second", "our processes and BPF, of one CPU", "PSS and BPF maps", "lost"]
    print_table("As the job grows", header, rows)


if __name__ == "__main__":
    growth()
