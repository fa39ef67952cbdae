"""CPU samples and the exact counters, against workloads that know their own answer."""

import json
import math
import signal
import time
from typing import Any

import pytest
from pytest import approx

from harness.crew import STATES, collector_status, run_crew, settle, threads_by_tid, view
from harness.daemon import Daemon, pilotlight
from harness.folded import Folded
from harness.paths import GUEST, workload
from harness.sandbox import Sandbox
from harness.waiting import wait_for


def test_cpu_is_split_as_it_was_spent(sandbox: Sandbox, daemon: Daemon) -> None:
    own = run_crew(sandbox, daemon, "scheduling", "split", 3000)["split"]
    profile = daemon.folded(thread="^split$")
    for function, share in {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}.items():
        assert profile.share(f";divide;{function}") == approx(share, abs=0.03)
    assert profile.total == approx(own["cpu_ns"] * 997 / 1e9, rel=0.1)


@pytest.mark.guest
@pytest.mark.arm64
def test_counters_agree_with_the_kernel(sandbox: Sandbox, daemon: Daemon) -> None:
    rounds, slack = (200, 20) if GUEST else (1000, 3)
    reports = run_crew(sandbox, daemon, "scheduling", "mixed", rounds)
    ended = reports.pop("ended")
    threads = threads_by_tid(daemon)
    for own in reports.values():
        seen = threads[own["tid"]]
        switches = seen["switches"]
        assert seen["name"] == own["name"]
        # In a guest, a thread takes a large part of its life to start and to exit.
        assert sum(seen[state] for state in STATES) == approx(own["life_ns"], rel=0.02, abs=2e9 if GUEST else 0)
        counts = {"voluntary": switches["sleeping"] + switches["uninterruptible"], "involuntary": switches["preempted"]}
        for kind, count in counts.items():
            # The kernel counts the switches between the reports and the ends only for all threads together.
            late = max(0, ended[kind] - sum(report[kind] for report in reports.values()))
            nearest = min(max(count, own[kind]), own[kind] + late)
            assert count == approx(nearest, rel=0.03, abs=slack), (own, kind, late)
        if not GUEST:
            assert seen["on_cpu_ns"] == approx(own["cpu_ns"], rel=0.03, abs=1e6)
    assert threads[reports["doze"]["tid"]]["sleeping_ns"] == approx(rounds * 2e6, rel=0.25 if GUEST else 0.05)

    hop = threads_by_tid(daemon, "tenancy")[reports["hop"]["tid"]]
    on_cpus = {place["cpu"]: place["on_cpu_ns"] for place in hop["cpus"]}
    measured = reports["hop"]["measured_ns"]
    share = on_cpus[reports["hop"]["cpu"]] / sum(on_cpus.values())
    assert share == approx(measured[0] / sum(measured), abs=0.2 if GUEST else 0.05)
    assert hop["migrations"] == approx(rounds / 10, abs=2)


def test_time_that_a_spinner_neither_ran_nor_queued_is_stolen(sandbox: Sandbox, daemon: Daemon) -> None:
    """A cloud guest loses some milliseconds here, and bare metal may lose none."""
    own = run_crew(sandbox, daemon, "scheduling", "stolen", 3000)["steady"]
    seen = threads_by_tid(daemon)[own["tid"]]
    assert seen["stolen_ns"] == approx(own["measured_ns"][0], rel=0.1, abs=2e6)
    assert seen["on_cpu_ns"] == approx(own["cpu_ns"], rel=0.03)


def test_two_spinners_on_one_cpu_wait_for_each_other(sandbox: Sandbox, daemon: Daemon) -> None:
    reports = run_crew(sandbox, daemon, "scheduling", "rivals", 700)
    threads, tenancy = threads_by_tid(daemon), threads_by_tid(daemon, "tenancy")
    assert 0 not in threads
    for own in reports["left"], reports["right"]:
        seen = threads[own["tid"]]
        # Half on a quiet machine, and more where others want the CPU too.
        assert seen["runnable_ns"] > 0.45 * own["life_ns"]
        assert seen["runnable_ns"] == approx(own["life_ns"] - own["cpu_ns"], rel=0.05)
        assert seen["sleeping_ns"] < 0.02 * own["life_ns"]
        elsewhere = [place for place in tenancy[own["tid"]]["cpus"] if place["cpu"] != own["cpu"]]
        assert sum(place["on_cpu_ns"] for place in elsewhere) < 1e6, "only until it has pinned itself"

    latency = view(daemon, "scheduler", thread="^(left|right)$")["latency"]
    switches = sum(sum(threads[reports[name]["tid"]]["switches"].values()) for name in ("left", "right"))
    assert latency["count"] == approx(switches, abs=1)
    assert 1e5 < latency["p50_ns"] <= latency["p99_ns"] <= latency["max_ns"] < reports["left"]["life_ns"]


def test_a_cpu_that_is_full_of_what_is_outside_the_scope_reads_as_full(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.spawn_outside(workload("scheduling"), "spinner", 100_000, 0)
    sandbox.spawn(workload("scheduling"), "spinner", 100_000, 0)
    daemon.wait_for_weight(10, ";spin")
    first = math.ceil(time.time()) + 1
    wait_for(lambda: time.time() > first + 3)
    span: dict[str, Any] = {"from_": first, "to": first + 2}
    shared = max(daemon.json("tenancy", **span)["cpus"], key=lambda cpu: int(cpu["on_cpu_ns"]))
    assert shared["on_cpu_ns"] + shared["others_ns"] + shared["unprofiled_ns"] == approx(2e9, rel=0.05)
    assert shared["unprofiled_ns"] > 0.5e9
    rivals = [row for row in daemon.json("contenders", **span)["processes"] if row["name"] == "scheduling" and not row["own"]]
    assert rivals and not any(row["profiled"] for row in rivals)


def test_each_bucket_has_its_share_of_threads_that_never_change(sandbox: Sandbox, daemon: Daemon) -> None:
    spinner = sandbox.spawn(workload("scheduling"), "spinner", 100_000, -1)
    daemon.wait_for_weight(10, ";spin")
    first = math.ceil(time.time())
    wait_for(lambda: time.time() > first + 3)
    for start in range(first, first + 3):
        threads = threads_by_tid(daemon, from_=start, to=start + 1, pid=spinner.pid)
        assert threads.pop(spinner.pid)["sleeping_ns"] == approx(1e9, rel=0.001)
        (busy,) = threads.values()
        assert busy["on_cpu_ns"] + busy["runnable_ns"] == approx(1e9, rel=0.001)


def test_a_hot_path_has_its_share_after_fifty_thousand_others(sandbox: Sandbox, daemon: Daemon) -> None:
    own = run_crew(sandbox, daemon, "scheduling", "paths", 50_000)["paths"]
    profile = daemon.folded()
    assert len(profile.stacks) > 500
    assert profile.share(";hot_path") == approx(1 - own["measured_ns"][0] / own["cpu_ns"], abs=0.03)
    assert all(stack.count(";fork_") == 18 for stack in profile.stacks if ";fork_" in stack and ";burn" in stack)
    status = collector_status(daemon)
    assert profile.total + status["losses"]["cpu_ring_full"] == status["counters"]["cpu_samples"]


def test_samples_that_do_not_fit_are_counted(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 997, "--unwind", "copy")
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        sandbox.run(workload("scheduling"), "rivals", 3500)
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    settle(daemon)
    profile, status = daemon.folded(), collector_status(daemon)
    lost = status["losses"]["cpu_ring_full"]
    assert lost > 0
    assert profile.total + lost == status["counters"]["cpu_samples"]
    assert view(daemon, "functions")["quality"]["lost"] == approx(lost / (profile.total + lost), abs=0.01)


def test_a_drain_that_takes_seconds_keeps_every_sample(sandbox: Sandbox, daemon: Daemon) -> None:
    """The collector is stopped amid its backlog, for longer than one drain may last."""
    sandbox.callback(daemon.process.send_signal, signal.SIGCONT)
    daemon.process.send_signal(signal.SIGSTOP)
    sandbox.run(workload("scheduling"), "split", 3000)
    for _ in range(6):
        daemon.process.send_signal(signal.SIGCONT)
        time.sleep(0.002)
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(0.6)
    daemon.process.send_signal(signal.SIGCONT)
    settle(daemon)
    profile, status = daemon.folded(), collector_status(daemon)
    assert profile.total + status["losses"]["cpu_ring_full"] == status["counters"]["cpu_samples"] > 2500
    assert profile.share(";sixty", of=";(sixty|thirty|ten)") == approx(0.6, abs=0.05), profile


def test_sigterm_writes_the_open_bucket(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 997, "--bucket", "60s")
    own = json.loads(sandbox.run(workload("scheduling"), "spinner", 500, -1))
    assert daemon.stop() == 0
    answer = pilotlight("query", "--db", daemon.db, "--from", f"{daemon.started - 1:.3f}", "--format", "folded")
    assert Folded(answer.stdout).total == approx(own["cpu_ns"] * 997 / 1e9, rel=0.1), answer.stderr
