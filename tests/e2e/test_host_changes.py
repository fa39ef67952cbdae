"""The whole host, and what happens to it: CPUs that come and go, and a clock that steps."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

from harness.crew import STATES, collector_status, threads_by_tid, view
from harness.daemon import Daemon
from harness.paths import workload
from harness.sandbox import Sandbox
from harness.waiting import wait_for

pytestmark = pytest.mark.guest_only


def test_the_whole_host_is_sampled_as_cpus_come_and_go(sandbox: Sandbox) -> None:
    online = Path("/sys/devices/system/cpu/cpu1/online")
    online.write_text("0")
    sandbox.callback(online.write_text, "1")
    daemon = Daemon(sandbox, scope=[])
    cpus = collector_status(daemon)["sampled_cpus"]
    daemon.wait_for_weight(1, r"^kthreadd;.*kthreadd_\[k\]", kind="offcpu")

    for states in ["1"], ["0", "1"]:
        for state in states:
            online.write_text(state)
        spinner = sandbox.spawn_outside("taskset", "-c", 1, workload("scheduling"), "spinner", 1_000_000, -1)
        daemon.wait_for_weight(20, ";spin", pid=spinner.pid)
        # Its exec came before the daemon listened on that CPU.
        assert daemon.folded(pid=spinner.pid).share("^scheduling;", of=";spin") == 1
        spinner.kill()
    assert collector_status(daemon)["sampled_cpus"] == cpus + 1
    assert 0 not in threads_by_tid(daemon)
    assert daemon.stop() == 0
    with closing(sqlite3.connect(f"file:{daemon.db}?mode=ro", uri=True)) as store:
        events = [text for (text,) in store.execute("SELECT text FROM events WHERE text LIKE 'CPU %' ORDER BY time_ns")]
    assert events == ["CPU 1 is sampled again", "CPU 1 went offline", "CPU 1 is sampled again"]


@pytest.mark.full
def test_clock_steps_overwrite_nothing(sandbox: Sandbox) -> None:
    def step(seconds: float) -> None:
        time.clock_settime(time.CLOCK_REALTIME, time.time() + seconds)

    def weight_in(span: dict[str, Any]) -> float:
        return daemon.folded(**span).weight(";spin")

    daemon = Daemon(sandbox)
    sandbox.spawn(workload("scheduling"), "spinner", 1_000_000, -1)
    daemon.wait_for_weight(100, ";spin")
    before = {"from_": int(daemon.started), "to": int(time.time()) + 1}
    wait_for(lambda: time.time() > before["to"])
    weight = weight_in(before)
    sandbox.callback(step, 3600)
    for steps, seconds in enumerate([3600, -7200], 1):
        step(seconds)
        wait_for(lambda: daemon.log().count("the clock stepped") == steps)
        collector_status(daemon)  # answered once the new run has begun
        since = int(time.time()) + 1
        wait_for(lambda: time.time() > since + 2)
        span: dict[str, Any] = {"from_": since, "to": since + 2}
        assert weight_in(span) > 0
        for thread in threads_by_tid(daemon, **span).values():
            assert sum(thread[state] for state in STATES) == pytest.approx(2e9, rel=0.01)
        assert weight_in(before) == weight
    gaps = view(daemon, "timeline", to=before["to"] + 3700)["quality"]["gaps"]
    assert any("clock" in gap["reason"] and gap["to"] - gap["from"] > 3500 for gap in gaps)
