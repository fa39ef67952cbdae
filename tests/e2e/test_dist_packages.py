"""The files of `make dist`: what they hold, their licences, and installing and removing them."""

import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness.dist import ARCH, VERSION, inside, output, product, unpack
from harness.paths import BUILD, ROOT
from harness.sandbox import Sandbox

CONFIG = "etc/pilotlight/pilotlight.conf"
VERSION_LINE = f"pilotlight {VERSION}\n"


def listing(root: Path) -> list[str]:
    return sorted(str(path.relative_to(root)) for path in root.rglob("*"))


def bundled(top: Path) -> dict[str, str]:
    """The version of each source package that the notice lists."""
    return dict(re.findall(r"^    (\S+) (\d\S*)$", (top / "share/doc/pilotlight/NOTICE").read_text(), re.M))


def test_the_archive_is_small_and_its_binary_static_and_hardened(tmp_path: Path) -> None:
    top = unpack(tmp_path)
    assert os.listdir(tmp_path) == [top.name] and product("tar.gz").stat().st_size <= 15_000_000
    assert {CONFIG, "lib/pilotlight/libpilotlight-heap.so", "lib/systemd/system/pilotlight.service", "share/man/man1/pilotlight.1"} < set(listing(top))
    headers = output("readelf", "--wide", "--segments", "--dynamic", top / "bin/pilotlight")
    assert "INTERP" not in headers and "NEEDED" not in headers
    assert "Position-Independent" in headers and "GNU_RELRO" in headers and re.search(r"GNU_STACK .* RW ", headers)
    names = output("nm", top / "bin/pilotlight")
    assert " curl_easy_perform\n" in names
    assert not re.findall(r" (?:ldap|ber|sasl|krb5|gss|libssh2|ssh)_\w+", names)


def test_the_licence_of_every_library_is_there(tmp_path: Path) -> None:
    top = unpack(tmp_path)
    licences = top / "share/doc/pilotlight/licenses"
    assert {"glibc", "glib2.0", "elfutils", "gnutls28", "systemd", "curl", "zydis", "yajl"} < set(bundled(top))
    for name in (*bundled(top), "preact", "uplot", "dejavu", "gcc"):
        text = (licences / name).read_text()
        assert "copyright" in text.lower()
        for cited in re.findall(r"common-licenses/(L?GPL-\d(?:\.1)?|Apache-2.0)", text):
            assert (licences / "common-licenses" / cited).exists()

    # Each archive that was linked comes from a package whose source is listed.
    owners = dict(line.split()[:2] for line in (BUILD / "dist" / ARCH / "sysroot/owners").read_text().splitlines())
    with tarfile.open(top / "relink.tar.xz") as kit:
        archives = [name.removeprefix("relink/").replace("libyajl.a", "libyajl_s.a") for name in kit.getnames() if name.endswith(".a")]
    assert {owners[name] for name in archives} == set(bundled(top))


def test_it_can_be_linked_again_with_a_changed_library(tmp_path: Path) -> None:
    output("tar", "-xf", unpack(tmp_path) / "relink.tar.xz", "-C", tmp_path)
    (glib,) = tmp_path.glob("relink/usr/lib/*/libglib-2.0.a")
    glib.write_bytes(glib.read_bytes().replace(b"Failed to open file", b"FAILED TO OPEN FILE"))
    output(tmp_path / "relink/link", tmp_path / "changed", stderr=subprocess.DEVNULL)
    assert output(tmp_path / "changed", "--version") == VERSION_LINE
    assert b"FAILED TO OPEN FILE" in (tmp_path / "changed").read_bytes()


@pytest.mark.full
def test_the_source_of_every_lgpl_library_is_gathered(tmp_path: Path) -> None:
    versions = bundled(unpack(tmp_path))
    lgpl = "elfutils glib2.0 glibc gmp gnutls28 libiberty libidn2 libmicrohttpd libseccomp libtasn1-6 libunistring nettle systemd"
    made = subprocess.run(["make", "-s", "dist-sources"], cwd=ROOT, capture_output=True, text=True)
    if missing := re.findall(r"Failed to fetch \S+/(\S+) +404", made.stderr):
        pytest.skip(f"the mirror lacks {' '.join(missing)}")
    assert made.returncode == 0, made.stderr
    with tarfile.open(product("tar", "sources")) as sources:
        assert {f"sources/{name}_{versions[name].split(':')[-1]}.dsc" for name in lgpl.split()} < set(sources.getnames())
        assert "sources/make-sysroot" in sources.getnames()


@pytest.mark.parametrize("prefix, units", [("/usr/local", "usr/local/lib/systemd/system"), ("/opt/p", "etc/systemd/system")])
def test_the_install_script_is_undone(tmp_path: Path, prefix: str, units: str) -> None:
    top, root = unpack(tmp_path), tmp_path / "a root"
    (root / "usr/local/bin").mkdir(parents=True)
    before = listing(root)
    environment = {"PATH": os.environ["PATH"], "DESTDIR": str(root), "PREFIX": prefix}
    uninstall = f"{root}{prefix}/share/pilotlight/uninstall"

    output("busybox", "sh", top / "install", env=environment)
    assert output(f"{root}{prefix}/bin/pilotlight", "--version") == VERSION_LINE
    assert f"ExecStart={prefix}/bin/pilotlight daemon" in (root / units / "pilotlight.service").read_text()
    output("busybox", "sh", uninstall, env=environment)
    assert listing(root) == before

    output(top / "install", env=environment)
    (root / CONFIG).write_text("hz = 49\n")
    output(top / "install", env=environment)
    elsewhere = subprocess.run([uninstall], env={**environment, "DESTDIR": str(tmp_path)}, capture_output=True, text=True)
    assert elsewhere.returncode == 1 and "Set DESTDIR" in elsewhere.stderr
    output(uninstall, env=environment)
    assert listing(root) == sorted([*before, "etc", "etc/pilotlight", CONFIG])
    assert (root / CONFIG).read_text() == "hz = 49\n"

    output(top / "install", env=environment)
    (root / "var/lib/pilotlight").mkdir(parents=True)
    output(uninstall, "--purge", env=environment)
    assert not (root / CONFIG).exists() and not (root / "var/lib/pilotlight").exists()


def test_the_rpm_installs_upgrades_and_erases_in_an_empty_root(sandbox: Sandbox) -> None:
    root = sandbox.directory / "root"
    rpm = ("rpm", "--root", root, "--dbpath", "/var/lib/rpm")
    assert all(need.startswith("rpmlib(") for need in output(*rpm, "-qp", "--requires", product("rpm")).splitlines())
    assert "scriptlet" not in output(*rpm, "--install", product("rpm"), stderr=subprocess.STDOUT)
    assert output(*inside(root), "pilotlight", "--version") == VERSION_LINE
    assert output(*rpm, "--verify", "pilotlight") == ""

    (root / CONFIG).write_text("hz = 49\n")
    output(*rpm, "--upgrade", "--replacepkgs", product("rpm"))
    assert (root / CONFIG).read_text() == "hz = 49\n"
    output(*rpm, "--erase", "pilotlight")
    assert [path.name for path in root.rglob("*pilotlight*") if path.is_file()] == ["pilotlight.conf.rpmsave"]


def test_the_deb_depends_on_nothing_and_every_form_has_the_same_binary(tmp_path: Path) -> None:
    assert not re.search("Depends|Recommends", output("dpkg-deb", "--field", product("deb")))
    assert output("dpkg-deb", "--info", product("deb"), "conffiles") == f"/{CONFIG}\n"
    script = """dpkg-deb -x "$0" deb; mkdir rpm image; rpm2cpio "$1" | cpio --quiet -idD rpm
        tar -xf "$2"; tar -xf "$(ls -S blobs/sha256/* | head -1)" -C image"""
    output("sh", "-ec", script, product("deb"), product("rpm"), product("oci.tar"), cwd=tmp_path)
    binary = (unpack(tmp_path) / "bin/pilotlight").read_bytes()
    for form in ("deb", "rpm", "image"):
        assert (tmp_path / form / "usr/bin/pilotlight").read_bytes() == binary
        assert (tmp_path / form / "usr/share/doc/pilotlight/NOTICE").exists()
        assert (tmp_path / form / "usr/lib/pilotlight/libpilotlight-heap.so").read_bytes() in binary
    assert listing(tmp_path / "deb") == listing(tmp_path / "rpm")
    assert (tmp_path / "image/etc/ssl/certs/ca-certificates.crt").read_text().count("BEGIN CERT") > 100
    assert f"image: localhost/pilotlight:{VERSION} " in (ROOT / "packaging/daemonset.yaml").read_text()
    assert f'"localhost/pilotlight:{VERSION}"' in (tmp_path / "index.json").read_text()
