"""Runs the tests marked `guest` or `guest_only` on each of Debian's kernels."""

import subprocess
import sys

import pytest

from harness.java import classes
from harness.paths import ROOT
from vm.guest import run_in_guest
from vm.kernels import KERNELS


def pytest_in_guest(version: str, marks: str, init: str = "shell") -> None:
    classes()  # compiling in a guest would take minutes
    command = [sys.executable, "-B", "-m", "pytest", "-c", "tests/pytest.ini", "--color=no", "--assert=plain"]
    assert run_in_guest(version, [*command, "--no-skips", "-m", marks, "tests/e2e"], init) == 0


@pytest.mark.parametrize("version", KERNELS)
def test_the_guest_tests_pass_on(version: str) -> None:
    pytest_in_guest(version, "not full and not systemd")


@pytest.mark.full
@pytest.mark.parametrize("version", KERNELS)
def test_the_long_guest_tests_pass_on(version: str) -> None:
    pytest_in_guest(version, "full and not systemd")


@pytest.mark.full
def test_the_package_works_under_systemd() -> None:
    subprocess.run(["make", "-s", "deb"], cwd=ROOT, check=True)
    pytest_in_guest("6.1", "systemd", init="systemd")
