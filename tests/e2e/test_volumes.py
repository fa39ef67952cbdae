"""A volume can be unmounted once the programs on it have ended."""

import shutil
import subprocess
import time
from pathlib import Path
from typing import Callable

import pytest

from harness.daemon import Daemon
from harness.java import classes, jdk_with_probes
from harness.paths import workload
from harness.sandbox import Sandbox, Word
from harness.waiting import PATIENCE_SECONDS

Mount = Callable[[Path], Path]


@pytest.fixture
def mount(sandbox: Sandbox) -> Mount:
    """Shows a directory at a mount point of its own."""
    point = sandbox.directory / "volume"
    point.mkdir()
    sandbox.callback(lambda: subprocess.run(["umount", "--lazy", "--quiet", point]))

    def bind(source: Path) -> Path:
        subprocess.run(["mount", "--bind", source, point], check=True)
        return point

    return bind


def seconds_to_unmount(point: Path) -> float:
    began = time.monotonic()
    while subprocess.run(["umount", point], capture_output=True).returncode:
        assert time.monotonic() < began + PATIENCE_SECONDS, "the volume stays busy"
        time.sleep(0.05)
    return time.monotonic() - began


def assert_prompt(attempt: Callable[[], float]) -> None:
    """A busy machine can slow an attempt, but cannot speed one up."""
    times = []
    for _ in range(5):
        times.append(attempt())
        if times[-1] < 1:
            return
    pytest.fail(f"umount took {times} s")


def test_after_a_native_program_whose_last_samples_keep_their_names(sandbox: Sandbox, mount: Mount) -> None:
    daemon = Daemon(sandbox)

    def attempt() -> float:
        volume = mount(workload("spinner_a").parent)
        sandbox.run(volume / "spinner_a", 700)
        return seconds_to_unmount(volume)

    assert_prompt(attempt)
    profile = daemon.folded(comm="spinner_a")
    assert profile.total > 50 and profile.weight(r"spinner_a\+0x") == 0 and profile.share("main;.*spin_in_a") > 0.9


def test_after_a_jvm_with_probes(sandbox: Sandbox, mount: Mount) -> None:
    daemon = Daemon(sandbox)

    def attempt() -> float:
        volume = mount(jdk_with_probes(17))
        command: list[Word] = [volume / "bin/java", "-XX:+UseSerialGC", "-XX:+DTraceAllocProbes", "-cp", classes(), "Allocating"]
        java = sandbox.spawn(*command, stdin=subprocess.PIPE)
        assert java.stdin
        print(-1, file=java.stdin, flush=True)
        daemon.wait_for_weight(1, r"_\[j\];Allocating", kind="alloc", pid=java.pid)
        java.kill()
        java.wait()
        return seconds_to_unmount(volume)

    assert_prompt(attempt)


def test_after_a_jit_whose_root_it_was(sandbox: Sandbox, mount: Mount) -> None:
    root = sandbox.directory / "root"
    (root / "tmp").mkdir(parents=True)
    shutil.copy(workload("toy_jit"), root)
    for library in subprocess.check_output(["ldd", root / "toy_jit"], text=True).split():
        if library.startswith("/"):
            subprocess.run(["cp", "--parents", library, root], check=True)
    daemon = Daemon(sandbox)

    def attempt() -> float:
        volume = mount(root)
        jit = sandbox.spawn("chroot", volume, "/toy_jit", stdin=subprocess.PIPE)
        assert jit.stdin and jit.stdout
        (root / f"tmp/perf-{jit.pid}.map").write_text(f"{jit.stdout.readline().strip()} 10 compiled\n")
        print("\n" * 400, file=jit.stdin, flush=True)
        daemon.wait_for_weight(5, "compiled", pid=jit.pid)
        jit.kill()
        jit.wait()
        return seconds_to_unmount(volume)

    assert_prompt(attempt)


def test_a_survivor_keeps_its_names_and_a_pause_holds_nothing(sandbox: Sandbox, mount: Mount) -> None:
    (files := sandbox.directory / "files").mkdir()
    shutil.copy(workload("spinner_a"), files)
    daemon = Daemon(sandbox, "--hz", 997)
    volume = mount(files)
    survivor = sandbox.spawn(volume / "spinner_a", 100_000)
    sandbox.run(volume / "spinner_a", 100)
    (files / "spinner_a").unlink()
    assert daemon.settled(1500, "spin_in_a", pid=survivor.pid).share("main;.*spin_in_a") > 0.95

    daemon.json("pause", "POST")
    survivor.kill()
    survivor.wait()
    seconds_to_unmount(volume)
