"""Memory and descriptors stay flat while processes, binaries and queries come and go."""

import os
import statistics
import time
from typing import Optional

import pytest

from harness.daemon import Daemon
from harness.loads import family, figure
from harness.paths import workload, workload_source
from harness.sandbox import Sandbox
from harness.waiting import wait_for

MINUTES = 30
# Each round runs a binary that was never seen before, then deletes it.
CHURN = """while :; do
    cp "$0" fresh.$((n += 1)) && echo $n >> fresh.$n && ./fresh.$n 20; rm fresh.$n
    for i in $(seq 30); do /bin/true; done
    /usr/bin/python3 -c pass; sleep 0.8
done"""


def footprint(daemon: Daemon) -> Optional[tuple[int, int]]:
    """Bytes of heap and open descriptors, of all its processes."""
    try:
        pids = family(daemon)
        heap_bytes = sum(1024 * figure(f"/proc/{pid}/status", "RssAnon") for pid in pids)
        return heap_bytes, sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)
    except (OSError, IndexError):  # a reader has just ended
        return None


def assert_flat(footprints: list[tuple[int, int]]) -> None:
    """Caches fill during the first third."""
    third = len(footprints) // 3
    heap_bytes, descriptors = zip(*footprints)
    middle, last = (statistics.median(part) for part in (heap_bytes[third : 2 * third], heap_bytes[2 * third :]))
    print(f"heap MB {[round(size / 1e6, 1) for size in heap_bytes[:: third // 4]]}; descriptors {descriptors[:: third // 4]}")
    assert last <= 1.1 * middle
    assert statistics.median(descriptors[2 * third :]) <= statistics.median(descriptors[:third]) + 20


@pytest.mark.full
def test_memory_and_descriptors_stay_flat_through_fifty_thousand_processes(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox)
    footprints = []
    for _ in range(50):
        sandbox.run(workload("shapes"), "forks", 1000)
        footprints.append(wait_for(lambda: footprint(daemon)))
    assert_flat(footprints)
    assert daemon.folded().weight("fork_children;leaf") > 1000


@pytest.mark.full
def test_memory_and_descriptors_stay_flat_for_half_an_hour(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--max-size", "8MiB")
    sandbox.spawn("sh", "-c", CHURN, workload("spinner_a"))
    sandbox.spawn_ready("/usr/bin/python3", workload_source("python_shapes.py"), "sleeper")
    footprints = []
    for _ in range(MINUTES * 6):
        time.sleep(10)
        for route in ("profile", "processes", "scheduler"):
            daemon.text(route, from_="-1m")
        footprints.append(wait_for(lambda: footprint(daemon)))
        assert sum(path.stat().st_size for path in daemon.db.parent.rglob("*")) <= 8 << 20
    assert_flat(footprints)
    assert daemon.folded(from_="-1m").weight("spin_in_a") > 0
    assert daemon.json("status")["store"]["dropped_records"] == 0
