"""What the collector costs at the defaults when threads are many, and when nothing happens."""

import time
from typing import Sequence

from harness.crew import collector_status
from harness.daemon import Daemon
from harness.paths import workload
from harness.sandbox import Sandbox
from harness.tables import print_table

BUCKET_SECONDS = 10
# Sleepers are written for the last time in the second bucket after they are found.
CROWDS = [
    ("one that sleeps", 0, -1, 2),
    ("2,000 that poll every 100 ms", 2000, 100, 4),
    ("10,000 that sleep", 10_000, -1, 2 * BUCKET_SECONDS),
]


def measure(label: str, count: int, interval_ms: int, settle_seconds: int) -> Sequence[object]:
    with Sandbox() as sandbox:
        crowd = sandbox.spawn(workload("scheduling"), "crowd", count, interval_ms)
        assert crowd.stdout and crowd.stdout.readline()
        daemon = Daemon(sandbox, "--bucket", f"{BUCKET_SECONDS}s")
        time.sleep(settle_seconds)
        before = collector_status(daemon)
        time.sleep(BUCKET_SECONDS)
        after = collector_status(daemon)
    stacks = sum(
        after["counters"][name] - before["counters"][name] for name in ("offcpu_samples", "waker_samples", "blocked_stacks")
    )
    cpu_ns = after["cost"]["cpu_ns"] - before["cost"]["cpu_ns"]
    return [
        label,
        f"{cpu_ns / BUCKET_SECONDS / 1e7:.2f}%",
        round(stacks / BUCKET_SECONDS),
        f"{after['cost']['memory_bytes'] / 1e6:.1f} MB",
        sum(after["losses"].values()),
    ]


if __name__ == "__main__":
    header = ["threads", "collector and stacks, of one CPU", "stacks a second", "heap and BPF maps", "lost"]
    print_table("Crowds of threads, over one bucket", header, [measure(*crowd) for crowd in CROWDS])
