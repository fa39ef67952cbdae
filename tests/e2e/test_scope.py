"""Which threads are profiled, and the operator's switches."""

import os
import subprocess
import time
from typing import Any

import pytest
from pytest import approx

from harness.crew import collector_status, off_cpu_ns, run_crew, threads_by_tid, view
from harness.daemon import Daemon, pilotlight
from harness.family import read_each
from harness.paths import workload
from harness.sandbox import Sandbox, cgroup_mount, remove_cgroup
from harness.waiting import wait_for


def spin(sandbox: Sandbox, **options: Any) -> "subprocess.Popen[str]":
    return sandbox.spawn(workload("scheduling"), "spinner", 1_000_000, -1, **options)


def pids_seen(daemon: Daemon, **query: Any) -> set[int]:
    return {thread["pid"] for thread in threads_by_tid(daemon, **query).values()}


def bpf_links(daemon: Daemon) -> list[str]:
    """The types of what the daemon has attached, but for iterators, which run only when read."""
    texts = read_each(f"/proc/{daemon.process.pid}/fdinfo").values()
    return [text for text in texts if "link_type:" in text and "link_type:\titer" not in text]


def test_a_pid_brings_its_descendants_old_and_new(sandbox: Sandbox) -> None:
    spinner = f"{workload('scheduling')} spinner 1000000 -1 >/dev/null & echo $!"
    shell = sandbox.spawn("sh", "-c", f"{spinner}; read go; ({spinner}); wait", stdin=subprocess.PIPE)
    assert shell.stdin and shell.stdout
    old = int(shell.stdout.readline())
    stranger = spin(sandbox)
    daemon = Daemon(sandbox, scope=["--pid", shell.pid])
    print("go", file=shell.stdin, flush=True)
    orphan = int(shell.stdout.readline())
    for pid in old, orphan:
        daemon.wait_for_weight(5, ";spin", pid=pid)
    assert stranger.pid not in pids_seen(daemon)
    assert daemon.folded(pid=stranger.pid).total == 0


def test_a_cgroup_is_followed_when_it_is_made_again(sandbox: Sandbox) -> None:
    cgroup = sandbox.cgroup / "later" / "job"
    daemon = Daemon(sandbox, scope=["--cgroup", cgroup])
    stranger = spin(sandbox)
    for _ in range(2):
        (cgroup / "deeper").mkdir(parents=True)
        daemon.wait_for_weight(5, ";spin", pid=spin(sandbox, cgroup=cgroup / "deeper").pid)
        remove_cgroup(cgroup.parent)
    assert stranger.pid not in pids_seen(daemon)


def test_all_threads_follow_their_process_into_and_out_of_a_skipped_cgroup(sandbox: Sandbox) -> None:
    skipped = sandbox.child_cgroup("secret")
    hidden = spin(sandbox, cgroup=skipped)
    daemon = Daemon(sandbox, "--skip-cgroup", skipped)
    daemon.wait_for_weight(10, ";spin", pid=spin(sandbox).pid)
    assert hidden.pid not in pids_seen(daemon)

    (sandbox.cgroup / "cgroup.procs").write_text(str(hidden.pid))
    daemon.wait_for_weight(10, ";spin", pid=hidden.pid)
    daemon.wait_for_weight(1, ";crew_run|;spinner", kind="offcpu", pid=hidden.pid)
    (skipped / "cgroup.procs").write_text(str(hidden.pid))
    wait_for(lambda: hidden.pid not in pids_seen(daemon, from_="-1s"))
    assert daemon.folded(kind="wall", pid=hidden.pid, from_=f"{time.time() - 0.2:.3f}").total == 0


def test_a_unit_is_found_in_any_slice(sandbox: Sandbox) -> None:
    root = cgroup_mount()
    assert root
    name = sandbox.directory.name.replace("-", "_")
    daemon = Daemon(sandbox, scope=["--unit", name])
    cgroup = root / f"{name}.slice" / f"{name}.service"
    cgroup.mkdir(parents=True)
    sandbox.callback(remove_cgroup, cgroup.parent)
    member, stranger = spin(sandbox, cgroup=cgroup), spin(sandbox)
    daemon.wait_for_weight(5, ";spin", unit=f"{name}.service")
    assert member.pid in pids_seen(daemon)
    assert stranger.pid not in pids_seen(daemon)


@pytest.mark.parametrize(
    "flag, value, complaint",
    [("--pid", "4194303", "no process 4194303"), ("--cgroup", "/etc", "not a cgroup v2"), ("--unit", "a/b", "unit's name")],
)
def test_a_scope_that_cannot_be_is_refused(sandbox: Sandbox, flag: str, value: str, complaint: str) -> None:
    store = ["--config", os.devnull, "--db", str(sandbox.directory / "store" / "p.db"), "--listen", "127.0.0.1:0"]
    answer = pilotlight("daemon", *store, flag, value)
    assert answer.returncode == 1
    assert complaint in answer.stderr


def test_disabled_parts_leave_the_counters_whole(sandbox: Sandbox) -> None:
    without_waits, without_wakers = (
        Daemon(sandbox, "--disable", part, db=sandbox.directory / part / "p.db") for part in ("offcpu", "wakers")
    )
    own = run_crew(sandbox, without_wakers, "waiting", "mix", 20, 50_000)["waiter"]
    assert without_waits.folded(kind="offcpu").total == 0
    assert off_cpu_ns(threads_by_tid(without_waits)[own["tid"]]) == approx(own["life_ns"], rel=0.05)
    assert without_wakers.folded(kind="offcpu").weight(";wait_for_lock;") > 0
    assert view(without_wakers, "wakers")["wakers"] == []


def test_a_pause_detaches_everything_and_leaves_a_gap(sandbox: Sandbox, daemon: Daemon) -> None:
    spinner = spin(sandbox)
    daemon.wait_for_weight(50, ";spin")
    assert bpf_links(daemon)
    daemon.text("pause", "POST")
    paused = time.time()
    assert not bpf_links(daemon) and collector_status(daemon)["paused"]
    newcomer = spin(sandbox)
    wait_for(lambda: time.time() > paused + 1.5)
    during = {"from_": f"{paused + 0.05:.3f}", "to": f"{time.time() - 0.05:.3f}"}
    daemon.text("resume", "POST")

    for process in spinner, newcomer:
        daemon.wait_for_weight(50, ";spin", pid=process.pid, from_=during["to"])
    daemon.wait_for_weight(1, ";main;", kind="offcpu", state="sleeping", pid=spinner.pid, from_=during["to"])
    assert daemon.folded(kind="wall", **during).total == 0
    (gap,) = [gap for gap in view(daemon, "timeline")["quality"]["gaps"] if gap["reason"] == "paused"]
    assert gap["from"] <= paused and gap["to"] >= paused + 1.5
    main_thread = threads_by_tid(daemon)[spinner.pid]
    assert main_thread["sleeping_ns"] / 1e9 < time.time() - daemon.started - 1.5


def test_a_name_that_was_taken_during_a_pause_is_learnt(sandbox: Sandbox, daemon: Daemon) -> None:
    script = "echo ready; read go; printf renamed > /proc/$$/comm; echo done; while :; do :; done"
    shell = sandbox.spawn_ready("sh", "-c", script, stdin=subprocess.PIPE)
    assert shell.stdin and shell.stdout
    wait_for(lambda: view(daemon, "processes", comm="sh")["processes"], "the first name")
    daemon.text("pause", "POST")
    print("go", file=shell.stdin, flush=True)
    shell.stdout.readline()
    daemon.text("resume", "POST")
    daemon.wait_for_weight(10, "^renamed;")


@pytest.mark.full
def test_the_budget_lowers_the_rate_and_keeps_the_weights(sandbox: Sandbox) -> None:
    """The rate falls only while CPU samples are most of the cost, so it starts where they are."""
    daemon = Daemon(sandbox, "--hz", 7999, "--cpu-budget", "0.05")
    own = run_crew(sandbox, daemon, "scheduling", "spinner", 18_000, -1)["spin"]
    status = collector_status(daemon)
    assert status["hz"] < 2000 and status["configured_hz"] == 7999
    assert "--cpu-budget" in daemon.log()
    assert view(daemon, "functions", thread="^spin$")["total"] == approx(own["cpu_ns"], rel=0.05)
