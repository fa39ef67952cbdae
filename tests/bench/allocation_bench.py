"""What the daemon and its probes cost a JVM that allocates flat out, against the same JVM without it.

A shared machine changes speed by half from one second to the next, so two JVMs run at once on one
CPU. They can differ by a tenth themselves, so they take turns at being the one that is profiled.
"""

import math
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from harness.allocation import JVM_FLAG, do_rounds, wait_until_armed
from harness.daemon import Daemon
from harness.family import thread_statuses
from harness.java import start_java
from harness.sandbox import Sandbox
from harness.tables import print_table, spread

PAIRS = 3
# The budget in percent, the seconds of a turn, and the rounds between looks at the clock.
SETTINGS = {"default budget (2%)": (2, 30, 4000), "always attached": (100, 2, 160)}

Jvm = tuple[Sandbox, "subprocess.Popen[str]"]


def start_jvm(sandbox: Sandbox) -> Jvm:
    process = start_java(sandbox, 17, JVM_FLAG, "-Xms256m", "-Xmx256m", "-XX:+UseSerialGC", "Allocating")
    do_rounds(process, 160_000)
    for tid in thread_statuses(process.pid):
        with suppress(ProcessLookupError):  # idle compiler threads end
            os.sched_setaffinity(tid, {max(os.sched_getaffinity(0))})
    return sandbox, process


def rate(jvm: Jvm, seconds: float, rounds: int) -> float:
    """Rounds a CPU nanosecond."""
    end, done = time.monotonic() + seconds, 0
    _, first_ns = _, last_ns = do_rounds(jvm[1], 0)
    while time.monotonic() < end:
        _, last_ns = do_rounds(jvm[1], rounds)
        done += rounds
    return done / (last_ns - first_ns)


def relative_speed(profiled: Jvm, alone: Jvm, budget: int, seconds: float, rounds: int) -> float:
    daemon = Daemon(profiled[0], "--bucket", "10s", "--alloc-budget", budget)
    do_rounds(profiled[1], 8000 if budget < 100 else 160)
    wait_until_armed(daemon, profiled[1].pid)
    with ThreadPoolExecutor() as pool:
        ours, theirs = pool.map(lambda jvm: rate(jvm, seconds, rounds), (profiled, alone))
    daemon.stop()
    return ours / theirs


if __name__ == "__main__":
    with ExitStack() as stack:
        first, second = (start_jvm(stack.enter_context(Sandbox())) for _ in range(2))
        rows = []
        for name, setting in SETTINGS.items():
            pairs = [relative_speed(first, second, *setting) * relative_speed(second, first, *setting) for _ in range(PAIRS)]
            rows.append([name, spread([100 * math.sqrt(pair) for pair in pairs], "%")])
    print_table("Allocation probes on a JVM that allocates flat out", ["probes", "speed, against no daemon"], rows)
