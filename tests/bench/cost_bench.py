"""What the daemon costs at its defaults: on a mixed load beside perf, idle, and to redis."""

import os
import socket
import statistics
import subprocess
import time
from typing import Sequence

from bench.scheduler_bench import DEFAULTS
from bench.stacks_bench import PERF_MODES, record_and_script
from bench.usage import BUCKET_SECONDS, measure
from harness.daemon import Daemon
from harness.loads import accounted_daemon, cgroup_cpu_seconds, memory_bytes, pss_bytes, start_mixed_load
from harness.paths import PILOTLIGHT, workload
from harness.sandbox import Sandbox
from harness.tables import median_interval, print_table, spread
from harness.waiting import wait_for

ROUNDS = 3
WARM_UP_SECONDS = 120
CPUS = len(os.sched_getaffinity(0))
TOUCHED_MIB = 256
FAULT_TURNS = 60
REDIS_TURNS = 200


def fault_loop() -> None:
    """A program that does nothing but fault pages in, and release them."""

    def touch(sandbox: Sandbox) -> float:
        usage = os.wait4(sandbox.spawn(workload("grow"), TOUCHED_MIB, "small").pid, 0)[2]
        return usage.ru_utime + usage.ru_stime

    ratios = []
    with Sandbox() as sandbox:
        daemon = Daemon(sandbox, *DEFAULTS)
        for _ in range(FAULT_TURNS):
            watched = touch(sandbox)
            daemon.text("pause", "POST")
            ratios.append(watched / touch(sandbox))
            daemon.text("resume", "POST")
    print_table("A page-fault loop", ["profiler", "CPU time, against none"], [["pilotlight", median_interval(ratios, "×")]])


def percent(parts: Sequence[float], wholes: Sequence[float]) -> str:
    return spread([100 * part / whole for part, whole in zip(parts, wholes)], "%")


def mixed_load() -> None:
    runs, memory, readers = [], [], []
    peers: dict[str, list[tuple[float, float]]] = {mode: [] for mode in PERF_MODES}
    with Sandbox() as sandbox:
        pids = start_mixed_load(sandbox)
        daemon, cgroup = accounted_daemon(sandbox)
        time.sleep(WARM_UP_SECONDS)
        for _ in range(ROUNDS):
            runs.append(measure(sandbox, daemon, cgroup, 60))  # with one roll-up
            memory.append(memory_bytes(daemon) / 1e6)
            readers.append(pss_bytes(daemon.readers()) / 1e6)
            daemon.text("pause", "POST")
            for mode, results in peers.items():
                before, began = cgroup_cpu_seconds(sandbox.cgroup), time.monotonic()
                result = record_and_script(sandbox, pids, mode, 99, BUCKET_SECONDS)
                busy = (cgroup_cpu_seconds(sandbox.cgroup) - before) / (time.monotonic() - began)
                results.append((100 * result.cpu_seconds / BUCKET_SECONDS / busy, result.size_bytes / BUCKET_SECONDS / 1e3))
            daemon.text("resume", "POST")
            time.sleep(BUCKET_SECONDS)
    loads = [run.load_seconds for run in runs]
    rows = [
        ["pilotlight, in all", percent([run.our_seconds for run in runs], loads)]
        + [spread([run.written_bytes / run.seconds / 1e3 for run in runs], " kB/s"), spread(memory, " MB")],
        ["· the collector", percent([run.collector_seconds for run in runs], loads), "", ""],
        ["· the file readers and the server", percent([run.processes_seconds - run.collector_seconds for run in runs], loads)]
        + ["", spread(readers, " MB") + " in the readers"],
        [f"· BPF, for {statistics.median(run.stacks / run.seconds for run in runs):.0f} stacks a second"]
        + [percent([run.stacks_seconds for run in runs], loads), "", ""],
        ["· BPF, at switches, wake-ups and faults", percent([run.hooks_seconds for run in runs], loads), "", ""],
    ]
    for mode, results in peers.items():
        shares, writes = zip(*results)
        rows.append([PERF_MODES[mode], spread(shares, "%"), spread(writes, " kB/s"), ""])
    title = f"The mixed load at 99 Hz, {sum(run.lost for run in runs):.0f} samples lost"
    print_table(title, ["profiler", "CPU, of the load's", "disk writes", "PSS and BPF maps"], rows)


def idle() -> None:
    with Sandbox() as sandbox:
        sandbox.spawn("sleep", "infinity")
        daemon, cgroup = accounted_daemon(sandbox)
        time.sleep(3 * BUCKET_SECONDS)  # until the reader has let go of its files
        runs = [measure(sandbox, daemon, cgroup) for _ in range(ROUNDS)]
        share = percent([run.our_seconds for run in runs], [run.seconds * CPUS for run in runs])
        print_table("Idle", ["of each CPU", "PSS and BPF maps"], [[share, f"{memory_bytes(daemon) / 1e6:.0f} MB"]])


def redis_throughput() -> None:
    """Server and client have a CPU each, or where the scheduler puts them would outweigh any profiler."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))]
    client = ["taskset", "-c", cpus[0], "redis-benchmark", "-p", port, "--csv", "-n", "30000", "-t", "get"]

    def requests_a_second() -> float:
        began = time.monotonic()
        subprocess.run(client, stdout=subprocess.DEVNULL, check=True)
        return 1 / (time.monotonic() - began)

    with Sandbox() as sandbox:
        sandbox.spawn("taskset", "-c", cpus[-1], "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
        wait_for(lambda: not subprocess.run(["redis-cli", "-p", port, "ping"], capture_output=True).returncode)
        daemon, _ = accounted_daemon(sandbox)
        for _ in range(15):
            requests_a_second()
        ratios = []
        for _ in range(REDIS_TURNS):
            daemon.text("pause", "POST")
            alone = requests_a_second()
            daemon.text("resume", "POST")
            ratios.append(100 * requests_a_second() / alone)
    print_table("redis-benchmark GET", ["profiler", "throughput, against none"], [["pilotlight", median_interval(ratios, "%")]])


def binary_size() -> None:
    with Sandbox() as sandbox:
        sandbox.run("strip", "-o", "stripped", PILOTLIGHT)
        size = (sandbox.directory / "stripped").stat().st_size
    print_table("Size", ["file", "size"], [["the stripped binary, UI included", f"{size / 1e6:.2f} MB"]])


if __name__ == "__main__":
    mixed_load()
    idle()
    redis_throughput()
    fault_loop()
    binary_size()
