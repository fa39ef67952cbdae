"""The .deb, the .rpm and the archive of `make dist` under real systemd. The host builds them first."""

from pathlib import Path

import pytest

from harness.dist import output, product, unpack
from harness.folded import Folded
from harness.paths import workload
from harness.sandbox import Word
from harness.waiting import wait_for

pytestmark = [pytest.mark.guest_only, pytest.mark.systemd, pytest.mark.full]


def unit_property(name: str) -> str:
    return output("systemctl", "show", "--value", "-p", name, "pilotlight").strip()


@pytest.mark.parametrize("form", ["deb", "rpm", "tar.gz"])
def test_it_starts_profiles_is_upgraded_and_is_removed(tmp_path: Path, form: str) -> None:
    install: list[Word] = ["dpkg", "--no-triggers", "--install", product(form)]
    remove = ["dpkg", "--no-triggers", "--purge", "pilotlight"]
    binary = Path("/usr/bin/pilotlight")
    if form == "rpm":
        install, remove = ["rpm", "-U", "--replacepkgs", product(form)], ["rpm", "-e", "pilotlight"]
    if form == "tar.gz":
        install, remove = [unpack(tmp_path) / "install"], ["/usr/local/share/pilotlight/uninstall"]
        binary = Path("/usr/local/bin/pilotlight")

    def weight() -> float:
        return Folded(output(binary, "query", "--from=-1h", f"--unit=spin-{form}.service")).weight("_start;.*main;spin_in_a")

    output(*install)
    assert (unit_property("ActiveState"), unit_property("UnitFileState")) == ("active", "enabled")
    first = unit_property("MainPID")
    assert "pilotlight" in output("ps", "-o", "user:20=", "--ppid", first).split()
    output("systemd-run", f"--unit=spin-{form}.service", workload("spinner_a"), 3_600_000)
    wait_for(lambda: weight() > 20, "named stacks")
    output("systemctl", "stop", f"spin-{form}.service")

    output(*install)
    second = unit_property("MainPID")
    assert second not in (first, "0") and weight() > 20 and unit_property("NRestarts") == "0"

    output(*remove)
    assert not binary.exists() and not Path(f"/proc/{second}").exists()
    assert not list(Path("/etc/systemd/system").glob("*/pilotlight.service"))
    assert Path("/var/lib/pilotlight/profiles.db").exists() == (form != "deb")
