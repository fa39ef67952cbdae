"""What the daemon costs: on a mixed load, idle, beside redis, and as the job grows."""

import os
import re
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from harness.daemon import Daemon
from harness.loads import accounted_daemon, cgroup_cpu_seconds, figure, memory_bytes, start_mixed_load
from harness.paths import PILOTLIGHT, workload
from harness.sandbox import Sandbox
from harness.tables import print_table, spread
from harness.waiting import wait_for

ROUNDS = 3
SECONDS = 10  # a bucket
CPUS = len(os.sched_getaffinity(0))


@dataclass
class Usage:
    processes_seconds: float
    stacks_seconds: float
    load_seconds: float
    written_bytes: float
    samples: float
    lost: float

    @property
    def our_seconds(self) -> float:
        return self.processes_seconds + self.stacks_seconds


def measure(sandbox: Sandbox, daemon: Daemon, cgroup: Path, seconds: float = SECONDS) -> Usage:
    def totals() -> list[float]:
        status = daemon.json("status")["collector"]
        return [
            cgroup_cpu_seconds(cgroup),
            status["counters"]["stack_ns"] / 1e9,
            cgroup_cpu_seconds(sandbox.cgroup),
            figure(f"/proc/{daemon.process.pid}/io", "write_bytes"),
            sum(status["stacks"][quality] for quality in ("complete", "incomplete", "truncated")),
            sum(status["losses"].values()),
        ]

    before = totals()
    time.sleep(seconds)
    return Usage(*(after - first for first, after in zip(before, totals())))


def mixed_and_idle() -> None:
    rows = []
    loads: dict[str, Callable[[Sandbox], object]] = {
        "idle": lambda sandbox: sandbox.spawn("sleep", "infinity"),
        "mixed load": start_mixed_load,
    }
    for name, start in loads.items():
        with Sandbox() as sandbox:
            start(sandbox)
            daemon, cgroup = accounted_daemon(sandbox)
            time.sleep(2 * SECONDS)  # while files are read
            runs = [measure(sandbox, daemon, cgroup) for _ in range(ROUNDS)]
            busy = all(run.load_seconds > 1 for run in runs)
            rows.append(
                [
                    name,
                    spread([100 * run.our_seconds / run.load_seconds for run in runs], "%") if busy else "",
                    spread([100 * run.our_seconds / SECONDS / CPUS for run in runs], "%"),
                    spread([100 * run.stacks_seconds / run.our_seconds for run in runs], "%"),
                    f"{memory_bytes(daemon) / 1e6:.0f} MB",
                    spread([run.written_bytes / SECONDS / 1e3 for run in runs], " kB/s"),
                    round(sum(run.lost for run in runs)),
                ]
            )
    header = ["load", "CPU, of the load's", "of each CPU", "BPF's part of it", "PSS and BPF maps", "disk writes", "lost"]
    print_table("Cost at the defaults", header, rows)


def redis_throughput() -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    client = ["redis-benchmark", "-p", port, "--csv", "-n", "150000", "-t", "get"]

    def requests_a_second() -> float:
        return float(re.findall(r'"GET","([\d.]+)"', subprocess.check_output(client, text=True))[0])

    with Sandbox() as sandbox:
        sandbox.spawn("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
        wait_for(lambda: not subprocess.run(["redis-cli", "-p", port, "ping"], capture_output=True).returncode)
        daemon, _ = accounted_daemon(sandbox)
        requests_a_second()
        ratios = []
        for _ in range(3 * ROUNDS):
            daemon.text("pause", "POST")
            alone = requests_a_second()
            daemon.text("resume", "POST")
            ratios.append(100 * requests_a_second() / alone)
    print_table("redis-benchmark GET", ["profiler", "throughput, against none"], [["pilotlight", spread(ratios, "%")]])


def growth() -> None:
    def spinners(count: int) -> Callable[[Sandbox], object]:
        return lambda sandbox: [sandbox.spawn(workload("spinner_a"), 10**7) for _ in range(count)]

    jobs: list[tuple[str, int, Callable[[Sandbox], object]]] = [
        ("20 busy processes", 99, spinners(20)),
        ("200 busy processes", 99, spinners(200)),
        # As many samples a second as 256 busy cores give at 99 Hz, or as near as this machine can.
        (f"{CPUS} busy processes", min(256 * 99 // CPUS, 10_000), spinners(CPUS)),
    ]
    rows = []
    for name, hz, start in jobs:
        with Sandbox() as sandbox:
            daemon, cgroup = accounted_daemon(sandbox, "--hz", str(hz))
            start(sandbox)
            time.sleep(SECONDS / 2)
            run = measure(sandbox, daemon, cgroup)
            share = f"{100 * run.processes_seconds / SECONDS:.2f}%"
            rows.append([name, hz, round(run.samples / SECONDS), share, f"{memory_bytes(daemon) / 1e6:.0f} MB", round(run.lost)])
    header = ["load", "Hz", "stacks a second", "our processes, of one CPU", "PSS and BPF maps", "lost"]
    print_table("As the job grows", header, rows)


def binary_size() -> None:
    with Sandbox() as sandbox:
        sandbox.run("strip", "-o", "stripped", PILOTLIGHT)
        size = (sandbox.directory / "stripped").stat().st_size
    print_table("Size", ["file", "size"], [["the stripped binary, UI included", f"{size / 1e6:.2f} MB"]])


if __name__ == "__main__":
    mixed_and_idle()
    redis_throughput()
    growth()
    binary_size()
