"""What Go does on a thread's system stack is shown under the goroutine that asked for it."""

import re
from pathlib import Path

import pytest

from harness.daemon import Daemon
from harness.programs import built
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for

ROOT = r"^[^;]+;runtime\.goexit;"
MAIN = ROOT + r"runtime\.main;main\.main;"
CGO = r"([^;]+;)?runtime\.cgocall;runtime\.asmcgocall;(_cgo_[^;]+;)?"
CALLERS = r"main\.listCallers;([^;]*Callers[^;]*;)?runtime\.callers;runtime\.systemstack;runtime\.callers\.func1"

# The argument of `switches`, what marks a sample as being in that work, and its whole stack.
WORK = [
    ("callers", r"callers\.func1", MAIN + CALLERS),
    ("clock", r"time\.now;[^;]*(vdso|clock_gettime)", MAIN + r"main\.readClock;time\.Now;(time\.runtimeNow;)?time\.now;"),
    ("grow", r"newstack;runtime\.copystack", ROOT + r"([^;]+;)+runtime\.morestack;runtime\.newstack;"),
    ("c", "spin_in_c", MAIN + r"main\.spinInC;" + CGO + "spin_in_c"),
    ("callback", r"callers\.func1", MAIN + r"main\.callThroughC;" + CGO + r"call_back;.*;main\.calledFromC;" + CALLERS),
]


@pytest.fixture(params=["debian", pytest.param("1.26", marks=pytest.mark.full)])
def program(request: pytest.FixtureRequest) -> Path:
    go: Word = "go" if request.param == "debian" else conda_prefix(f"go-nocgo={request.param}") / "bin" / "go"
    return built("switches.go", f"switches_{request.param}", "env", "CGO_ENABLED=1", "CC=gcc", go, "build")


@pytest.mark.parametrize("mode", ["kernel", "copy"])
def test_the_system_stack_leads_back_to_its_goroutine(sandbox: Sandbox, program: Path, mode: str) -> None:
    daemon = Daemon(sandbox, "--hz", 997, "--unwind", mode, "--disable", "offcpu", prefix=["nice", "-n", "-10"])
    for work, mark, whole in WORK:
        process = sandbox.spawn(program, work)
        daemon.wait_for_weight(20, mark, pid=process.pid)
        profile = daemon.wait_for_weight(200, mark, pid=process.pid)
        process.kill()
        assert profile.share(whole, of=mark) >= 0.98, (work, profile.only(f"^(?!{whole}).*{mark}"))


def test_a_thread_that_is_already_blocked_in_c_has_its_go_callers(sandbox: Sandbox, program: Path) -> None:
    process = sandbox.spawn(program, "wait")
    threads = Path(f"/proc/{process.pid}/task")
    wait_for(lambda: any(re.match("34 ", path.read_text()) for path in threads.glob("*/syscall")), "the call of pause")
    profile = Daemon(sandbox).wait_for_weight(1, "wait_in_c", kind="offcpu")
    assert profile.share(MAIN + r"main\.waitInC;" + CGO + "wait_in_c", of="wait_in_c") == 1, profile


@pytest.mark.full
def test_a_stripped_32_bit_program_is_whole_or_says_that_it_is_not(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.spawn(built("busy.go", "busy_go_386", "env", "GOARCH=386", "go", "build", "-ldflags=-s -w"))
    profile = daemon.wait_for_weight(1000, r"main\.churn")
    assert profile.share(ROOT + r"main\.main\.func\d;main\.churn;", of=r"sort\.Strings") > 0.98, profile
    assert profile.share(r"^[^;]+;\[incomplete\];runtime\.systemstack;", of=r"runtime\.gcDrain") > 0.98, profile
