"""`make install`, the unit's hardening, and the Debian package."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.daemon import Daemon, pilotlight
from harness.paths import BUILD, ROOT, workload
from harness.sandbox import Sandbox


def output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True, cwd=ROOT)


@pytest.fixture(scope="module")
def installed(tmp_path_factory: pytest.TempPathFactory) -> Path:
    destination = tmp_path_factory.mktemp("destdir")
    output("make", "install", f"DESTDIR={destination}", "PREFIX=/opt/p")
    return destination


def test_install_honours_prefix_and_keeps_an_edited_config(installed: Path) -> None:
    unit = installed / "opt/p/lib/systemd/system/pilotlight.service"
    assert "ExecStart=/opt/p/bin/pilotlight daemon" in unit.read_text()
    assert output(installed / "opt/p/bin/pilotlight", "--version").startswith("pilotlight ")

    config = installed / "etc/pilotlight/pilotlight.conf"
    edited = config.read_text().replace("#hz = 99", "hz = 49")
    config.write_text(edited)
    output("make", "install", f"DESTDIR={installed}", "PREFIX=/opt/p")
    assert "\nhz = 49" in config.read_text()


def test_every_flag_is_in_the_config_file_the_man_page_and_the_completions(installed: Path) -> None:
    flags = set(re.findall(r"^ +--([a-z-]+)", pilotlight("daemon", "--help").stdout, re.M)) - {"usage"}
    assert {"db", "hz", "listen"} < flags
    config = (installed / "etc/pilotlight/pilotlight.conf").read_text()
    assert set(re.findall(r"^#?([a-z-]+) =", config, re.M)) == flags - {"config"}

    man_page = output("man", "--no-hyphenation", "-E", "ascii", installed / "opt/p/share/man/man1/pilotlight.1")
    assert flags <= set(re.findall(r"--([a-z-]+)", man_page))

    script = '. "$0"; COMP_WORDS=(pilotlight daemon --) COMP_CWORD=2; _pilotlight; echo "${COMPREPLY[@]}"'
    completed = output("bash", "-c", script, installed / "opt/p/share/bash-completion/completions/pilotlight")
    assert set(completed.split()) == {f"--{flag}" for flag in flags | {"help"}}


def test_systemd_rates_the_units_exposure_at_four_or_lower(installed: Path) -> None:
    unit = installed / "opt/p/lib/systemd/system/pilotlight.service"
    rating = re.findall(r"exposure level for \S+ ([\d.]+)", output("systemd-analyze", "security", "--offline=true", unit))
    assert float(rating[0]) <= 4.0


def test_the_package_is_lintian_clean() -> None:
    output("make", "deb")
    assert output("lintian", "--allow-root", "--fail-on", "error,warning", *BUILD.glob("pilotlight_*.deb")) == ""


@pytest.mark.full
def test_a_clone_builds_and_its_installed_binary_needs_no_checkout(sandbox: Sandbox) -> None:
    clone, prefix = sandbox.directory / "clone", sandbox.directory / "installed"
    output("git", "clone", "-q", ROOT, clone)
    output("make", "-s", "-C", clone, f"-j{os.cpu_count()}", "install", f"DESTDIR={prefix}")
    shutil.rmtree(clone)
    # The harness names the binary that it built; this puts the installed one in its place.
    instead = ("sh", "-c", 'shift; exec "$0" "$@"', prefix / "usr/local/bin/pilotlight")
    daemon = Daemon(sandbox, prefix=instead)
    assert Path(f"/proc/{daemon.process.pid}/exe").resolve().is_relative_to(prefix)
    sandbox.spawn(workload("spinner_a"))
    daemon.wait_for_weight(10, "main;.*spin_in_a")
    assert len(daemon.request("/app.js").body) > 10_000
    assert "spin_in_a" in daemon.text("profile", format="html")
