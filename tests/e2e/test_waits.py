"""Off-CPU stacks, wakers and contenders, against workloads that measure their own waits."""

import math
import os
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from typing import Any

import pytest
from pytest import approx

from harness.crew import collector_status, off_cpu_ns, run_crew, threads_by_tid, view
from harness.daemon import Daemon
from harness.paths import BUILD, workload
from harness.sandbox import Sandbox
from harness.waiting import wait_for


def start_ready(sandbox: Sandbox, program: str, *arguments: Any) -> int:
    process = sandbox.spawn(workload(program), *arguments)
    assert process.stdout and process.stdout.readline() == "ready\n"
    return process.pid


def wait_share(wakers: list[Any], blocked_in: str, waker_name: str, waker_in: str = "") -> float:
    """Of the time spent blocked in one function, the share that this waker ended."""
    rows = [row for row in wakers if blocked_in in row["blocked"]["stack"]]
    matching = [
        row
        for row in rows
        if ("interrupt" if row["waker"]["interrupt"] else row["waker"].get("name")) == waker_name
        and (not waker_in or waker_in in row["waker"]["stack"])
    ]
    return float(sum(row["wait_ns"] for row in matching) / sum(row["wait_ns"] for row in rows))


@pytest.mark.parametrize("rounds, round_us", [(100, 20_000), (8000, 400)], ids=["long", "200us"])
def test_waits_are_split_as_they_were_spent(sandbox: Sandbox, daemon: Daemon, rounds: int, round_us: int) -> None:
    own = run_crew(sandbox, daemon, "waiting", "mix", rounds, round_us)["waiter"]
    on_lock, in_sleep = own["measured_ns"]
    profile = daemon.folded(kind="offcpu", thread="^waiter$")
    assert profile.share(";wait_for_lock;", of=";wait_") == approx(on_lock / (on_lock + in_sleep), abs=0.03)
    assert profile.share(r"^waiting;\[(incomplete|truncated)") < 0.01
    assert profile.total * 1000 == approx(off_cpu_ns(threads_by_tid(daemon)[own["tid"]]), rel=0.05)
    wall = daemon.folded(kind="wall", thread="^waiter$")
    assert wall.total * 1000 == approx(own["life_ns"], rel=0.05)


def test_every_stall_of_a_busy_thread_is_kept(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox)
    start_ready(sandbox, "scheduling", "crowd", 1000, 100)
    run_crew(sandbox, daemon, "waiting", "stalls", 8)
    stalls = {"kind": "offcpu", "state": "sleeping", "thread": "^server$"}
    assert daemon.folded(weight="count", **stalls).weight(";serve;stall;") == 8
    assert daemon.folded(**stalls).weight(";serve;stall;") == approx(8 * 100_000, rel=0.1)


@pytest.mark.guest
@pytest.mark.arm64
def test_threads_that_blocked_before_the_start_show_stacks_and_reasons(sandbox: Sandbox) -> None:
    deadlocked = start_ready(sandbox, "waiting", "deadlock")
    others = sandbox.spawn(workload("waiting"), "reasons").pid
    daemon = Daemon(sandbox)
    daemon.wait_for_weight(1, r";take_a_then_b;.*pthread_mutex_lock.*futex.*_\[k\]", kind="offcpu")
    daemon.wait_for_weight(1, r";take_b_then_a;.*pthread_mutex_lock.*futex.*_\[k\]", kind="offcpu")
    for reason in "lock", "pipe", "network", "poll", "sleep", "child":
        daemon.wait_for_weight(1, f";on_{reason};", kind="offcpu", reason=reason, pid=others)

    first = math.ceil(time.time())
    wait_for(lambda: time.time() > first + 2.5)
    for start, length in (first, 1), (first + 1, 1), (first + 0.25, 2.25):
        profile = daemon.folded(kind="offcpu", pid=deadlocked, from_=start, to=start + length)
        assert profile.weight(";take_a_then_b;") == approx(length * 1e6, rel=0.001)
        assert profile.total == approx(3 * length * 1e6, rel=0.001)


@pytest.mark.full
def test_a_deadlock_is_named_even_if_its_files_were_read_too_late(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.spawn("sleep", 1000)
    daemon.wait_for_weight(1, "nanosleep", kind="offcpu")
    readers = daemon.readers()
    assert readers
    for reader in readers:
        os.kill(reader, signal.SIGSTOP)
    start_ready(sandbox, "waiting", "deadlock")
    wait_for(lambda: collector_status(daemon)["stacks"]["gave_up_waiting"] or daemon.folded(kind="offcpu").weight("take_a"))
    for reader in readers:
        with suppress(ProcessLookupError):  # the daemon replaces a reader that stalls
            os.kill(reader, signal.SIGCONT)
    daemon.wait_for_weight(1, ";take_a_then_b;", kind="offcpu")
    (thread,) = threads_by_tid(daemon, thread="^ab$").values()
    assert daemon.folded(kind="offcpu", thread="^ab$").total * 1000 == approx(off_cpu_ns(thread), rel=0.05)


def test_the_disk_and_page_faults_are_reasons(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.spawn(workload("waiting"), "storage", cwd=sandbox.enter_context(tempfile.TemporaryDirectory(dir=BUILD)))
    for function, reason in ("on_disk", "disk"), ("on_page_fault", "page-fault"):
        blocked = {"kind": "offcpu", "state": "uninterruptible"}
        found = daemon.wait_for_weight(30_000, f";{function};", reason=reason, **blocked)
        assert found.weight(f";{function};") > 0.5 * daemon.folded(**blocked).weight(f";{function};")


@pytest.mark.guest
@pytest.mark.arm64
def test_wakers_contenders_and_quota_are_named(sandbox: Sandbox, daemon: Daemon) -> None:
    run_crew(sandbox, daemon, "waiting", "mix", 30, 30_000)
    wakers = view(daemon, "wakers", thread="^waiter$")["wakers"]
    assert wait_share(wakers, "wait_for_lock", "holder", "release_lock") > 0.95
    assert wait_share(wakers, "wait_in_sleep", "interrupt") > 0.95

    neighbour = sandbox.spawn_outside(workload("scheduling"), "spinner", 1_000_000, 0)
    run_crew(sandbox, daemon, "scheduling", "spinner", 500, 0)
    neighbour.kill()
    answer = view(daemon, "contenders", thread="^spin$")
    (blamed,) = [row for row in answer["processes"] if row["pid"] == neighbour.pid]
    assert blamed["name"] == "scheduling"
    assert blamed["delay_ns"] > 0.4 * 500e6, "it has as much of the CPU as its victim"
    assert answer["quota_ns"] == 0
    assert sum(row["delay_ns"] for row in answer["processes"]) <= 1.05 * answer["runnable_ns"]

    since = time.time()
    own = run_crew(sandbox, daemon, "scheduling", "split", 150, also_in=sandbox.limited_cgroup(5))["split"]
    limited = {"from_": f"{since:.3f}", "thread": "^split$"}
    answer = view(daemon, "contenders", thread="^split$")
    assert answer["runnable_ns"] > 0.8 * own["life_ns"]
    assert answer["quota_ns"] > 0.6 * answer["runnable_ns"]
    assert daemon.folded(kind="offcpu", reason="quota", **limited).total * 1000 == approx(answer["quota_ns"], rel=0.2)


def test_a_timer_that_interrupts_a_task_does_not_blame_it(sandbox: Sandbox, daemon: Daemon) -> None:
    for cpu in 0, 1:
        sandbox.spawn(workload("scheduling"), "spinner", 100_000, cpu)
    run_crew(sandbox, daemon, "waiting", "mix", 30, 20_000)
    wakers = view(daemon, "wakers", thread="^waiter$")["wakers"]
    # Some kernels now and then run no BPF program for a wake-up, whose waker is then unknown.
    seen = [row for row in wakers if row["waker"].get("name") != "[unknown]"]
    assert wait_share(seen, "wait_in_sleep", "interrupt") == 1
    assert sum(row["count"] for row in seen if "wait_in_sleep" in row["blocked"]["stack"]) > 15
    assert not any("spin" in row["waker"]["stack"] for row in wakers)


@pytest.mark.guest
@pytest.mark.full
def test_totals_survive_a_move_a_new_name_and_an_exit(sandbox: Sandbox, daemon: Daemon) -> None:
    reports = run_crew(sandbox, daemon, "waiting", "upheaval", 3500)
    threads = threads_by_tid(daemon)
    for own in reports.values():
        assert off_cpu_ns(threads[own["tid"]]) == approx(own["measured_ns"][0], rel=0.05)
    waited_ns = sum(own["measured_ns"][0] for own in reports.values())
    profile = daemon.folded(kind="offcpu")
    assert profile.weight(";long_wait;") * 1000 == approx(waited_ns, rel=0.02), repr(profile)
    assert threads[reports["before"]["tid"]]["name"] == "after"
    assert view(daemon, "blocked", from_="-1s")["threads"] == []


def test_a_process_that_is_killed_in_a_long_wait_stops_waiting(sandbox: Sandbox, daemon: Daemon) -> None:
    born = time.time()
    process = sandbox.spawn(workload("waiting"), "deadlock")
    daemon.wait_for_weight(2e6, ";take_a_then_b;", kind="offcpu")
    process.kill()
    process.wait()
    life_us = (time.time() - born) * 1e6
    wait_for(lambda: time.time() > born + life_us / 1e6 + 2)
    waited_us = daemon.folded(kind="offcpu").weight(";take_a_then_b;")
    assert 2e6 <= waited_us <= life_us
    (thread,) = threads_by_tid(daemon, thread="^ab$").values()
    assert off_cpu_ns(thread) == approx(waited_us * 1000, rel=0.02)


def test_a_late_stack_does_not_bring_back_a_threads_old_name(sandbox: Sandbox, daemon: Daemon) -> None:
    script = "i=0; while [ $((i+=1)) -lt 50000 ]; do :; done; printf renamed > /proc/$$/comm; echo ready; read go"
    shell = sandbox.spawn_ready("sh", "-c", script, stdin=subprocess.PIPE)
    wait_for(lambda: threads_by_tid(daemon, thread="^(sh|renamed)$").get(shell.pid, {}).get("sleeping_ns", 0) > 2e9, "a long sleep")
    assert threads_by_tid(daemon, thread="^renamed$")[shell.pid]["sleeping_ns"] > 1.9e9
    assert daemon.folded(thread="^sh$").total > 10 * daemon.folded(thread="^renamed$").total


def test_pollers_cost_a_bounded_number_of_stacks_and_keep_their_total(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox)
    start_ready(sandbox, "scheduling", "crowd", 500, 100)
    time.sleep(3)  # the sampler adapts
    since, before = math.ceil(time.time()), collector_status(daemon)
    wait_for(lambda: time.time() > since + 5)
    after, seconds = collector_status(daemon), time.time() - since + 1
    stacks = after["counters"]["offcpu_samples"] - before["counters"]["offcpu_samples"]
    assert stacks / seconds < 400 * after["sampled_cpus"]
    profile = daemon.folded(kind="offcpu", from_=since, to=since + 4)
    assert profile.weight(";keep_polling;") == approx(500 * 4e6, rel=0.25)


@pytest.mark.full
def test_routine_waits_get_cheaper_and_keep_their_shares_and_their_stalls(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox)
    start_ready(sandbox, "scheduling", "crowd", 200, 100)
    time.sleep(40)  # the credit runs out
    run_crew(sandbox, daemon, "waiting", "stalls", 8)
    stalls = {"kind": "offcpu", "state": "sleeping", "thread": "^server$"}
    assert daemon.folded(weight="count", **stalls).weight(";serve;stall;") == 8
    first = math.ceil(time.time())
    before = collector_status(daemon)
    wait_for(lambda: time.time() > first + 21)
    after = collector_status(daemon)
    stacks = after["counters"]["offcpu_samples"] - before["counters"]["offcpu_samples"]
    assert stacks / 21 < 45 * after["sampled_cpus"]
    profile = daemon.folded(kind="offcpu", from_=first, to=first + 20)
    assert profile.weight(";keep_polling;") == approx(200 * 20e6, rel=0.25)


def test_idle_threads_are_swept_once_and_add_no_rows(sandbox: Sandbox) -> None:
    start_ready(sandbox, "scheduling", "crowd", 2000, -1)
    daemon = Daemon(sandbox)
    wait_for(lambda: daemon.folded(kind="offcpu", weight="count").weight(";keep_polling;") >= 2000)
    first = math.ceil(time.time()) + 2
    wait_for(lambda: daemon.json("status")["store"]["watermark"] >= first)
    rows = count_rows(daemon)
    wait_for(lambda: daemon.json("status")["store"]["watermark"] >= first + 2)
    assert count_rows(daemon) - rows < 20
    assert collector_status(daemon)["counters"]["blocked_stacks"] == 2001
    second = {"from_": first, "to": first + 1}
    assert daemon.folded(kind="offcpu", **second).total == approx(2001e6, rel=0.001)
    assert daemon.folded(kind="offcpu", hide_idle=1, **second).total == 0


def count_rows(daemon: Daemon) -> int:
    with closing(sqlite3.connect(f"file:{daemon.db}?mode=ro", uri=True)) as store:
        tables = store.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return sum(store.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0] for (name,) in tables)
