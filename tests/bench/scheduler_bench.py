"""What the scheduler hooks cost a program that does nothing but switch, and how soon a deadlock shows."""

import os
import shutil
import signal
import statistics
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable

from harness.daemon import Daemon
from harness.paths import workload
from harness.sandbox import Sandbox
from harness.tables import print_table, spread
from harness.waiting import wait_for

ROUNDS = int(os.environ.get("ROUNDS", 5))
ROUND_TRIPS = 150_000
DEFAULTS = ("--bucket", "10s")

Profiler = Callable[[Sandbox, int], object]


def offcputime(sandbox: Sandbox, pid: int) -> None:
    tool = sandbox.spawn_outside("offcputime", "--pid", pid, stdout=subprocess.DEVNULL)
    sandbox.callback(tool.send_signal, signal.SIGINT)
    descriptors = Path(f"/proc/{tool.pid}/fd")

    def is_attached() -> bool:
        with suppress(FileNotFoundError):  # a descriptor was closed under us
            return any("link" in os.readlink(fd) for fd in descriptors.iterdir())
        return False

    wait_for(is_attached, "offcputime to attach")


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


def deadlock_table() -> None:
    seconds = []
    for _ in range(ROUNDS):
        with Sandbox() as sandbox:
            sandbox.spawn_ready(workload("waiting"), "deadlock")
            launched = time.monotonic()
            daemon = Daemon(sandbox, *DEFAULTS)
            for stack in "take_a_then_b", "take_b_then_a":
                daemon.wait_for_weight(1, stack, kind="offcpu")
            seconds.append(time.monotonic() - launched)
    print_table("A deadlock that is older than the daemon", ["from the launch to both stacks"], [[spread(seconds, " s")]])


if __name__ == "__main__":
    pipe_table()
    deadlock_table()
