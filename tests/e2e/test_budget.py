"""What the daemon counts as its cost, and what it sheds to keep to --cpu-budget."""

import math
import os
import signal
import sqlite3
import time
from contextlib import closing

import pytest
from pytest import approx

from harness.crew import collector_status, settle
from harness.daemon import Daemon
from harness.loads import accounted_daemon, cgroup_cpu_seconds
from harness.paths import workload
from harness.sandbox import Sandbox
from harness.waiting import wait_for


def test_the_cost_is_that_of_all_the_daemons_processes(sandbox: Sandbox) -> None:
    daemon, cgroup = accounted_daemon(sandbox)
    sandbox.run(workload("scheduling"), "spinner", 300, -1)
    settle(daemon)
    before = cgroup_cpu_seconds(cgroup)
    status = collector_status(daemon)
    after = cgroup_cpu_seconds(cgroup)
    cost = status["cost"]
    parts = [cost["collector_ns"], cost["readers_ns"], cost["server_ns"]]
    assert min(parts) > 1e6 and sum(parts) + status["counters"]["stack_ns"] == cost["cpu_ns"]
    assert before - 0.02 < sum(parts) / 1e9 < after + 0.02
    assert 0 < status["symbols"]["first_read_ns"] <= cost["readers_ns"]


def test_the_waits_of_the_process_that_costs_are_shed_without_bias(sandbox: Sandbox) -> None:
    """The budget is 1% of one CPU on any host, which the waits of `naps` exceed."""
    cpus = os.sysconf("SC_NPROCESSORS_ONLN")
    daemon = Daemon(sandbox, "--hz", 997, "--cpu-budget", f"{1 / cpus:.4f}")
    costly = sandbox.spawn_ready(workload("storms"), "naps", 40, 10).pid
    quiet = sandbox.spawn_ready(workload("storms"), "naps", 1, 500).pid

    def shed() -> set[tuple[int, str]]:
        time.sleep(1)  # asking costs too
        return {(stream["pid"], stream["samples"]) for stream in collector_status(daemon)["cost"]["shed"]}

    # For its first seconds a process counts as a part of its parent.
    wait_for(lambda: (costly, "blocked") in shed(), "the waits to be shed")
    start, before = time.time(), collector_status(daemon)
    time.sleep(4)
    os.kill(costly, signal.SIGUSR1)
    time.sleep(4)
    window = {"from_": f"{start:.3f}", "to": f"{start + 7:.3f}", "kind": "offcpu", "state": "sleeping"}
    status = collector_status(daemon)
    assert status["hz"] == 997 and status["cost"]["shed_samples"] > before["cost"]["shed_samples"]
    assert (quiet, "blocked") not in shed() and "sampling less of the costliest processes" in daemon.log()
    naps = daemon.folded(pid=costly, **window)
    # Five standard errors. Each blocked wait that is kept has a waker, and most of them lie in the window.
    error = 5 / math.sqrt(0.6 * (status["counters"]["waker_samples"] - before["counters"]["waker_samples"]))
    assert naps.weight("_nap") / 1e6 == approx(40 * 7, rel=0.05 + error)
    assert naps.share(";long_nap", of="_nap") == approx(0.75, abs=0.02 + math.sqrt(0.75 * 0.25) * error)
    assert naps.weight(";rare_stall") / 1e6 == approx(0.1, rel=0.3)
    assert daemon.folded(pid=quiet, **window).weight("_nap") / 1e6 == approx(7, rel=0.1)


@pytest.mark.full
def test_a_storm_is_charged_to_its_parent_and_leaves_the_cpu_rate(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--bucket", "10s", "--cpu-budget", "0.2")
    parent = sandbox.spawn_ready(workload("storms"), "execs", 500).pid
    time.sleep(22)
    status = collector_status(daemon)
    assert status["hz"] >= 49
    assert {stream["pid"] for stream in status["cost"]["shed"]} == {parent}


def test_a_command_is_one_process_from_its_fork(sandbox: Sandbox, daemon: Daemon) -> None:
    """The moment before the exec stays a process of its own only where a stack was taken in it."""
    sandbox.run("sh", "-c", "for i in $(seq 200); do /bin/true; done")
    settle(daemon)
    with closing(sqlite3.connect(f"file:{daemon.db}?mode=ro", uri=True)) as store:
        counts = dict(store.execute("SELECT name, count(*) FROM process_list WHERE exited IS NOT NULL GROUP BY name"))
    assert counts["true"] == 200 and counts["sh"] < 150
