"""Samples stay with the right process and the right file, whatever happens to either."""

import html
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest

from harness.crew import collector_status
from harness.daemon import Daemon
from harness.family import process_tree
from harness.paths import GUEST, workload
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for

HZ = 99 if GUEST else 997
ENOUGH = 15 if GUEST else 200
CONTAINER = "0123456789abcdef" * 4
IN_NEW_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]


def whole(function: str) -> str:
    return rf"^[^;]+;_start;[^;]+;[^;]+;main;{function}"


def stack_status(daemon: Daemon) -> Any:
    return collector_status(daemon)["stacks"]


def files_held_by(pid: int) -> str:
    """The descriptors and mappings of a process and its descendants."""
    script = "for pid; do ls -l /proc/$pid/fd; cat /proc/$pid/maps; done"
    return subprocess.run(["sh", "-c", script, "sh", *map(str, process_tree(pid))], text=True, capture_output=True).stdout


@pytest.mark.guest
def test_replaced_deleted_and_orphaned_code_keeps_its_names(sandbox: Sandbox) -> None:
    service, library = sandbox.directory / "service", sandbox.directory / "loaded.so"
    old = sandbox.spawn(shutil.copy(workload("spinner_a"), service))
    os.rename(shutil.copy(workload("spinner_b"), sandbox.directory), service)
    loader = sandbox.spawn(workload("plugin_host"), "unlink", 0, 1, shutil.copy(workload("plugin_a"), library))
    orphan = sandbox.spawn(workload("shapes"), "orphan")
    wait_for(lambda: not library.exists(), "the library to go")
    wait_for(lambda: ") Z" in Path(f"/proc/{orphan.pid}/stat").read_text(), "the main thread to exit")
    daemon = Daemon(sandbox, "--hz", HZ, prefix=["nice", "-n", "-19"])
    cases = [
        (old, "spin_in_", whole("spin_in_a")),
        (loader, "plugin_spin", whole("run_plugin;plugin_run;plugin_spin_a")),
        (orphan, ";leaf", r"^shapes;[^;[]+;[^;]+;worker;leaf"),
        (sandbox.spawn(service), "spin_in_", whole("spin_in_b")),
        (sandbox.spawn(workload("shapes"), "orphan"), ";leaf", r"^shapes;[^;[]+;[^;]+;worker;leaf"),
    ]
    for process, mark, stack in cases:
        # An emulated reader can take longer than a stack will wait for its rows.
        late = rf"|\[incomplete\];{stack.rpartition(';')[2]}" if GUEST else ""
        assert daemon.wait_for_weight(ENOUGH, stack, pid=process.pid).share(stack + late, of=mark) == 1
        (listed,) = (row for row in daemon.json("processes", pid=process.pid)["processes"] if row["name"] != "python3")
        assert not listed["exited"] and listed["exe"] == process.args[0]  # type: ignore[index]
        process.kill()
    wait_for(lambda: all(row["exited"] for row in daemon.json("processes")["processes"]), "all to be seen to exit")


@pytest.mark.parametrize("unlink", [False, True], ids=["rewritten", "made anew"])
def test_each_run_from_one_path_is_named_by_its_own_bytes(sandbox: Sandbox, daemon: Daemon, unlink: bool) -> None:
    path = sandbox.directory / "program"
    for letter in "abba":
        if unlink:
            path.unlink(missing_ok=True)
        shutil.copy(workload(f"spinner_{letter}"), path)
        for _ in range(2):
            process = sandbox.spawn(path)
            assert daemon.wait_for_weight(20, "spin_in_", pid=process.pid).share(whole(f"spin_in_{letter}"), of="spin_in_") == 1
            process.kill()
            process.wait()


def test_samples_on_each_side_of_exec_go_to_their_own_program(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.run(workload("spinner_a"), 600, workload("spinner_b"), 1200)
    profile = daemon.folded()
    assert profile.share(whole("spin_in_a"), of="^spinner_a;.*spin_in") == 1
    assert profile.share(whole("spin_in_b"), of="^spinner_b;.*spin_in") == 1
    assert profile.share("^spinner_a;", of="^spinner") == pytest.approx(1 / 3, abs=0.04)


def test_libraries_that_take_turns_at_one_address_keep_their_shares(sandbox: Sandbox, daemon: Daemon) -> None:
    addresses = sandbox.run(workload("plugin_host"), "keep", 400, 3, workload("plugin_a"), workload("plugin_b"))
    assert len(set(addresses.split())) == 1
    profile = daemon.folded()
    assert profile.share("plugin_spin_a", of="plugin_spin") == pytest.approx(0.5, abs=0.04)
    right = whole("run_plugin;plugin_run;plugin_spin")
    assert profile.share(right + r"|^plugin_host;\[incomplete\];plugin_spin", of="plugin_spin") == 1
    assert profile.share(right, of="plugin_spin") > 0.9


def start_in_pid_namespace(sandbox: Sandbox) -> tuple[Daemon, list[str]]:
    """Returns the daemon, and the command that starts a program beside it."""
    daemon = Daemon(sandbox, "--hz", HZ, prefix=IN_NEW_PID_NAMESPACE)
    inner = process_tree(daemon.process.pid)[1]
    sandbox.callback(os.kill, inner, signal.SIGTERM)
    return daemon, ["nsenter", "--target", str(inner), "--pid", "--mount"]


def test_a_daemon_in_a_pid_namespace_follows_its_own_processes(sandbox: Sandbox) -> None:
    """Beside it, one level deeper, and twice under one PID; the process outside is only counted."""
    daemon, enter = start_in_pid_namespace(sandbox)
    outsider = sandbox.spawn(workload("shapes"), "deep", 3)
    for program in ("spinner_a", "spinner_b"):
        sandbox.run(*enter, workload("with_pid"), 500, workload(program), 400)
    outsider.kill()
    sandbox.run(*enter, *IN_NEW_PID_NAMESPACE, workload("plugin_host"), "keep", 400, 1, workload("plugin_a"))
    daemon.wait_for_weight(ENOUGH, whole("run_plugin;plugin_run;plugin_spin_a"))
    profile = daemon.folded(pid=500)
    assert profile.share(whole("spin_in_a"), of="^spinner_a;.*spin_in") == 1
    assert profile.share(whole("spin_in_b"), of="^spinner_b;.*spin_in") == 1
    assert daemon.folded().weight("^shapes;|;descend(;|$)") == 0
    assert collector_status(daemon)["counters"]["outside_namespace"] > 0


def test_a_pid_that_is_used_again_inherits_no_perf_map(sandbox: Sandbox) -> None:
    daemon, enter = start_in_pid_namespace(sandbox)
    (shared := sandbox.directory / "tmp").mkdir()
    for program in ("with_pid", "shapes"):  # the checkout may lie under the /tmp that is about to be covered
        shutil.copy(workload(program), shared)
    in_shared_tmp: list[Word] = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /tmp && exec "$@"', shared]
    for writes_map, frame in [(6, "generated_6"), (0, r"\[anonymous\]")]:
        launcher = sandbox.spawn(*enter, *in_shared_tmp, "/tmp/with_pid", 500, "/tmp/shapes", "jit", writes_map)
        daemon.wait_for_weight(ENOUGH, f"call_generated;{frame}", pid=500)
        os.kill(process_tree(launcher.pid)[-1], signal.SIGKILL)
        launcher.wait()
    assert (shared / "perf-500.map").exists()
    second = max(daemon.json("processes", pid=500, comm="shapes")["processes"], key=lambda row: float(row["started"]))
    assert daemon.folded(process=second["id"]).share(r"\[anonymous\]", of=";leaf") == 1


def test_files_and_perf_maps_are_found_in_a_container(sandbox: Sandbox, daemon: Daemon) -> None:
    """Each container has the program, and a perf map for PID 1, in a /tmp that only it can see."""
    script = 'mount -t tmpfs none /tmp && cp /proc/self/fd/0 /tmp/inside && chmod +x /tmp/inside && exec "$@"'
    for number in (1, 2):
        with workload("shapes").open() as program:
            sandbox.spawn(*IN_NEW_PID_NAMESPACE, "sh", "-c", script, "sh", "/tmp/inside", "jit", number, stdin=program)
    for number in (1, 2):
        profile = daemon.wait_for_weight(ENOUGH, f"generated_{number}")
    assert profile.share(whole(r"call_generated;generated_[12]_\[j\];leaf"), of=";leaf") == 1


def test_processes_are_labelled_and_selected_by_unit_and_container(sandbox: Sandbox, daemon: Daemon) -> None:
    web = sandbox.spawn(workload("spinner_a"), cgroup=sandbox.child_cgroup("web.service"))
    sandbox.spawn(workload("spinner_b"), cgroup=sandbox.child_cgroup(f"docker-{CONTAINER}.scope/inner"))
    assert daemon.wait_for_weight(ENOUGH, "spin_in_a", unit="web.service").weight("spin_in_b") == 0
    assert daemon.wait_for_weight(ENOUGH, "spin_in_b", container=CONTAINER).weight("spin_in_a") == 0
    (listed,) = daemon.json("processes", pid=web.pid, comm="spinner_a")["processes"]
    assert listed["cgroup"].endswith(f"/{sandbox.cgroup.name}/web.service")


def test_odd_thread_names_stay_text(sandbox: Sandbox) -> None:
    process = sandbox.spawn(workload("shapes"), "names")
    wait_for(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "x) R (y\n", "the names")
    daemon = Daemon(sandbox, "--hz", HZ)
    daemon.wait_for_weight(ENOUGH, ";leaf")
    process.kill()
    wait_for(lambda: all(row["exited"] for row in daemon.json("processes")["processes"]), "the exit")
    assert [row["name"] for row in daemon.json("processes")["processes"]] == ["x) R (y"]
    names = {thread["name"] for thread in daemon.json("scheduler")["threads"]}
    assert {"[io 0]", "a;b 12", "x) R (y", '<b>&"', "two\nlines", "fourteen-bytes\ufffd"} <= names
    assert daemon.folded(group="thread").total == daemon.folded().total
    drawing = daemon.text("profile", format="svg", group="thread")
    assert "<b>" not in drawing and '<b>&"' in html.unescape(drawing)


@pytest.mark.parametrize("count", [1000, pytest.param(50000, marks=pytest.mark.full)])
def test_tables_empty_again_after_many_processes(sandbox: Sandbox, daemon: Daemon, count: int) -> None:
    for _ in range(count // 1000):
        sandbox.run(workload("shapes"), "forks", 1000)
    assert daemon.folded().share(whole("fork_children;leaf"), of=";leaf") > 0.99
    in_use = ("processes", "mapped_files", "walk_ranges_used", "waiting")
    wait_for(lambda: not any(stack_status(daemon)[name] for name in in_use), "the tables to empty")
    sandbox.spawn(workload("spinner_a"))
    assert daemon.wait_for_weight(ENOUGH, "spin_in_a").share(whole("spin_in_a"), of="spin_in_a") == 1
    assert stack_status(daemon)["map_failures"] == 0


def test_a_process_that_has_just_been_forgotten_is_not_found(sandbox: Sandbox, daemon: Daemon) -> None:
    """The process registry remembers a process for longer than the table of processes does."""
    process = sandbox.spawn(workload("spinner_a"), 100)
    process.wait()
    daemon.wait_for_weight(1, "spin_in_a")
    wait_for(lambda: stack_status(daemon)["processes"] == 0, "the table to forget it")
    answer = daemon.request("/api/v1/alloc", "POST", pid=process.pid)
    assert answer.status == 404 and b"is being profiled" in answer.body, answer.body


@pytest.mark.parametrize("count", [30, pytest.param(500, marks=pytest.mark.full)])
def test_deleted_programs_are_let_go(sandbox: Sandbox, count: int) -> None:
    disk = sandbox.directory / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "none", disk], check=True)
    sandbox.callback(lambda: subprocess.run(["umount", "--lazy", "--quiet", disk]))
    daemon = Daemon(sandbox, "--hz", HZ)
    for number in range(count):
        program = disk / f"program-{number}"
        program.write_bytes(workload("spinner_a").read_bytes() + b"%d" % number)
        program.chmod(0o755)
        sandbox.run(program, 20)
        daemon.wait_for_weight(1, "spin_in_a", comm=program.name)
        program.unlink()
    wait_for(lambda: str(disk) not in files_held_by(daemon.process.pid), "the files to be closed")
    subprocess.run(["umount", disk], check=True)
