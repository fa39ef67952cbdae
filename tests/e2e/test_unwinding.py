"""Stacks of known shapes come out whole, and the same from BPF as from a copy."""

import platform
import re
import subprocess
from pathlib import Path

import pytest

from harness.crew import collector_status
from harness.daemon import Daemon
from harness.folded import Folded
from harness.paths import GUEST, workload
from harness.programs import built
from harness.sandbox import Sandbox
from harness.waiting import wait_for

HZ = 99 if GUEST else 997
ENOUGH = 15 if GUEST else 200
ROOT = r"^shapes;_start;[^;]+;[^;]+;main;"
MAX_FRAMES = 2048

# The arguments of `shapes`, what marks a sample as being in that shape, and its whole stack.
SHAPES = [
    (["deep", "100"], ";leaf", ROOT + r"(descend;){100}leaf"),
    (["deep", "600"], ";leaf", ROOT + r"(descend;){600}leaf"),
    (["signal", "0"], ";leaf", ROOT + r"interrupted;[^;]+;handler;leaf"),
    (["vdso"], r"clock_gettime;[^;]*(clock_gettime|vdso)", ROOT + r"read_clock;[^;]*clock_gettime;"),
    (["kernel"], r"(getppid|__task_pid_nr_ns)_\[k\]", ROOT + r"enter_kernel;syscall;[^;]+_\[k\];"),
    (["plt"], r"@plt", ROOT + r"call_library;strlen@plt"),
    (["realigned", "100"], ";leaf", ROOT + r"realigned;leaf"),
    (["large"], ";leaf", ROOT + r"large_frame;leaf"),
    (["jit"], ";leaf", ROOT + r"call_generated;\[anonymous\][^;]*;leaf"),
]


def run_shape(sandbox: Sandbox, daemon: Daemon, arguments: list[str], mark: str) -> Folded:
    process = sandbox.spawn(workload("shapes"), *arguments)
    daemon.wait_for_weight(ENOUGH, ";main|;leaf", pid=process.pid)
    profile = daemon.wait_for_weight(3, mark, pid=process.pid)
    process.kill()
    return profile


def user_stacks(profile: Folded, mark: str) -> set[str]:
    return {stack.partition(mark)[0] for stack in profile.stacks if mark in stack}


@pytest.mark.parametrize("mode", [pytest.param("kernel", marks=pytest.mark.guest), "copy"])
@pytest.mark.arm64
def test_known_shapes_are_whole(sandbox: Sandbox, mode: str) -> None:
    daemon = Daemon(sandbox, "--hz", HZ, "--unwind", mode, "--disable", "offcpu")
    for arguments, mark, whole in SHAPES:
        # Emulation only stops between blocks of code, and the PLT stub only loops on x86-64.
        if not (GUEST and platform.machine() != "x86_64" and arguments == ["plt"]):
            assert run_shape(sandbox, daemon, arguments, mark).share(whole, of=mark) == 1, arguments
    stacks = collector_status(daemon)["stacks"]
    taken = stacks["complete"] + stacks["incomplete"]
    if mode == "copy":
        assert stacks["finished_on_host"] > 0.95 * taken and stacks["walk_rows_used"] == 0
    else:
        assert stacks["finished_on_host"] < 0.9 * taken and stacks["walk_rows_used"] > 0


def test_a_copy_and_bpf_find_the_same_stacks(sandbox: Sandbox) -> None:
    daemons = [
        Daemon(sandbox, "--hz", HZ, "--unwind", mode, db=sandbox.directory / mode / "profiles.db")
        for mode in ("kernel", "copy")
    ]
    sandbox.spawn(workload("libc_user"))
    in_bpf, from_copy = (daemon.wait_for_weight(2000) for daemon in daemons)
    for one, other in [(in_bpf, from_copy), (from_copy, in_bpf)]:
        common = {stack for stack, weight in one.stacks.items() if weight > 0.01 * one.total}
        assert len(common) > 5 and common <= set(other.stacks)
    for function in (";compare_words", "snprintf", "strtod"):
        assert in_bpf.share(function) == pytest.approx(from_copy.share(function), abs=0.05)


@pytest.mark.arm64
def test_leaves_past_the_limit_are_kept_under_one_root(sandbox: Sandbox, daemon: Daemon) -> None:
    """Until BPF knows the process, copies this large may crowd the ring and be cut short."""
    sandbox.spawn(workload("shapes"), "deep", 5000)
    profile = daemon.wait_for_weight(ENOUGH, "truncated")
    assert profile.share(r"^shapes;\[(truncated|incomplete)\];(descend;)*leaf", of=";leaf") == 1
    assert max(stack.count("descend;") for stack in profile.stacks) == MAX_FRAMES - 1
    assert collector_status(daemon)["stacks"]["truncated"] >= ENOUGH
    assert daemon.text("profile", format="json").count('"descend"') >= MAX_FRAMES - 1


@pytest.mark.arm64
def test_a_handler_on_its_own_stack_leads_back_or_says_that_it_cannot(sandbox: Sandbox, daemon: Daemon) -> None:
    """A copy holds only the handler's stack, so the samples before BPF knows the process stop there."""
    process = sandbox.spawn(workload("shapes"), "signal", 1)
    whole = ROOT + r"interrupted;[^;]+;handler;leaf"
    profile = daemon.wait_for_weight(ENOUGH, whole, pid=process.pid)
    assert profile.share(whole + r"|^shapes;\[incomplete\];(interrupted;)?[^;]+;handler;leaf", of=";leaf") == 1, profile.only(f"^(?!{whole}).*;leaf")


@pytest.mark.arm64
def test_a_perf_map_names_anonymous_code(sandbox: Sandbox, daemon: Daemon) -> None:
    process = sandbox.spawn(workload("shapes"), "jit", 7)
    sandbox.callback(Path(f"/tmp/perf-{process.pid}.map").unlink, missing_ok=True)
    profile = daemon.wait_for_weight(ENOUGH, ";leaf")
    assert profile.share(ROOT + r"call_generated;generated_7_\[j\];leaf", of=";leaf") == 1


def test_both_linkers_give_the_same_stacks(sandbox: Sandbox, daemon: Daemon) -> None:
    found = []
    for linker in ("bfd", "lld"):
        flags = ["-O2", "-fno-optimize-sibling-calls", "-shared", "-fPIC", f"-fuse-ld={linker}"]
        library = built("plugin_a.c", f"plugin_{linker}", "clang", *flags)
        process = sandbox.spawn(workload("plugin_host"), "keep", 0, 1, library)
        found.append(user_stacks(daemon.wait_for_weight(ENOUGH, "plugin_spin_a", pid=process.pid), "plugin_spin_a"))
        process.kill()
    segments = subprocess.run(["readelf", "-lW", library], text=True, capture_output=True, check=True).stdout
    offset, address = re.findall(r"LOAD +(\S+) (\S+) .* R E", segments)[0]
    assert int(offset, 16) != int(address, 16)
    assert found[0] == found[1] and len(found[0]) == 1
    assert re.search(r";_start;.*;main;run_plugin;plugin_run;$", found[0].pop())


def test_code_without_rows_is_walked_by_its_frame_pointers(sandbox: Sandbox, daemon: Daemon) -> None:
    flags = ["-D_GNU_SOURCE", "-O0", "-fno-asynchronous-unwind-tables"]
    sandbox.spawn(built("shapes.c", "shapes_without_rows", "gcc", *flags), "deep", 20)
    profile = daemon.wait_for_weight(ENOUGH, ";leaf")
    assert profile.share(r";_start;[^;]+;[^;]+;main;(descend;){20}leaf", of=";leaf") > 0.99


@pytest.mark.arm64
def test_a_blocked_thread_is_unwound_without_ever_running(sandbox: Sandbox) -> None:
    process = sandbox.spawn("/bin/sleep", 1000)
    wait_for(lambda: "nanosleep" in Path(f"/proc/{process.pid}/wchan").read_text(), "the sleep")
    profile = Daemon(sandbox).wait_for_weight(1, "nanosleep", kind="offcpu")
    assert profile.share(r"^sleep;sleep\+0x\w+;__libc_start_main[^;]*;.*clock_nanosleep[^;]*;.*_\[k\]") == 1


@pytest.mark.full
def test_more_code_than_bpf_has_room_for_costs_only_copies(sandbox: Sandbox, daemon: Daemon) -> None:
    """Each function has 32 KiB to itself, which is how much BPF is given at a time."""
    numbers = range(3000)
    head = "__attribute__((noipa, aligned(32768))) void"
    source = "".join(f'{head} part{n}(void) {{ for (int i = 0; i < 2000000; i++) __asm__(""); }}\n' for n in numbers)
    source += f"int main(void) {{ for (;;) {{ {''.join(f'part{n}();' for n in numbers)} }} }}"
    program = sandbox.directory / "wide"
    subprocess.run(["gcc", "-O1", "-xc", "-", "-o", program], input=source, text=True, check=True)
    sandbox.spawn(program)
    wait_for(lambda: collector_status(daemon)["stacks"]["row_evictions"] > 500, "rows to be evicted")
    assert daemon.folded().share(r"^wide;_start;[^;]+;[^;]+;main;part\d+", of=";part") == 1
    stacks = collector_status(daemon)["stacks"]
    assert stacks["walk_rows_used"] <= stacks["walk_rows_capacity"] and stacks["map_failures"] == 0
