"""The Debian package under real systemd, from install to purge. The host builds it first."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.folded import Folded
from harness.paths import BUILD, workload
from harness.sandbox import Word
from harness.waiting import wait_for

pytestmark = [pytest.mark.guest_only, pytest.mark.systemd, pytest.mark.full]


def run(*command: Word) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def weight(pattern: str, *selection: Word) -> float:
    return Folded(run("/usr/bin/pilotlight", "query", "--from=-1h", *selection)).weight(pattern)


def main_pid() -> str:
    return run("systemctl", "show", "--value", "-p", "MainPID", "pilotlight").strip()


def start_service(name: str, *command: Word) -> None:
    run("systemd-run", f"--unit={name}", "-p", "User=daemon", "-p", "PrivateTmp=yes", *command)


def check_services_are_profiled() -> None:
    home = Path("/home/operator")
    home.mkdir(mode=0o700)
    for source in (workload("spinner_a"), *workload("java").glob("Allocating*.class")):
        shutil.copy(source, home)
    run("chown", "-R", "daemon", home)

    start_service("native", home / "spinner_a", 3_600_000)
    start_service("kernel", "dd", "if=/dev/zero", "of=/dev/null")
    wait_for(lambda: weight("_start;.*main;.*spin", "--unit=native.service") > 20, "a binary under /home")
    wait_for(lambda: weight(r"ksys_read_\[k\]", "--unit=kernel.service") > 5, "kernel names")
    run("systemctl", "stop", "native", "kernel")

    for_ever = 'echo -1 | /usr/bin/java -Xint -XX:+UseSerialGC -XX:+DTraceAllocProbes -cp "$0" Allocating'
    start_service("jvm", "sh", "-c", for_ever, home)
    wait_for(lambda: weight(r"\.main_\[j\]", "--unit=jvm.service") > 20, "Java names")
    wait_for(lambda: weight(r"_\[j\];Allocating.Order", "--unit=jvm.service", "--kind=alloc"), "allocations")
    run("systemctl", "stop", "jvm")


def upgrade(package: Path, scratch: Path) -> None:
    run("dpkg-deb", "-R", package, scratch / "next")
    run("sed", "-i", "/^Version:/s/$/.1/", scratch / "next/DEBIAN/control")
    run("dpkg-deb", "-Znone", "-b", scratch / "next", scratch / "next.deb")
    run("dpkg", "--no-triggers", "-i", scratch / "next.deb")


def test_install_profile_restart_upgrade_and_purge(tmp_path: Path) -> None:
    package = next(BUILD.glob("pilotlight_*.deb"))
    run("dpkg", "--no-triggers", "-i", package)
    assert run("systemctl", "is-active", "pilotlight") == "active\n"
    assert "pilotlight" in run("ps", "-o", "user:20=", "--ppid", main_pid()).split()
    check_services_are_profiled()

    history = weight("spin", "--unit=native.service")
    first = main_pid()
    run("systemctl", "reload", "pilotlight")
    wait_for(lambda: run("journalctl", "-u", "pilotlight").count("listening on") == 2, "the reload")
    assert main_pid() == first
    run("systemctl", "restart", "pilotlight")
    second = main_pid()
    upgrade(package, tmp_path)
    assert main_pid() not in (first, second, "0")
    assert weight("spin", "--unit=native.service") == history
    assert run("systemctl", "show", "--value", "-p", "NRestarts", "pilotlight") == "0\n"
    assert Path("/var/lib/pilotlight/token").read_text().strip() not in run("journalctl", "-u", "pilotlight")

    run("dpkg", "--no-triggers", "--purge", "pilotlight")
    for path in ("/usr/bin/pilotlight", "/etc/pilotlight", "/var/lib/pilotlight", "/run/pilotlight"):
        assert not os.path.exists(path)
