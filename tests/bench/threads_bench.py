"""What a Python stack costs in BPF beside idle threads, against none."""

import statistics
import time

from harness.daemon import Daemon
from harness.paths import workload_source
from harness.sandbox import Sandbox
from harness.tables import print_table, spread

HZ = 997
ROUNDS = 3
THREADS = (0, 1000)


def stack_costs_us(threads: int) -> list[float]:
    with Sandbox() as sandbox:
        process = sandbox.spawn_ready("/usr/bin/python3", workload_source("python_shapes.py"), "crowded", threads)
        assert process.stdout and process.stdout.readline() == "crowded\n"
        daemon = Daemon(sandbox, "--hz", HZ, "--disable", "offcpu,wakers,alloc,faults")
        daemon.settled(HZ / 2, ";split ")
        readings = []
        for _ in range(ROUNDS + 1):
            readings.append(daemon.json("status")["collector"]["counters"])
            time.sleep(1)
    return [
        (later["stack_ns"] - earlier["stack_ns"]) / (later["cpu_samples"] - earlier["cpu_samples"]) / 1000
        for earlier, later in zip(readings, readings[1:])
    ]


if __name__ == "__main__":
    costs = {threads: stack_costs_us(threads) for threads in THREADS}
    alone = statistics.median(costs[0])
    rows = [[threads, spread(runs, " µs"), f"{statistics.median(runs) / alone:.2f}×"] for threads, runs in costs.items()]
    print_table("BPF time for a Python stack", ["idle threads", "a stack", "against none"], rows)
