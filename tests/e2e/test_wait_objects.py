"""What waits were on, who held the locks, and deadlocks, at the default flags."""

import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest
from pytest import approx

from harness.causes import ask, default_daemon, first_finding, stalled_object
from harness.daemon import Daemon
from harness.java import collector_flags, container, line_of, start_java, versions
from harness.paths import workload, workload_source
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for

FULL = pytest.mark.full


def start_locks(sandbox: Sandbox, mode: str, path: Path, program: Path = workload("locks")) -> "subprocess.Popen[str]":
    return sandbox.spawn_ready(program, mode, path, stdin=subprocess.PIPE)


def python(version: str) -> Path:
    return conda_prefix(f"python={version}") / "bin" / "python" if version else Path("/usr/bin/python3")


def finish(process: "subprocess.Popen[str]") -> int:
    """The number that a workload prints as it ends."""
    return int(process.communicate()[0])


@pytest.mark.parametrize(
    "mode, name",
    [("mutex", "cache_lock"), ("flock", "/lock"), pytest.param("rwlock", "table_lock", marks=FULL), pytest.param("heap", "mutex in ", marks=FULL)],
)
def test_a_lock_is_blamed_on_its_long_holder(sandbox: Sandbox, mode: str, name: str) -> None:
    daemon = default_daemon(sandbox)
    process = start_locks(sandbox, mode, sandbox.directory / "lock")
    stalled_object(daemon, 10)
    waited_ns = finish(process)
    lock, finding = stalled_object(daemon), first_finding(daemon)
    assert lock["type"] == "lock" and name in lock["name"], lock
    assert lock["wait_ns"] == approx(waited_ns, rel=0.1)
    holder = lock["holders"][0]
    assert (holder["name"], holder["function"]) == ("writer", "rebuild_cache") and "rebuild_cache" in holder["stack"]
    assert holder["share"] > 0.7, lock
    assert [(step["reason"], step["function"]) for step in lock["chain"]] == [("sleep", "rebuild_cache")]
    assert (finding["type"], finding["function"], finding["object"]) == ("lock", "rebuild_cache", lock["name"])
    assert "held by writer" in finding["text"]
    by_object = daemon.folded(group="object", object=name)
    assert by_object.total * 1000 == approx(lock["wait_ns"], rel=0.001) and by_object.share(f"^locks;[^;]*{name}") == 1


@pytest.mark.guest
@pytest.mark.arm64
def test_each_kind_of_object_is_named_and_judged(sandbox: Sandbox) -> None:
    def top(thread: str) -> Any:
        rows: list[Any] = wait_for(lambda: ask(daemon, "objects", thread=f"^{thread}$", object="^[^m]")["objects"], thread)
        return rows[0]

    os.mkfifo(sandbox.directory / "queue")
    daemon = default_daemon(sandbox)
    process = start_locks(sandbox, "objects", sandbox.directory)
    daemon.wait_for_weight(1, "read_for_ever", reason="poll", thread="^eventfd$")
    for thread in "read", "poll", "epoll", "child":
        daemon.wait_for_weight(500_000, object=".", thread=f"^{thread}$")
    found = {thread: top(thread) for thread in ("read", "poll", "epoll", "child", "fifo")}
    served = ask(daemon, "objects", object=r"^\*")["objects"]
    busy = daemon.folded(kind="offcpu", state="sleeping", group="thread", hide_idle=1)
    port = finish(process)
    assert {thread: (row["type"], row["name"], row["idle_ns"] > row["wait_ns"] / 2) for thread, row in found.items()} == {
        "read": ("socket", f"127.0.0.1:{port}", False),
        "poll": ("socket", f"127.0.0.1:{port}", False),
        "epoll": ("socket", f"127.0.0.1:{port}", True),
        "child": ("process", "sleep", False),
        "fifo": ("pipe", f"{sandbox.directory}/queue", True),
    }
    assert all(row["name"] == f"*:{port}" and row["accepted"] for row in served)
    assert busy.share("^locks;(read|poll|child);") > 0.95, busy


def test_objects_can_be_left_out_of_the_store(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--disable", "objects")
    start_locks(sandbox, "flock", sandbox.directory / "secret-name")
    daemon.wait_for_weight(500_000, reason="lock", hide_idle=1)
    assert ask(daemon, "objects")["objects"] == []
    daemon.stop()
    assert b"secret-name" not in daemon.db.read_bytes()


@pytest.mark.parametrize("version", versions(17))
@pytest.mark.parametrize("kind, name", [("monitor", "Locks$Ledger"), pytest.param("reentrant", "ReentrantLock in Locks", marks=FULL)])
def test_a_java_lock_is_blamed_on_its_long_holder(sandbox: Sandbox, version: int, kind: str, name: str) -> None:
    daemon = default_daemon(sandbox)
    process = start_java(sandbox, version, "Locks", "holder", kind)
    stalled_object(daemon, 16)
    lock, finding = stalled_object(daemon), first_finding(daemon)
    assert daemon.folded(reason="lock", thread="^writer$").weight("Thread.sleep") == 0
    assert daemon.folded(reason="sleep", thread="^writer$").share("Thread.sleep") > 0.99
    assert daemon.folded(kind="offcpu", state="sleeping", hide_idle=1).share("Locks.(lookUp|rebuild)") > 0.9
    assert (lock["name"], lock["holders"][0]["name"], lock["holders"][0]["function"]) == (name, "writer", "Locks.rebuild"), lock
    assert lock["holders"][0]["share"] > 0.7
    assert (finding["type"], finding["function"]) == ("lock", "Locks.rebuild")
    waited_ns = finish(process)
    assert stalled_object(daemon)["wait_ns"] == approx(waited_ns, rel=0.1)


def wait_for_deadlock(daemon: Daemon) -> Any:
    def found() -> Any:
        time.sleep(0.3)
        findings = ask(daemon, "findings")["findings"]
        return findings if findings and findings[0]["type"] == "deadlock" else None

    findings: list[Any] = wait_for(found, "a deadlock")
    assert [finding["type"] for finding in findings if finding["type"] in ("deadlock", "blocked", "lock")] == ["deadlock"], findings
    return findings[0]


def assert_two_are_stuck(daemon: Daemon, function: str) -> None:
    threads = ask(daemon, "blocked")["threads"]
    assert [thread["idle"] for thread in threads[:3]] == [False, False, True], threads
    assert all(function in " ".join(thread["stack"]) for thread in threads[:2])
    assert len(ask(daemon, "blocked", hide_idle=1)["threads"]) == 2
    assert daemon.folded(reason="lock", hide_idle=1).share(function) > 0.8


@pytest.mark.guest
def test_a_deadlock_in_c_is_named_and_outlasts_a_restart(sandbox: Sandbox) -> None:
    sandbox.spawn_ready(workload("waiting"), "deadlock")
    daemon = default_daemon(sandbox)
    text = wait_for_deadlock(daemon)["text"]
    assert "at least" in text and text.count("take_both (waiting.c:") == 2 and "which ab" in text and "which ba" in text, text
    assert_two_are_stuck(daemon, "_then_")
    before = ask(daemon, "blocked")["threads"][0]
    assert before["holder"]["tid"] == ask(daemon, "blocked")["threads"][1]["tid"]
    daemon.stop()
    daemon = default_daemon(sandbox)
    wait_for_deadlock(daemon)
    after = ask(daemon, "blocked", tid=before["tid"])["threads"][0]
    assert after["since"] == before["since"] and after["at_least"]


@FULL
def test_a_deadlock_in_a_stripped_program_in_a_container(sandbox: Sandbox) -> None:
    program = shutil.copy(workload("waiting"), sandbox.directory)
    subprocess.run(["strip", program], check=True)
    daemon = default_daemon(sandbox)
    sandbox.spawn_ready(*container(1234), program, "deadlock")
    text = wait_for_deadlock(daemon)["text"]
    assert "probably" not in text and "at least" not in text and text.count(") holds.") == 2


@pytest.mark.parametrize(
    "version, kind, flags",
    [(17, "monitor", [])]
    + [pytest.param(version, "reentrant", [], marks=FULL) for version in (8, 11, 17, 21, 25)]
    + [pytest.param(version, "monitor", [], marks=FULL) for version in (8, 11, 21, 25)]
    + [pytest.param(25, kind, collector_flags("Z"), marks=FULL) for kind in ("monitor", "reentrant")],
)
def test_a_deadlock_in_java_is_named(sandbox: Sandbox, version: int, kind: str, flags: list[Word]) -> None:
    daemon = default_daemon(sandbox)
    start_java(sandbox, version, *flags, "Locks", "deadlock", kind)
    finding = wait_for_deadlock(daemon)
    text = finding["text"]
    assert text.count(f"Locks.transfer (Locks.java:{line_of('Locks.java', kind)})") == 2, text
    assert "which buyer" in text and "which seller" in text and finding["function"] == "Locks.transfer"
    assert ("Locks$Ledger" in text and "Locks$Stock" in text) if kind == "monitor" else "ReentrantLock" in text
    wait_for(lambda: all(thread["wait_ns"] > 2.5e9 for thread in ask(daemon, "blocked")["threads"][:2]), "the waits to add up")
    assert_two_are_stuck(daemon, "Locks.transfer")


@pytest.mark.parametrize(
    "version, way",
    [("", "with")] + [pytest.param(*case, marks=FULL) for case in [("", "acquire"), ("3.9", "with"), ("3.12", "with"), ("3.13", "with"), ("3.14", "with")]],
)
def test_a_deadlock_in_python_is_named(sandbox: Sandbox, version: str, way: str) -> None:
    source = workload_source("python_locks.py")
    line = next(number for number, text in enumerate(source.read_text().splitlines(), 1) if text.endswith(f"line of {way}"))
    daemon = default_daemon(sandbox)
    sandbox.spawn_ready(python(version), source, way)
    text = wait_for_deadlock(daemon)["text"]
    assert text.count(f"by_{way} (python_locks.py:{line})") == 2, text
    assert ("probably" in text) == (way == "acquire" or version in ("3.9", "3.14")), text
    assert version == "3.9" or "for ledger" in text and "for stock" in text, text
    assert_two_are_stuck(daemon, f"by_{way}")


@FULL
@pytest.mark.parametrize("version", ["", "3.9", "3.13", "3.14"])
def test_idle_python_threads_have_no_finding(sandbox: Sandbox, version: str) -> None:
    daemon = default_daemon(sandbox)
    sandbox.spawn_ready(python(version), workload_source("python_locks.py"), "idle")
    since = time.time() + 1
    wait_for(lambda: time.time() > since + 11)
    assert daemon.json("findings", from_=since)["findings"] == []


@FULL
def test_what_only_looks_like_trouble_has_no_finding_and_hides_none(sandbox: Sandbox) -> None:
    expected: dict[str, list[str]] = {
        **dict.fromkeys(["events", "glib", "subscriber", "supervisor"], []),
        **dict.fromkeys(["acquired", "ranges", "sibling", "timed"], ["blocked"]),
        **dict.fromkeys(["pile", "files", "shared"], ["deadlock"]),
    }
    daemon = default_daemon(sandbox)
    for case in expected:
        sandbox.spawn(python(""), workload_source("python_lookalikes.py"), case, cgroup=sandbox.child_cgroup(f"{case}.service"))
    daemon.wait_for_weight(1, "timed", reason="lock", unit="timed")
    since = time.time() + 3
    wait_for(lambda: time.time() > since + 10)
    found = {case: daemon.json("findings", from_=since, unit=case)["findings"] for case in expected}
    kinds = {case: [finding["type"] for finding in findings if finding["type"] not in ("neighbour", "saturated")] for case, findings in found.items()}
    assert kinds == expected, found
    assert ["probably" in found[case][0]["text"] for case in ("pile", "files", "shared")] == [False, True, False]


@FULL
@pytest.mark.parametrize("version", [8, 17, 25])
def test_java_threads_wait_for_the_collector(sandbox: Sandbox, version: int) -> None:
    daemon = default_daemon(sandbox)
    start_java(sandbox, version, "-XX:+UseSerialGC", "Locks", "collect", "monitor")
    daemon.wait_for_weight(1_000_000, reason="gc", thread="^collector$")
    assert daemon.folded(state="sleeping", thread="^collector$", hide_idle=1).share("Runtime.gc") > 0.95
    assert daemon.folded(reason="lock", thread="^collector$").total < 100_000
