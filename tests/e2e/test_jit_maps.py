"""Perf maps and jitdump through the whole daemon. Every process here has a /tmp of its own."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness.crew import symbol_counters
from harness.daemon import Daemon
from harness.family import peak_megabytes
from harness.paths import workload
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for

SPINNER = "function {name}() {{ for (let i = 0, x = 0; i < 1e6; i++) x ^= i; }} for (;;) {name}();"


def with_tmp(directory: Path, *unshare_flags: str) -> list[Word]:
    """A prefix for a command, which may itself lie under the /tmp that it is about to lose."""
    directory.mkdir(exist_ok=True)
    script = 'exec 9< "$1"; shift; mount --rbind "$0" /tmp; exec /proc/self/fd/9 "$@"'
    return ["unshare", "--mount", *unshare_flags, "sh", "-ec", script, directory]


def node() -> str:
    return shutil.which("node") or pytest.skip("needs Node.js")


class ToyJit:
    def __init__(self, sandbox: Sandbox, daemon: Daemon) -> None:
        tmp = sandbox.directory / "tmp"
        self.daemon = daemon
        self.process = sandbox.spawn(*with_tmp(tmp), workload("toy_jit"), stdin=subprocess.PIPE)
        self.map = tmp / f"perf-{self.process.pid}.map"
        assert self.process.stdout
        self.address = self.process.stdout.readline().strip()

    def append(self, text: str) -> None:
        with self.map.open("a") as file:
            file.write(text)

    def spin_as(self, name: str) -> float:
        """Runs the loop until its samples have that name, and returns their weight."""

        def spin() -> float:
            assert self.process.stdin and self.process.stdout
            print(file=self.process.stdin, flush=True)
            self.process.stdout.readline()
            return self.daemon.folded().weight(rf";{name}_\[j\]$")

        wait_for(lambda: spin() > 150, f"samples in {name}")
        return self.daemon.folded().weight(rf";{name}_\[j\]$")


def test_each_container_gets_the_names_of_its_own_map(sandbox: Sandbox) -> None:
    # The daemon's /tmp holds a decoy, and the sandbox's directory where it was.
    decoys = sandbox.directory / "decoys"
    (decoys / sandbox.directory.name).mkdir(parents=True)
    keep = f'mount --bind "$0" "{decoys}/{sandbox.directory.name}"; exec "$@"'
    prefix: list[Word] = ["unshare", "--mount", "sh", "-ec", keep, sandbox.directory, *with_tmp(decoys)]
    daemon = Daemon(sandbox, "--hz", 997, "--disable", "node", prefix=prefix)
    for name in ("in_left", "in_right"):
        container = with_tmp(sandbox.directory / name, "--pid", "--kill-child", "--mount-proc")
        sandbox.spawn(*container, node(), "--perf-basic-prof", "-e", f"process.title = '{name}';" + SPINNER.format(name=name))
    (decoys / "perf-1.map").write_text("0 7fffffffffff decoy\n")

    for name, other in (("in_left", "in_right"), ("in_right", "in_left")):
        profile = daemon.wait_for_weight(200, rf";{name} \[eval\]")
        assert (sandbox.directory / name / "perf-1.map").exists()
        assert profile.weight(f";{name} .*;{other} |decoy") == 0
        assert profile.weight(f"^{other};.*;{name} ") == 0


def test_a_jitdump_names_the_code_of_real_node(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 997, "--disable", "node")
    # V8 buffers its jitdump, so more code must follow for a record to reach the file.
    script = SPINNER.format(name="from_the_dump").replace("(;;)", "(let n = 0; ; new Function(`return ${n++}`)())")
    sandbox.spawn(node(), "--perf-prof", "--interpreted-frames-native-stack", "-e", script)
    daemon.wait_for_weight(200, r";from_the_dump \[eval\]")


def test_reused_code_takes_its_new_name_and_history_keeps_the_old(sandbox: Sandbox, daemon: Daemon) -> None:
    jit = ToyJit(sandbox, daemon)
    weights = {r"\[anonymous\]": jit.spin_as(r"\[anonymous\]")}
    for name in ("first", "second", "third"):
        jit.append(f"{jit.address} 10 {name}\n")
        weights[name] = jit.spin_as(name)
    profile = daemon.folded()
    assert all(profile.weight(rf";{name}_\[j\]$") >= weight for name, weight in weights.items()), profile


def test_a_map_of_a_gigabyte_is_followed_in_bounded_memory(sandbox: Sandbox, daemon: Daemon) -> None:
    jit = ToyJit(sandbox, daemon)
    jit.append(f"{jit.address} 10 early\n")
    jit.spin_as("early")

    # Only the end is ever read, so a hole can stand for the middle.
    with jit.map.open("r+") as file:
        file.seek(1 << 30)
        file.write("\n")
        file.writelines(f"{0x10000 + 16 * number:x} 10 filler_{number}\n" for number in range(300_000))
    jit.append(f"{jit.address} 10 late\n{jit.address} 10 half_wri")
    jit.spin_as("late")
    jit.append("tten\n")
    jit.spin_as("half_written")
    assert max(map(peak_megabytes, daemon.readers())) < 64

    jit.map.write_text(f"{jit.address} 10 after_truncation\n")
    jit.spin_as("after_truncation")
    assert daemon.folded().weight(r"half_wri_|filler") == 0
    assert symbol_counters(daemon)["reader_deaths"] == 0
