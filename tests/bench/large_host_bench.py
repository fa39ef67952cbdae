"""What the collector takes to keep up with the events of 256 busy cores. large_host.c replays them."""

import os
import time

from bench.usage import BUCKET_SECONDS, measure
from harness.loads import accounted_daemon, memory_bytes, start_mixed_load
from harness.paths import BUILD
from harness.sandbox import Sandbox
from harness.tables import print_table

CORES = 256
CPUS = len(os.sched_getaffinity(0))
# The daemon's share of the CPUs gives no samples, so the rate is raised to make up for it.
DAEMON_CPUS = 0.35

if __name__ == "__main__":
    hz = round(CORES * 99 / (CPUS - DAEMON_CPUS))
    copies = CORES // CPUS
    with Sandbox() as sandbox:
        start_mixed_load(sandbox)
        settings = {**os.environ, "LARGE_HOST_HZ": str(hz), "LARGE_HOST_COPIES": str(copies)}
        daemon, cgroup = accounted_daemon(sandbox, program=BUILD / "bench/large_host", env=settings)
        time.sleep(3 * BUCKET_SECONDS)
        run = measure(sandbox, daemon, cgroup, 6 * BUCKET_SECONDS)
        memory = memory_bytes(daemon)
    rows: list[list[object]] = [
        ["busy cores that give as many CPU samples at 99 Hz", round(run.load_seconds / run.seconds * hz / 99)],
        ["stacks a second", round(run.stacks / run.seconds)],
        ["lost", round(run.lost)],
        ["the collector, of one CPU", f"{run.collector_seconds / run.seconds:.1%}"],
        ["all our processes, of one CPU", f"{run.processes_seconds / run.seconds:.1%}"],
        ["PSS and BPF maps", f"{memory / 1e6:.0f} MB"],
    ]
    print_table(f"The mixed load at {hz} Hz, with each thread replayed {copies} times", ["measure", "value"], rows)
