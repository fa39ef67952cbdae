"""Kernels on which a profiler can freeze or crash the host.

The running kernel is safe. In a mount namespace it is made to bear a faulty release's name, and
its symbols and types are hidden or changed.
"""

import ctypes
import platform
import re
import signal
import struct
import subprocess
from pathlib import Path
from typing import Callable, Mapping

import pytest

from harness.daemon import Daemon
from harness.paths import PILOTLIGHT, workload
from harness.sandbox import Sandbox, Word
from harness.waiting import PATIENCE_SECONDS, wait_for

Files = Mapping[str, str | bytes]

SYMBOLS = "/proc/kallsyms"
TYPES = "/sys/kernel/btf/vmlinux"
DEBIAN_12_0 = {
    "/proc/sys/kernel/osrelease": "6.1.0-9-amd64\n",
    "/proc/sys/kernel/version": "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)\n",
}
RHEL_9_4 = {
    "/proc/sys/kernel/osrelease": "5.14.0-427.76.1.el9_4.x86_64\n",
    "/proc/sys/kernel/version": "#1 SMP PREEMPT_DYNAMIC\n",
}
REFUSAL = r"Linux 6\.1\.27 has the bpf_probe_read_user deadlock.*boot Linux 6\.1\.36 or later; --allow-unsafe-kernel"


def disguise(sandbox: Sandbox, files: Files) -> list[str]:
    """A prefix for a command that is to see these texts in these files."""
    mounts = ""
    for path, text in files.items():
        (copy := sandbox.directory / Path(path).name).write_bytes(text.encode() if isinstance(text, str) else text)
        mounts += f"mount --bind {copy} {path} && "
    return ["unshare", "--mount", "sh", "-c", mounts + 'exec "$@"', "sh"]


def hide_addresses(symbols: str) -> Files:
    return {SYMBOLS: re.sub(r"(?m)^\w+", "0" * 16, symbols)}


def hidden_addresses() -> Files:
    return hide_addresses(Path(SYMBOLS).read_text())


def without_the_check() -> str:
    return re.sub(r" (__check_object_size|check_heap_object|check_non_stack_object)\b", " other", Path(SYMBOLS).read_text())


def unguarded_check() -> Files:
    """With the task's flag said to lie elsewhere, the real check calls find_vmap_area() without reading it."""
    types = bytearray(Path(TYPES).read_bytes())
    header_bytes, _, type_bytes, strings_at = struct.unpack_from("4xIIII", types)
    strings = header_bytes + strings_at
    name = types.index(b"\0pagefault_disabled\0", strings) + 1 - strings
    words = memoryview(types)[header_bytes : header_bytes + type_bytes].cast("I")
    # A member is its name, its type and its offset in bits. A function of that name has its kind in the next word.
    members = [at for at, word in enumerate(words) if word == name and 0 < words[at + 1] < 1 << 24 and words[at + 2] % 32 == 0]
    assert members
    for at in members:
        words[at + 2] += 32 * 1001
    return {TYPES: bytes(types)}


def check_from_before_the_fault() -> Files:
    """strlen() calls nothing."""
    return {SYMBOLS: without_the_check().replace(" strlen\n", " __check_object_size\n")}


def hidden_and_without_the_check() -> Files:
    return hide_addresses(without_the_check())


def attempt(sandbox: Sandbox, prefix: list[str], *arguments: Word) -> "subprocess.CompletedProcess[str]":
    command = [str(word) for word in (*prefix, PILOTLIGHT, *arguments)]
    return subprocess.run(command, cwd=sandbox.directory, text=True, capture_output=True, timeout=PATIENCE_SECONDS)


def daemon_flags(sandbox: Sandbox) -> list[Word]:
    return ["--config=/dev/null", f"--db={sandbox.directory}/p.db", "--listen=127.0.0.1:0", f"--cgroup={sandbox.cgroup}"]


@pytest.mark.guest
@pytest.mark.arm64
def test_a_backport_is_recognised_in_the_kernels_code(sandbox: Sandbox) -> None:
    report = attempt(sandbox, disguise(sandbox, DEBIAN_12_0), "doctor", *daemon_flags(sandbox))
    assert "ok       deadlock fix: this build of Linux 6.1.27 has the fix in its code" in report.stdout


@pytest.mark.parametrize(
    "symbols, verdict",
    [
        (check_from_before_the_fault, "ok +deadlock fix: this build of Linux 5.14.0 lacks the faulty code"),
        (hidden_and_without_the_check, "ok +deadlock fix: this build of Linux 5.14.0 lacks the faulty code"),
        (unguarded_check, "MISSING +deadlock fix: Linux 5.14.0 has the .* your vendor's newest kernel"),
        (hidden_addresses, "MISSING +deadlock fix: Linux 5.14.0 may have the .*kptr_restrict below 2"),
    ],
    ids=["old code", "not hardened", "faulty code", "hidden code"],
)
def test_rhel_9_is_judged_by_its_code(sandbox: Sandbox, symbols: Callable[[], Files], verdict: str) -> None:
    report = attempt(sandbox, disguise(sandbox, {**RHEL_9_4, **symbols()}), "doctor", *daemon_flags(sandbox))
    assert re.search(verdict, report.stdout), report.stdout


def test_the_early_sframe_unwinder_is_refused(sandbox: Sandbox) -> None:
    assert "ok       kernel unwinder" in attempt(sandbox, [], "doctor", *daemon_flags(sandbox)).stdout
    types = Path(TYPES)
    prefix = disguise(sandbox, {str(types): types.read_bytes().replace(b"\0find_vmap_area\0", b"\0sframe_find_pc\0")})
    refusal = "this kernel has the early SFrame unwinder.*--allow-unsafe-kernel"
    report = attempt(sandbox, prefix, "doctor", *daemon_flags(sandbox))
    assert report.returncode == 1 and re.search("MISSING  kernel unwinder: " + refusal, report.stdout)
    result = attempt(sandbox, prefix, "run", "touch", "ran")
    assert result.returncode == 1 and re.search(refusal, result.stderr) and not (sandbox.directory / "ran").exists()
    result = attempt(sandbox, prefix, "run", "--allow-unsafe-kernel", "touch", "ran")
    assert re.search(refusal, result.stderr) and (sandbox.directory / "ran").exists()


@pytest.mark.parametrize("symbols", [hidden_addresses, unguarded_check])
def test_every_command_refuses_before_it_attaches(sandbox: Sandbox, symbols: Callable[[], Files]) -> None:
    prefix = disguise(sandbox, {**DEBIAN_12_0, **symbols()})
    calls = sandbox.directory / "calls"
    traced = [*prefix, "strace", "-f", "-o", str(calls), "-e", "trace=bpf,ioctl"]
    sleeper = sandbox.spawn("sleep", 100)
    commands: list[list[Word]] = [["daemon", *daemon_flags(sandbox)], ["run", "touch", "ran"], ["record", "--pid", sleeper.pid]]
    for command in commands:
        result = attempt(sandbox, traced, *command)
        assert result.returncode == 1 and re.search(REFUSAL, result.stderr), result.stderr
        assert ("kptr_restrict" in result.stderr) == (symbols is hidden_addresses)
        assert "BPF_PROG_LOAD" in calls.read_text()
        assert not re.findall(r".*(?:RAW_TRACEPOINT_OPEN|LINK_CREATE|PERF_EVENT_IOC).*= \d+$", calls.read_text(), re.M)
    assert not (sandbox.directory / "ran").exists()
    report = attempt(sandbox, prefix, "doctor", *daemon_flags(sandbox))
    assert report.returncode == 1 and re.search("MISSING  deadlock fix: " + REFUSAL, report.stdout)


def test_the_override_warns_and_a_reload_cannot_drop_it_unnoticed(sandbox: Sandbox) -> None:
    prefix = disguise(sandbox, {**DEBIAN_12_0, **hidden_addresses()})
    result = attempt(sandbox, prefix, "run", "--allow-unsafe-kernel", "--stacks-only=-", workload("spinner_a"), 200)
    assert result.returncode == 0 and "spin_in_a" in result.stdout and re.search(REFUSAL, result.stderr)

    config = sandbox.directory / "conf"
    config.write_text("allow-unsafe-kernel = yes\n")
    report = attempt(sandbox, prefix, "doctor", *daemon_flags(sandbox), "--config", config)
    assert report.returncode == 0 and re.search("risky    deadlock fix: " + REFUSAL, report.stdout)
    daemon = Daemon(sandbox, "--config", config, prefix=prefix)
    assert re.search(REFUSAL, daemon.log())
    config.write_text("")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "not reloaded" in daemon.log(), "the reload to be refused")


def bpf(command: int, attributes: bytes) -> int:
    result: int = ctypes.CDLL(None).syscall(321, command, ctypes.create_string_buffer(attributes), len(attributes))
    assert result >= 0
    return result


def machine_code_of_programs(sandbox: Sandbox, pid: int) -> dict[tuple[int, str], bytes]:
    """By type and name. The offsets are those of struct bpf_prog_info."""
    get_fd_by_id, get_info_by_fd = 13, 15
    programs = {}
    described = subprocess.run(["grep", "-rh", "^prog_id", f"/proc/{pid}/fdinfo"], text=True, capture_output=True)
    for number in set(re.findall(r"\d+", described.stdout)):
        fd = sandbox.enter_context(open(bpf(get_fd_by_id, struct.pack("I", int(number))), "rb")).fileno()
        code = ctypes.create_string_buffer(1 << 20)
        info = ctypes.create_string_buffer(struct.pack("16xI4xQ48x", len(code), ctypes.addressof(code)), 80)
        bpf(get_info_by_fd, struct.pack("IIQ", fd, len(info), ctypes.addressof(info)))
        kind, length, name = struct.unpack("I12xI44x16s", info.raw)
        programs[kind, name.rstrip(b"\0").decode()] = code.raw[:length]
    return programs


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86 code")
def test_programs_that_can_be_preempted_have_no_private_stack(sandbox: Sandbox, daemon: Daemon) -> None:
    probe_type = 2
    finds_private_stack = bytes.fromhex("654c030c25")  # add %gs:this_cpu_off, %r9
    programs = machine_code_of_programs(sandbox, daemon.process.pid)
    private = {name for (_, name), code in programs.items() if finds_private_stack in code}
    uprobes = {name for kind, name in programs if kind == probe_type and not name.startswith("on_resume")}
    assert ("on_cpu_clock" in private) == (b"\0priv_stack_ptr\0" in Path(TYPES).read_bytes())
    assert "on_alloc_call" in uprobes and not uprobes & private
