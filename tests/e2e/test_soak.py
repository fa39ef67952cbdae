"""Memory and descriptors stay flat while processes, binaries and queries come and go."""

import os
import statistics
import time

import pytest

from harness.daemon import Daemon
from harness.loads import family, figure
from harness.paths import workload, workload_source
from harness.sandbox import Sandbox

MINUTES = 30
# Each round runs a binary that was never seen before, then deletes it.
CHURN = """while :; do
    cp "$0" fresh.$((n += 1)) && echo $n >> fresh.$n && ./fresh.$n 20; rm fresh.$n
    for i in $(seq 30); do /bin/true; done
    /usr/bin/python3 -c pass; sleep 0.8
done"""


@pytest.mark.full
def test_memory_and_descriptors_stay_flat_for_half_an_hour(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--max-size", "8MiB")
    sandbox.spawn("sh", "-c", CHURN, workload("spinner_a"))
    sandbox.spawn_ready("/usr/bin/python3", workload_source("python_shapes.py"), "sleeper")
    heap_bytes, descriptors = [], []
    for _ in range(MINUTES * 6):
        time.sleep(10)
        for route in ("profile", "processes", "scheduler"):
            daemon.text(route, from_="-1m")
        try:
            pids = family(daemon)
            heap_bytes.append(sum(1024 * figure(f"/proc/{pid}/status", "RssAnon") for pid in pids))
            descriptors.append(sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids))
        except (OSError, IndexError):  # an idle reader has just ended
            continue

    third = len(heap_bytes) // 3
    middle, last = (statistics.median(part) for part in (heap_bytes[third : 2 * third], heap_bytes[2 * third :]))
    print(f"heap {middle / 1e6:.1f} MB, then {last / 1e6:.1f} MB; descriptors {descriptors[::18]}")
    assert last <= 1.1 * middle
    assert statistics.median(descriptors[2 * third :]) <= statistics.median(descriptors[:third]) + 20
    assert daemon.folded(from_="-1m").weight("spin_in_a") > 0
    assert sum(path.stat().st_size for path in daemon.db.parent.rglob("*")) <= 8 << 20
