"""Native names through the whole daemon: debug files, debuginfod, late names, and the reader."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Optional

import pytest

from harness.crew import symbol_counters
from harness.daemon import Daemon, pilotlight
from harness.debuginfod import FileServer, start_debuginfod
from harness.family import is_running, peak_megabytes, proc_status
from harness.sandbox import Sandbox
from harness.waiting import wait_for

# A hot static function right after an exported one, whose name it must never take.
PROGRAM = """
#include <stdlib.h>
#include <time.h>
void neighbour(void) {}
static inline __attribute__((always_inline)) void count(void) {
    for (int i = 0; i < 1000000; i++) __asm__ volatile("");
}
static __attribute__((noipa)) void hot_static(void) { count(); }
int main(int argc, char **argv) {
    while (clock() < atof(argv[1]) * CLOCKS_PER_SEC) hot_static();
}
"""
OFFSET = r";main;\w+\+0x[0-9a-f]+$"
NAMED = r";main;hot_static;count_\[i\]$"


def shell(sandbox: Sandbox, script: str) -> str:
    return subprocess.check_output(["sh", "-ec", script], cwd=sandbox.directory, text=True)


def build(sandbox: Sandbox, name: str) -> Path:
    """A stripped program with a build ID of its own. Its debug file is in kept/."""
    (sandbox.directory / "program.c").write_text(f'{PROGRAM}const char *name = "{name}";')
    shell(
        sandbox,
        f"""mkdir -p kept; gcc -O1 -g -rdynamic -fno-toplevel-reorder program.c -o {name}
            objcopy --only-keep-debug {name} kept/{name}.debug; strip {name}""",
    )
    return sandbox.directory / name


def install_by_build_id(sandbox: Sandbox, name: str, debug_of: Optional[str] = None) -> None:
    build_id = shell(sandbox, f"readelf -n {name} | grep 'Build ID'").split()[-1]
    shell(sandbox, f"install -D kept/{debug_of or name}.debug debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")


@pytest.mark.parametrize("is_late", [False, True], ids=["running", "ended"])
def test_stripped_programs_get_their_true_name_or_an_offset(sandbox: Sandbox, is_late: bool) -> None:
    expected = {"bare": OFFSET, "linked": NAMED, "by_id": NAMED, "mismatched": OFFSET, "mini": r";main;hot_static$"}
    programs = [build(sandbox, name) for name in expected]
    install_by_build_id(sandbox, "by_id")
    install_by_build_id(sandbox, "mismatched", debug_of="bare")
    shell(
        sandbox,
        """cp kept/linked.debug .; objcopy --add-gnu-debuglink=linked.debug linked
           objcopy -S --keep-symbol=hot_static kept/mini.debug table; xz table
           objcopy --add-section .gnu_debugdata=table.xz mini""",
    )
    daemon = Daemon(sandbox, "--hz", 997, "--debug-dir", sandbox.directory / "debug")
    for program in programs:
        if is_late:
            daemon.process.send_signal(signal.SIGSTOP)
        sandbox.run(program, "0.1" if is_late else "0.3")
        daemon.process.send_signal(signal.SIGCONT)
        daemon.wait_for_weight(1, f"^{program.name};")
    for name, pattern in expected.items():
        profile = daemon.wait_for_weight(50 if is_late else 150, f"^{name};")
        assert profile.share(pattern, of=f"^{name};") > 0.85, profile
    assert profile.weight(";neighbour") == 0
    assert symbol_counters(daemon)["debug_files_mismatched"] == 1


def test_resymbolize_names_history_beside_a_running_daemon(sandbox: Sandbox, daemon: Daemon) -> None:
    programs = [build(sandbox, name) for name in ("still_here", "since_removed", "never_named")]
    for program in programs:
        sandbox.run(program, "0.3")
        before = daemon.wait_for_weight(150, f"^{program.name};.*{OFFSET}")
    install_by_build_id(sandbox, "still_here")
    install_by_build_id(sandbox, "since_removed")
    programs[1].unlink()

    result = pilotlight("resymbolize", "--db", daemon.db, "--debug-dir", sandbox.directory / "debug")
    assert result.returncode == 0, result.stderr
    assert re.search(r"^0 of \d+ named in \S+/never_named", result.stdout, re.MULTILINE), result.stdout
    after = daemon.folded()
    for name in ("still_here", "since_removed"):
        assert after.weight(f"^{name};.*;main;hot_static$") == before.weight(f"^{name};.*{OFFSET}")
    assert after.weight("^never_named;.*hot_static") == 0


def test_resymbolize_says_what_is_wrong_with_its_arguments(sandbox: Sandbox) -> None:
    missing = sandbox.directory / "missing"
    for flags in (["--db", str(missing)], ["--db", "/dev/null", "--debug-dir", str(missing)]):
        result = pilotlight("resymbolize", *flags)
        assert result.returncode == 1 and str(missing) in result.stderr
    assert not missing.exists()


def test_debuginfod_names_new_samples_and_history(sandbox: Sandbox, only_loopback: None) -> None:
    earlier, running = build(sandbox, "earlier"), build(sandbox, "running")
    daemon = Daemon(sandbox, "--hz", 997)
    sandbox.run(earlier, "0.3")
    daemon.wait_for_weight(150, OFFSET)
    daemon.stop()

    url = start_debuginfod(sandbox, sandbox.directory / "kept", files=2)
    oversized = Path(f"{daemon.db}.debuginfod/00/debuginfo")  # past its quarter of --max-size
    oversized.parent.mkdir(parents=True)
    oversized.parent.chmod(0o777)
    oversized.write_bytes(bytes(5 << 20))
    daemon = Daemon(sandbox, "--hz", 997, "--debuginfod", url, "--max-size", "16MiB")
    sandbox.spawn(running, 60)
    daemon.wait_for_weight(100, f"^running;.*{NAMED}")
    assert symbol_counters(daemon)["downloads"] == 1 and not oversized.exists()
    assert all(file.stat().st_uid != 0 for file in daemon.db.parent.glob("*.debuginfod/*/debuginfo"))

    result = pilotlight("resymbolize", "--db", daemon.db, "--debuginfod", url)
    assert result.returncode == 0, result.stderr
    assert daemon.folded(from_="-5m").share("hot_static", of="^earlier;") > 0.85


def test_a_download_passes_over_servers_that_fail_and_keeps_no_part_of_a_file(sandbox: Sandbox) -> None:
    program = build(sandbox, "program")
    server = sandbox.enter_context(FileServer((sandbox.directory / "kept/program.debug").read_bytes()))
    problems = {"broken": "status 500", "cut": "partial file", "endless": "over the limit of 4194304 bytes"}
    for way, words in problems.items():
        daemon = Daemon(sandbox, "--max-size", "16MiB", "--debuginfod", f"{server.url}/{way} {server.url}/empty")
        running = sandbox.spawn(program, 60)
        wait_for(lambda: words in daemon.log(), f"a warning of the {way} server")
        running.kill()
        assert symbol_counters(daemon)["downloads"] == 0
        daemon.stop()
        assert not list(daemon.db.parent.glob("*.debuginfod/*/debuginfo"))

    urls = " ".join(f"{server.url}/{way}" for way in ("empty", *problems, "moved/"))
    daemon = Daemon(sandbox, "--hz", 997, "--max-size", "16MiB", "--debuginfod", urls)
    sandbox.spawn(program, 60)
    daemon.wait_for_weight(100, NAMED)


@pytest.mark.guest
@pytest.mark.arm64
def test_the_reader_is_confined_names_the_kernel_and_is_replaced(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.spawn("dd", "if=/dev/zero", "of=/dev/null", "bs=64k")
    daemon.wait_for_weight(20, r";ksys_read_\[k\];")
    reader = daemon.readers()[0]
    status = proc_status(reader)
    assert "0" not in status["Uid"].split() + status["Gid"].split() and not status["Groups"]
    assert {int(status[name], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapAmb")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert re.search(r"Max data size +268435456 ", Path(f"/proc/{reader}/limits").read_text())
    wait_for(lambda: sorted(os.listdir(f"/proc/{reader}/fd")) == ["0", "1", "2"], "the reader to hold no file")

    os.kill(reader, signal.SIGKILL)
    sandbox.spawn("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k")
    daemon.wait_for_weight(20, r";get_random_bytes_user_\[k\]")
    assert symbol_counters(daemon)["reader_deaths"] == 1
    wait_for(lambda: not proc_status(reader), "the dead reader to be reaped")


def test_hidden_kernel_addresses_are_reported_and_cost_no_user_names(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--hz", 997, prefix=["setpriv", "--bounding-set", "-syslog"])
    sandbox.spawn("dd", "if=/dev/zero", "of=/dev/null", "bs=64k")
    daemon.wait_for_weight(20, r";read;\[kernel\]_\[k\]")
    assert symbol_counters(daemon)["kernel_addresses_hidden"] == 1
    assert "CAP_SYSLOG" in daemon.log()


def build_giant(sandbox: Sandbox) -> Path:
    """500,000 functions in one unit of DWARF. An assembler makes them in seconds."""
    with (sandbox.directory / "giant.s").open("w") as source:
        source.write('.section .note.GNU-stack, ""\n.text\n')
        for number in range(500_000):
            name = f"f{number}"
            source.write(f".type {name}, %function\n{name}: nop\nnop\nnop\nnop\nret\n.size {name}, .-{name}\n")
        source.write(
            ".globl main\n.type main, %function\nmain: .cfi_startproc\n1: nop\n"
            f"{'b' if os.uname().machine == 'aarch64' else 'jmp'} 1b\n.cfi_endproc\n.size main, .-main\n"
        )
    shell(sandbox, "gcc -g giant.s -o giant")
    return sandbox.directory / "giant"


@pytest.mark.full
def test_twenty_copies_of_a_giant_binary_cost_one_parse_and_bounded_memory(sandbox: Sandbox) -> None:
    giant, small = build_giant(sandbox), build(sandbox, "small")
    slow = sandbox.limited_cgroup(25)
    first = Daemon(sandbox, "--hz", 997)
    for number in range(20):
        os.link(giant, copy := sandbox.directory / f"copy{number}")
        sandbox.spawn(copy, also_in=slow)

    parsing = wait_for(lambda: [pid for pid in first.readers() if peak_megabytes(pid) > 25], "the parse to begin")
    first.process.kill()
    wait_for(lambda: not is_running(parsing[0]), "the reader to end with its daemon")

    daemon = Daemon(sandbox, "--hz", 997)
    sandbox.run(small, "0.3")
    daemon.wait_for_weight(150, f"^small;.*{OFFSET}")
    for number in range(20):
        profile = daemon.wait_for_weight(1, f"^copy{number};.*;main$")
    assert profile.weight(r"^copy.*;copy\d+\+0x") == 0
    counters = symbol_counters(daemon)
    assert counters["files_without_dwarf"] == 1 and counters["reader_deaths"] <= 2
    assert counters["files_parsed"] < 10 and counters["files_abandoned"] == 0
    assert peak_megabytes(daemon.process.pid) < 100
    assert max(map(peak_megabytes, daemon.readers())) < 150
    assert not [path for path in daemon.db.parent.iterdir() if not re.match("profiles.db|token|address", path.name)]
