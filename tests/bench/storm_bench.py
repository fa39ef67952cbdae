"""Loads that are dear to a profiler: what each costs at the defaults, and the rate that it leaves."""

import subprocess
import sys
import time
from typing import Callable

from harness.crew import collector_status
from harness.java import classes, java_command
from harness.loads import accounted_daemon, cgroup_cpu_seconds, figure
from harness.paths import workload, workload_source
from harness.sandbox import Sandbox
from harness.tables import print_table

# The budget acts after two windows of 5 s. What is measured then is whole buckets.
SETTLING_SECONDS = 11
SECONDS = 10
# The wait sampler's credit for bursts takes longer to run out.
EXECS = "500 execs a second"
EXECS_SETTLING_SECONDS = 26
EXECS_SECONDS = 30
WORKER = """
import os, time
for _ in range(299):
    if not os.fork():
        break
while True:
    sum(range(10000))
    time.sleep(0.1)
"""


def build(sandbox: Sandbox) -> None:
    script = 'while :; do ls "$0"/*.c | xargs -P2 -n1 gcc -D_GNU_SOURCE -O2 -c -o /dev/null; done'
    sandbox.spawn("sh", "-c", script, workload_source(""), stderr=subprocess.DEVNULL)


def jvms(sandbox: Sandbox) -> None:
    script = 'for i in $(seq 20); do timeout 4 "$@" & sleep 1; done; wait'
    sandbox.spawn("sh", "-c", script, "sh", *java_command(sandbox, 17, "Split"), stdout=subprocess.DEVNULL)


LOADS: dict[str, Callable[[Sandbox], object]] = {
    EXECS: lambda sandbox: sandbox.spawn_ready(workload("storms"), "execs", 500),
    "10,000 pollers": lambda sandbox: sandbox.spawn_ready(workload("scheduling"), "crowd", 10_000, 1000),
    "1,000 new threads a second": lambda sandbox: sandbox.spawn_ready(workload("storms"), "churn", 1000),
    "a build": build,
    "20 JVMs that start": jvms,
    "300 Python workers": lambda sandbox: sandbox.spawn("/usr/bin/python3", "-c", WORKER),
}


def measure(name: str) -> list[object]:
    with Sandbox() as sandbox:
        daemon, cgroup = accounted_daemon(sandbox, "--cpu-budget", "1")
        LOADS[name](sandbox)
        rates = []

        def totals() -> list[float]:
            status = collector_status(daemon)
            shares = [stream["kept"] for stream in status["cost"]["shed"] if stream["samples"] == "cpu"]
            rates.append(status["hz"] * min(shares, default=1))
            return [
                time.monotonic(),
                cgroup_cpu_seconds(cgroup) + (status["counters"]["stack_ns"] + status["counters"]["hook_ns"]) / 1e9,
                cgroup_cpu_seconds(sandbox.cgroup),
                figure(f"/proc/{daemon.process.pid}/io", "write_bytes"),
                status["cost"]["shed_samples"],
                sum(status["losses"].values()),
            ]

        time.sleep(EXECS_SETTLING_SECONDS if name == EXECS else SETTLING_SECONDS)
        before = totals()
        time.sleep(EXECS_SECONDS if name == EXECS else SECONDS)
        seconds, ours, load, written, shed, lost = (after - first for first, after in zip(before, totals()))
        cpus = collector_status(daemon)["sampled_cpus"]
    shares = [f"{100 * ours / load:.2f}%", f"{100 * ours / seconds / cpus:.2f}%", f"{load / seconds:.2f}"]
    return [name, *shares, f"{min(rates):.0f} Hz", f"{shed / seconds:.0f}/s", f"{lost:.0f}", f"{written / seconds / 1e3:.0f} kB/s"]


if __name__ == "__main__":
    classes()
    print_table(
        "Storms, at the default budget",
        ["load", "CPU, of the load's", "of the host", "the load's CPUs", "lowest CPU rate", "other samples shed", "lost", "disk writes"],
        [measure(name) for name in LOADS if all(word in name for word in sys.argv[1:])],
    )
