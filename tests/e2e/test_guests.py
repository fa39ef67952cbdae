"""Runs the tests marked `guest` or `guest_only` on each of Debian's kernels."""

import subprocess
import sys

import pytest

from harness.java import classes
from harness.paths import PILOTLIGHT, ROOT
from vm.guest import run_in_guest
from vm.kernels import KERNELS


# Each test takes most of a minute under emulation, so `make test` runs only these.
SPINE = [f"tests/e2e/test_{name}.py" for name in ("host_changes", "scheduler", "unwinding", "verifier")]


def pytest_in_guest(version: str, *selection: str, init: str = "shell") -> None:
    classes()  # compiling in a guest would take minutes
    command = [sys.executable, "-B", "-m", "pytest", "-c", "tests/pytest.ini", "--color=no", "--no-skips"]
    assert run_in_guest(version, [*command, *selection], init) == 0


@pytest.mark.parametrize("version", ["6.1", pytest.param("6.12", marks=pytest.mark.full)])
def test_the_spine_works_on(version: str) -> None:
    pytest_in_guest(version, "-m", "not full", *SPINE)


def test_debian_11_is_refused_for_what_its_kernel_lacks(capsys: pytest.CaptureFixture[str]) -> None:
    commands = ["daemon --config /dev/null", "run touch /run/ran", "record --pid 1", "doctor --config /dev/null"]
    script = "".join(f'{PILOTLIGHT} {command}; echo "exited $?"; ' for command in commands)
    assert run_in_guest("5.10", ["sh", "-c", script + "uname -r; test ! -e /run/ran"]) == 0
    *answers, last = capsys.readouterr().out.split("exited 1\n")
    assert len(answers) == len(commands) and last.startswith("5.10."), (answers, last)
    for answer in answers:
        assert "lacks bpf_loop, dynptrs" in answer and "boot Linux 6.1.36 or later" in answer, answer
    assert all(len(answer.splitlines()) == 1 for answer in answers[1:3]), "no verifier's log"


@pytest.mark.full
@pytest.mark.parametrize("version", KERNELS)
def test_everything_works_on(version: str) -> None:
    # A skip fails in a guest, and no distribution has a Perl without threads.
    pytest_in_guest(version, "-m", "not systemd", "-k", "not unthreaded", "tests/e2e")


@pytest.mark.full
def test_the_unit_allows_all_that_the_daemon_does() -> None:
    pytest_in_guest("6.1", "tests/e2e/test_unit_file.py", init="systemd")


@pytest.mark.full
def test_the_package_works_under_systemd() -> None:
    subprocess.run(["make", "-s", "deb"], cwd=ROOT, check=True)
    pytest_in_guest("6.1", "tests/e2e/test_systemd.py", init="systemd")
