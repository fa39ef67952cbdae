"""Stacks reach their roots in programs as they ship, in builds, and in processes that are soon gone."""

import os
import re
import shutil
import time
from typing import Any

import pytest

from harness.daemon import Daemon
from harness.folded import Folded
from harness.paths import GUEST, ROOT, workload
from harness.programs import PROGRAMS
from harness.sandbox import Sandbox

HZ = 199 if GUEST else 997
CUT = r"^[^;]*;\[(incomplete|truncated)\]"

# A stack that is called complete must also start where that program's threads do.
GLIBC_ROOTS = r"[^;]+;(__libc_start_main|start_thread|libc\.so\.6\+|_dl_|ld-linux)|(_start|_dl_start_user|ld-linux[^;]*)(;|$)"
MUSL_ROOTS = r"([^;]+;){1,4}(main|churn)(;|$)"
ROOTS = {"go": r"runtime\.(goexit|mstart|mcall|rt0_go|morestack)", "musl": MUSL_ROOTS, "musl-static": MUSL_ROOTS}


@pytest.fixture
def daemon(sandbox: Sandbox) -> Daemon:
    """At ten times the usual rate, a daemon that other work starves would run out of room for copies."""
    return Daemon(sandbox, "--hz", HZ, "--disable", "python", prefix=["nice", "-n", "-10"])


def assert_whole(profile: Folded, share: float, roots: str = GLIBC_ROOTS) -> None:
    rooted = rf"^[^;]*;({roots}|[^;]*_\[k\])"
    others = Folded("".join(f"{stack} {n}\n" for stack, n in profile.stacks.items() if not re.search(rooted, stack)))
    assert 1 - profile.share(CUT) >= share and profile.share(rooted) >= share, others


def assert_nothing_lost(daemon: Daemon) -> None:
    status: Any = daemon.json("status")["collector"]
    assert status["stacks"]["gave_up_waiting"] == 0
    assert status["losses"]["cpu_ring_full"] == 0


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("samples", [2000, pytest.param(10000, marks=[pytest.mark.full, pytest.mark.guest])])
def test_shipped_programs_are_whole(sandbox: Sandbox, daemon: Daemon, program: str, samples: int) -> None:
    PROGRAMS[program](sandbox)
    since = daemon.started - 1
    # In a guest, musl's loader runs for long enough to count, and it has no `main` above it.
    if GUEST and program == "musl":
        daemon.wait_for_weight(300)
        since = time.time()
    profile = daemon.wait_for_weight(1000 if GUEST else samples, from_=since)
    assert_whole(profile, 0.99, ROOTS.get(program, GLIBC_ROOTS))


@pytest.mark.parametrize("count", [150, pytest.param(2000, marks=pytest.mark.full)])
def test_short_processes_of_a_new_program_are_whole_and_all_counted(sandbox: Sandbox, daemon: Daemon, count: int) -> None:
    program = shutil.copy(workload("spinner_a"), sandbox.directory / "brief")
    loop = sandbox.spawn("sh", "-c", f'for i in $(seq {count}); do "$0" 20; done', program)
    usage = os.wait4(loop.pid, 0)[2]
    profile = daemon.folded()
    assert profile.total == pytest.approx((usage.ru_utime + usage.ru_stime) * HZ, rel=0.1)
    assert profile.share(r"^brief;_start;.*;main;spin_in_a") > 0.85
    assert_whole(profile, 0.95)
    assert_nothing_lost(daemon)


def test_a_new_thread_is_whole_before_its_first_instruction(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.spawn_ready(workload("storms"), "churn", 4000, 0)
    profile = daemon.wait_for_weight(10, "ret_from_fork")
    assert profile.share(r"^storms;clone3?;ret_from_fork", of="ret_from_fork") == 1, profile.only("ret_from_fork")


@pytest.mark.parametrize("runs", [1, 3])
def test_short_programs_that_are_deleted_at_once_are_whole_and_named(sandbox: Sandbox, daemon: Daemon, runs: int) -> None:
    """Each copy has another last line, so that it is a new program as each build of a test is."""
    script = f'for i in $(seq {99 // runs}); do (cat "$0"; echo $i) > brief; chmod +x brief; {"./brief 20; " * runs} rm brief; done'
    sandbox.run("sh", "-c", script, workload("spinner_a"))
    profile = daemon.wait_for_weight(1500, "^brief;")
    assert profile.share(r"\[incomplete\]|brief\+0x", of="^brief;") <= 0.02, profile.only(r"incomplete|brief\+")
    assert profile.share(r"^brief;_start;.*;main;spin_in_a", of="^brief;") > 0.85


@pytest.mark.parametrize("target", ["release/daemon/collect/stacks/address_space.o", pytest.param("pilotlight", marks=pytest.mark.full)])
def test_a_build_of_this_project_is_whole(sandbox: Sandbox, daemon: Daemon, target: str) -> None:
    build = sandbox.directory / "build"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    sandbox.run("make", "-s", "-j2", "-C", ROOT, "CC=gcc", f"BUILD={build}", build / target, env=environment)
    profile = daemon.folded()
    assert profile.weight("^cc1;") > 100 and profile.weight("^clang") > 100
    assert 1 - profile.share(CUT) >= 0.95, profile
    assert_nothing_lost(daemon)


def test_other_processes_lose_nothing_while_clang_is_read(sandbox: Sandbox, daemon: Daemon) -> None:
    spinner = sandbox.spawn(workload("spinner_a"), 2500)
    source = ROOT / "tests" / "workloads" / "shapes.c"
    sandbox.run("clang", "-D_GNU_SOURCE", "-O3", "-fsanitize=address,undefined", "-S", "-o", "-", source)
    spinner.wait()
    profile = daemon.wait_for_weight(20, "^clang.*llvm::")
    assert profile.weight(r"^spinner_a;_start;.*;main;spin_in_a") == pytest.approx(2.5 * HZ, rel=0.1)
    assert profile.share(CUT, of="^clang") <= 0.05
    assert_nothing_lost(daemon)
