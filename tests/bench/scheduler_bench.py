"""What the scheduler hooks cost a program that does nothing but switch, and what crowds cost us."""

import os
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable, Sequence

from harness.crew import collector_status
from harness.daemon import Daemon
from harness.paths import workload
from harness.sandbox import Sandbox
from harness.tables import print_table, spread
from harness.waiting import wait_for

ROUNDS = int(os.environ.get("ROUNDS", 7))
ROUND_TRIPS = 300_000
CROWD_SECONDS = 30
DEFAULTS = ("--bucket", "10s")

Profiler = Callable[[Sandbox, int], object]


def offcputime(sandbox: Sandbox, pid: int) -> None:
    tool = sandbox.spawn_outside("offcputime", "--pid", pid, stdout=subprocess.DEVNULL)
    sandbox.callback(tool.send_signal, signal.SIGINT)
    descriptors = Path(f"/proc/{tool.pid}/fd")
    wait_for(lambda: any("link" in os.readlink(fd) for fd in descriptors.iterdir()), "offcputime to attach")


def pipe_seconds(profiler: Profiler) -> float:
    """The benchmark's own CPU time, which includes the hooks and leaves out other users of its CPU."""
    cpu = max(os.sched_getaffinity(0))
    command = f"read go; exec taskset -c {cpu} perf bench sched pipe --threaded --loop {ROUND_TRIPS}"
    with Sandbox() as sandbox:
        bench = sandbox.spawn("sh", "-c", command, stdin=subprocess.PIPE)
        profiler(sandbox, bench.pid)
        print("go", file=bench.stdin, flush=True)
        _, status, usage = os.wait4(bench.pid, 0)
        assert status == 0
        return usage.ru_utime + usage.ru_stime


def pipe_table() -> None:
    profilers: dict[str, Profiler] = {
        "none": lambda sandbox, pid: None,
        "pilotlight, everything on": lambda sandbox, pid: Daemon(sandbox, *DEFAULTS),
        "pilotlight --disable offcpu": lambda sandbox, pid: Daemon(sandbox, *DEFAULTS, "--disable", "offcpu"),
    }
    if shutil.which("offcputime"):
        profilers["offcputime (libbpf-tools)"] = offcputime
    else:
        print("offcputime is left out: install libbpf-tools")
    rounds = [{name: pipe_seconds(profiler) for name, profiler in profilers.items()} for _ in range(ROUNDS)]
    rows = [
        [
            name,
            f"{statistics.median(times[name] for times in rounds) / ROUND_TRIPS * 1e6:.2f} µs",
            spread([times[name] / times["none"] for times in rounds], "×"),
        ]
        for name in profilers
    ]
    print_table("perf bench sched pipe on one CPU", ["profiler", "round trip", "against none"], rows)


def crowd_row(label: str, count: int, interval_ms: int) -> Sequence[object]:
    with Sandbox() as sandbox:
        crowd = sandbox.spawn(workload("scheduling"), "crowd", count, interval_ms)
        assert crowd.stdout and crowd.stdout.readline()
        daemon = Daemon(sandbox, *DEFAULTS)
        time.sleep(20)  # past the first sweep, and the first two buckets
        before = collector_status(daemon)
        time.sleep(CROWD_SECONDS)
        after = collector_status(daemon)
    stacks = sum(after["counters"][name] - before["counters"][name] for name in ("offcpu_samples", "blocked_stacks"))
    cpu_ns = after["cost"]["cpu_ns"] - before["cost"]["cpu_ns"]
    return [
        label,
        f"{cpu_ns / CROWD_SECONDS / 1e7:.2f}%",
        round(stacks / CROWD_SECONDS),
        f"{after['cost']['memory_bytes'] / 1e6:.1f} MB",
        sum(after["losses"].values()),
    ]


def crowd_table() -> None:
    crowds = [("one that sleeps", 0, -1), ("2,000 that poll every 100 ms", 2000, 100), ("10,000 that sleep", 10_000, -1)]
    header = ["threads", "collector and stacks, of one CPU", "stacks a second", "heap and BPF maps", "lost"]
    print_table("Crowds of threads, at the defaults", header, [crowd_row(*crowd) for crowd in crowds])


if __name__ == "__main__":
    pipe_table()
    crowd_table()
