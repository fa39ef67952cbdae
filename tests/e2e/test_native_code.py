"""Native code in unusual places, on unusual stacks and without unwind tables gets whole stacks."""

import os
from pathlib import Path

import pytest

from harness.daemon import Daemon
from harness.folded import Folded
from harness.paths import workload
from harness.programs import built
from harness.sandbox import Sandbox, Word

ENOUGH = 200
MAIN = r"^[^;]+;_start;[^;]+;[^;]+;main;"
LIBRARY = ["-O2", "-fno-optimize-sibling-calls", "-shared", "-fPIC"]


def profile_of(sandbox: Sandbox, daemon: Daemon, mark: str, *command: Word, **environment: str) -> Folded:
    """It begins with the process, so its first stacks come from copies and the rest from BPF."""
    process = sandbox.spawn(*command, env={**os.environ, **environment})
    daemon.wait_for_weight(ENOUGH / 4, mark, pid=process.pid)
    profile = daemon.wait_for_weight(ENOUGH, mark, pid=process.pid)
    process.kill()
    return profile


def test_a_library_may_be_linked_at_any_address(sandbox: Sandbox, daemon: Daemon) -> None:
    for base in (0xFFFFE000, 0x30_0000_0000):
        library = built("plugin_a.c", f"plugin_at_{base:x}", "gcc", *LIBRARY, f"-Wl,-Ttext-segment={base:#x}")
        profile = profile_of(sandbox, daemon, "plugin_spin_a", workload("plugin_host"), "keep", 0, 1, library)
        assert profile.share(MAIN + "run_plugin;plugin_run;plugin_spin_a", of="plugin_spin_a") == 1, profile


def test_a_fiber_is_complete_at_its_first_function_and_a_false_root_is_not(sandbox: Sandbox, daemon: Daemon) -> None:
    flags = ["-O2", "-fno-optimize-sibling-calls", "-Wl,--no-as-needed", "-lboost_context"]
    program = built("x86/fibers.cc", "fibers", "g++", *flags)
    for kind, root in {
        "makecontext": "",
        "null": "",
        "function": "",
        "boost": "make_fcontext;boost::context::detail::fiber_entry[^;]*;",
        "misdescribed": r"\[incomplete\];misdescribed;",
    }.items():
        profile = profile_of(sandbox, daemon, ";leaf", program, kind)
        assert profile.share(f"^fibers;{root}fiber_main;leaf", of=";leaf") == 1, (kind, profile)


def test_assembly_that_realigns_its_stack_leads_to_its_caller(sandbox: Sandbox, daemon: Daemon) -> None:
    profile = profile_of(sandbox, daemon, ";behind_rbp", built("x86/realigned.s", "realigned", "gcc"))
    for function in ("in_register", "on_stack", "behind_rbp"):
        assert profile.share(MAIN + function, of=function) == 1, profile


@pytest.mark.parametrize("cores", [["Nehalem", "Haswell"], pytest.param(["Prescott", "Core2", "Sandybridge", "Zen"], marks=pytest.mark.full)])
def test_the_kernels_of_openblas_lead_to_their_callers(sandbox: Sandbox, daemon: Daemon, cores: list[str]) -> None:
    program = built("x86/blas.c", "blas", "gcc", "-O2", "-Wl,--no-as-needed", "-l:libopenblas.so.0")
    for core in cores:
        profile = profile_of(sandbox, daemon, "dgemm_kernel", program, OPENBLAS_CORETYPE=core, OPENBLAS_NUM_THREADS="1")
        assert profile.share(MAIN + "cblas_dgemm;dgemm_(nn|small)", of=";dgemm_") >= 0.99, (core, profile)


def test_a_32_bit_program_has_whole_stacks(sandbox: Sandbox, daemon: Daemon) -> None:
    flags = ["-m32", "-O2", "-D_GNU_SOURCE", "-fno-optimize-sibling-calls", "-idirafter", "/usr/include/x86_64-linux-gnu"]
    program = built("shapes.c", "shapes_32", "gcc", *flags)
    for arguments, mark, rest in [
        (["deep", "100"], ";leaf", r"(descend;){100}leaf"),
        (["signal", "0"], ";leaf", r"interrupted;__kernel_sigreturn;handler;leaf"),
        (["kernel"], r"vsyscall;.*_\[k\]", r"enter_kernel;syscall;__kernel_vsyscall;"),
        (["realigned", "100"], ";leaf", r"realigned;leaf"),
    ]:
        profile = profile_of(sandbox, daemon, mark, program, *arguments)
        assert profile.share(MAIN + rest, of=mark) == 1, (arguments, profile)
    bare = built("shapes.c", "shapes_32_without_rows", "gcc", *flags, "-O0", "-fno-asynchronous-unwind-tables")
    assert profile_of(sandbox, daemon, ";leaf", bare, "deep", 20).share(r";(descend;){20}leaf", of=";leaf") > 0.99


@pytest.mark.parametrize("linker", ["lld", pytest.param("bfd", marks=pytest.mark.full)])
def test_code_that_is_moved_to_anonymous_memory_keeps_its_names(sandbox: Sandbox, linker: str) -> None:
    flags = ["-D_GNU_SOURCE", "-O2", "-fno-optimize-sibling-calls", f"-fuse-ld={linker}"]
    program = built("moved_text.c", f"moved_text_{linker}", "clang", *flags)
    library = built("plugin_a.c", f"plugin_{linker}", "clang", *LIBRARY, f"-fuse-ld={linker}")
    kinds: list[tuple[Word, str]] = [("", "leaf"), (library, "plugin_run;plugin_spin_a")]
    processes = [(sandbox.spawn_ready(program, moved), frames) for moved, frames in kinds]
    daemon = Daemon(sandbox, "--hz", 997)
    processes += [(sandbox.spawn_ready(program, moved), frames) for moved, frames in kinds]
    for process, frames in processes:
        assert " r-xp 00000000 00:00 0 \n" in Path(f"/proc/{process.pid}/maps").read_text()
        profile = daemon.wait_for_weight(ENOUGH, pid=process.pid)
        assert profile.share(MAIN + frames) > 0.9 and profile.weight(r"\[anonymous\]") == 0, profile
        process.kill()
