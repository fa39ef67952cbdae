"""What allocation probes cost a JVM that allocates flat out, against the same JVM with no probes.

Two JVMs can differ by a tenth in speed, so one takes turns with its daemon paused and running.
"""

import statistics
import time

from harness.allocation import JVM_FLAG, do_rounds, wait_until_armed
from harness.daemon import Daemon
from harness.java import start_java
from harness.sandbox import Sandbox
from harness.tables import print_table, spread

ROUND_OBJECTS = 193
# The budget in percent, the turns, the seconds of each, and the rounds between looks at the clock.
SETTINGS = {"default budget (2%)": (2, 21, 1.5, 8000), "always attached": (100, 3, 0.3, 160)}


def compare(budget: int, turns: int, seconds: float, rounds: int) -> list[str]:
    with Sandbox() as sandbox:
        process = start_java(sandbox, 17, JVM_FLAG, "-Xms256m", "-Xmx256m", "-XX:+UseSerialGC", "Allocating")
        do_rounds(process, 160_000)
        daemon = Daemon(sandbox, "--alloc-budget", budget)

        def rate() -> float:
            """Million objects a CPU second."""
            end, done = time.monotonic() + seconds, 0
            _, first_ns = _, last_ns = do_rounds(process, 0)
            while time.monotonic() < end:
                _, last_ns = do_rounds(process, rounds)
                done += rounds
            return done * ROUND_OBJECTS / (last_ns - first_ns) * 1e3

        probed, alone = [], []
        for _ in range(turns):
            do_rounds(process, 8000 if budget < 100 else 160)
            wait_until_armed(daemon, process.pid)
            probed.append(rate())
            daemon.text("pause", "POST")
            alone.append(rate())
            daemon.text("resume", "POST")
    speeds = [100 * ours / theirs for ours, theirs in zip(probed, alone)]
    return [f"{statistics.median(alone):.1f}", f"{statistics.median(probed):.1f}", spread(speeds, "%")]


if __name__ == "__main__":
    print_table(
        "Allocation probes on a JVM that allocates flat out",
        ["probes", "million objects a CPU second, without", "with", "speed, against none"],
        [[name, *compare(*setting)] for name, setting in SETTINGS.items()],
    )
