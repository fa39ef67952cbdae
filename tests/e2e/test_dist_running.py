"""The binary of `make dist` at work: in an empty root, in other Debians, in a container, and on arm64."""

import os
import re
import shutil
import socket
import ssl
import struct
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path
from typing import Any

import pytest

from harness.daemon import Daemon
from harness.debuginfod import FileServer, start_debuginfod
from harness.dist import (
    ARCH, SERVER_NAME, VERSION, copy_debian_root, inside, instead, make_dist, material, output, product, require, unpack,
)
from harness.family import proc_status, process_tree
from harness.folded import Folded
from harness.paths import BUILD, GUEST, ROOT
from harness.receiver import Receiver
from harness.sandbox import Sandbox, Word, remove_cgroup
from harness.waiting import wait_for
from vm import arm64
from vm.guest import run_in_guest

NAMED = r"_start;.*main;spin_in_a"
NOBODY = "65534"
PYTEST = [sys.executable, "-B", "-m", "pytest", "-c", "tests/pytest.ini", "--color=no", "--no-skips"]


@pytest.fixture(autouse=True, scope="module")
def built() -> None:
    """Before a test leaves the network."""
    product("tar.gz")


def server_tls() -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(material() / "certificate.pem", material() / "key.pem")
    return tls


def debug_file() -> bytes:
    return (material() / "kept/spinner.debug").read_bytes()


def start_dns(sandbox: Sandbox) -> None:
    """Says that SERVER_NAME is 127.0.0.1, where a resolver asks by default. Needs `only_loopback`."""
    server = sandbox.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    server.bind(("127.0.0.1", 53))
    wanted = b"".join(bytes([len(label)]) + label.encode() for label in SERVER_NAME.split(".")) + b"\0\0\1\0\1"

    def serve() -> None:
        while (received := server.recvfrom(512))[0]:
            query, client = received
            question = query[12 : query.index(b"\0", 12) + 5]
            record = struct.pack(">HHHIH4B", 0xC00C, 1, 1, 60, 4, 127, 0, 0, 1) if question == wanted else b""
            server.sendto(query[:2] + struct.pack(">5H", 0x8180, 1, bool(record), 0, 0) + question + record, client)

    thread = threading.Thread(target=serve)
    thread.start()
    sandbox.callback(thread.join)
    sandbox.callback(server.sendto, b"", server.getsockname())


def start_daemon(sandbox: Sandbox, root: Path, binary: Word, *flags: Word) -> Daemon:
    prefix = instead(*inside(root), binary)
    return Daemon(sandbox, "--hz", 199, "--push-interval", "1s", *flags, db=root / "store/profiles.db", prefix=prefix)


def check_the_daemon(sandbox: Sandbox, root: Path, binary: Word) -> None:
    """It samples, downloads names, serves the dashboard, and pushes over HTTPS to a name from DNS."""
    start_dns(sandbox)
    receiver = sandbox.enter_context(Receiver(server_tls()))
    # The arm64 guest has no debuginfod.
    symbols = sandbox.enter_context(FileServer(debug_file())).url if GUEST else start_debuginfod(sandbox, material() / "kept", 1)
    trusted = shutil.copy(material() / "certificate.pem", root)
    push = ("--pyroscope", receiver.url.replace("127.0.0.1", SERVER_NAME), "--push-ca-file", trusted)
    daemon = start_daemon(sandbox, root, binary, "--debuginfod", symbols, *push)
    spinner = sandbox.spawn(material() / "spinner", 3_600_000)

    assert daemon.settled(100, NAMED).share(NAMED) > 0.9
    wait_for(lambda: receiver.total("pyroscope", "cpu", NAMED), "a push")
    spinner.kill()
    assert b"app.js" in daemon.request("/").body and len(daemon.request("/app.js").body) > 10_000
    assert "spin_in_a" in output(*inside(root), binary, "query", "--db", daemon.db, "--from=-1h", "--format=svg")

    reader = proc_status(daemon.readers()[0])
    assert (reader["Uid"].split()[0], reader["Seccomp"]) == (NOBODY, "2")
    for pid in process_tree(daemon.process.pid):
        assert not re.search(r"\.so\b", Path(f"/proc/{pid}/maps").read_text())
    assert daemon.stop() == 0 and not receiver.faults


def check_run(sandbox: Sandbox, root: Path, binary: Word) -> None:
    shutil.copy(material() / "spinner", root)
    shutil.copy(material() / "kept/spinner.debug", root)
    build_id = re.findall(rb"\x14\0\0\0\x03\0\0\0GNU\0(.{20})", debug_file(), re.S)[0].hex()
    by_id = root / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    by_id.parent.mkdir(parents=True)
    (root / "spinner.debug").rename(by_id)
    as_user = ("env", "SUDO_UID=4242", "SUDO_GID=4242") if (root / "usr/bin/env").exists() else ()
    (root / "out").mkdir()
    os.chown(root / "out", 4242, 4242)

    sandbox.run(*inside(root), *as_user, binary, "run", "--output-dir", "/out", "/spinner", 1000)
    (stacks,) = root.glob("out/stacks.*.out")
    profile = Folded(stacks.read_text())
    # Under emulation, the program's start and exit take a large share of their own.
    assert profile.weight(NAMED) > 30 and (GUEST or profile.share(NAMED) > 0.9), profile
    assert profile.share(NAMED, of=r"spin_in_a|spinner\+0x") > 0.9, profile
    assert (root / "out/flamegraph-small.png").read_bytes().startswith(b"\x89PNG")
    assert stacks.stat().st_uid == (4242 if as_user else 0)


@pytest.mark.arm64
def test_it_all_works_in_a_root_that_holds_nothing_else(sandbox: Sandbox, only_loopback: None) -> None:
    root = sandbox.directory / "root"
    binary = unpack(root) / "bin/pilotlight"
    check_the_daemon(sandbox, root, binary)
    check_run(sandbox, root, binary)
    assert not (root / "etc").exists() and not (root / "tmp").exists()


@pytest.fixture(params=["bullseye", "trixie"])
def debian_root(sandbox: Sandbox, request: pytest.FixtureRequest) -> Path:
    copy_debian_root(request.param, sandbox.directory / "root")
    return sandbox.directory / "root"


@pytest.mark.full
def test_it_installs_and_works_in_another_debian(sandbox: Sandbox, debian_root: Path, only_loopback: None) -> None:
    root = debian_root
    (root / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    (root / "etc/nsswitch.conf").write_text("passwd: compat\ngroup: compat\nhosts: myhostname files dns\n")
    output(*inside(root), unpack(root) / "install")
    check_the_daemon(sandbox, root, "pilotlight")
    check_run(sandbox, root, "pilotlight")
    output(*inside(root), "/usr/local/share/pilotlight/uninstall")
    assert not (root / "usr/local/bin/pilotlight").exists()

    output(*inside(root), "dpkg", "--install", shutil.copy(product("deb"), root))
    assert output(*inside(root), "pilotlight", "--version") == f"pilotlight {VERSION}\n"
    output(*inside(root), "dpkg", "--purge", "pilotlight")
    assert not (root / "usr/bin/pilotlight").exists() and not (root / "etc/pilotlight").exists()


@pytest.mark.parametrize(
    "bundle", ["etc/ssl/certs/ca-certificates.crt", "etc/pki/tls/certs/ca-bundle.crt", "etc/ssl/ca-bundle.pem", ""]
)
def test_it_trusts_the_hosts_authorities_and_no_others(sandbox: Sandbox, bundle: str) -> None:
    root = sandbox.directory / "root"
    binary = unpack(root) / "bin/pilotlight"
    (root / (bundle or "etc/hosts")).parent.mkdir(parents=True)
    (root / "etc/hosts").write_text(f"127.0.0.1 {SERVER_NAME}\n")
    if bundle:
        shutil.copy(material() / "certificate.pem", root / bundle)
    receiver = sandbox.enter_context(Receiver(server_tls()))
    symbols = sandbox.enter_context(FileServer(debug_file(), server_tls()))
    url = receiver.url.replace("127.0.0.1", SERVER_NAME)
    daemon = start_daemon(sandbox, root, binary, "--pyroscope", url, "--debuginfod", symbols.url)
    sandbox.spawn(material() / "spinner", 600_000)
    if bundle:
        wait_for(lambda: receiver.total("pyroscope", "cpu", NAMED), "a push with downloaded names")
        return
    wait_for(lambda: "certificate" in daemon.json("status")["push"]["pyroscope"]["problem"], "the push to fail")
    wait_for(lambda: re.search("from debuginfod: .*certificate", daemon.log()), "the download to fail")
    assert not receiver.requests


def test_it_serves_https_and_reads_utf16_in_an_empty_root(sandbox: Sandbox) -> None:
    root = sandbox.directory / "root"
    binary = unpack(root) / "bin/pilotlight"
    certificate, key = (shutil.copy(material() / name, root) for name in ("certificate.pem", "key.pem"))
    daemon = start_daemon(sandbox, root, binary, "--tls-cert", certificate, "--tls-key", key)
    trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate))
    request = urllib.request.Request(daemon.url, headers={"Authorization": f"Bearer {daemon.token}"})
    with urllib.request.build_opener(trust, urllib.request.ProxyHandler({})).open(request) as page:
        assert daemon.url.startswith("https:") and b"app.js" in page.read()
    query = [*inside(root), binary, "query", "--url", daemon.url, "--ca-file", "pkcs11:token=none"]
    refusal = subprocess.run([str(word) for word in query], capture_output=True, text=True)
    assert refusal.returncode == 1 and "as a PEM file" in refusal.stderr

    (root / "stacks").write_text("main;größe 3\n", "utf-16")
    assert output(*inside(root), binary, "convert", "--format=folded", "/stacks") == "main;größe 3\n"


def remove_from_every_hierarchy(cgroup: str) -> None:
    for pattern in (cgroup, f"*/{cgroup}"):
        for path in Path("/sys/fs/cgroup").glob(pattern):
            remove_cgroup(path)


def podman(sandbox: Sandbox) -> list[Word]:
    """With a store of its own."""
    require("podman", "runc")
    state = sandbox.directory / "podman"
    places = [f"--{name}={state / name}" for name in ("root", "runroot", "tmpdir")]
    return ["podman", *places, "--storage-driver=vfs", "--runtime=runc", "--events-backend=none", "--cgroup-manager=cgroupfs"]


@pytest.mark.full
def test_the_image_runs_as_the_daemon_set_asks(sandbox: Sandbox) -> None:
    engine = podman(sandbox)
    image = re.findall(r"image: (\S+)", (ROOT / "packaging/daemonset.yaml").read_text())[0]
    output(*engine, "load", "--quiet", "--input", product("oci.tar"))
    store = sandbox.directory / "store"
    store.mkdir()
    parent = f"{sandbox.directory.name}-engine"
    sandbox.callback(remove_from_every_hierarchy, parent)
    options = ("--name=profiler", "--pull=never", "--privileged", "--pid=host", "--network=host", f"--cgroup-parent=/{parent}")
    limits = ("--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096")  # podman's defaults may be over this machine's
    volumes = (f"--volume={store}:{store}", "--volume=/sys/fs/cgroup:/sys/fs/cgroup:ro")
    sandbox.callback(output, *engine, "rm", "--force", "--ignore", "profiler")
    symbols = sandbox.enter_context(FileServer(debug_file()))
    daemon = Daemon(sandbox, "--debuginfod", symbols.url, prefix=instead(*engine, "run", *options, *limits, *volumes, image))
    sandbox.spawn(material() / "spinner", 600_000)
    daemon.wait_for_weight(100, NAMED)
    assert len(daemon.request("/app.js").body) > 10_000
    assert daemon.token in output(*engine, "exec", "profiler", "pilotlight", "url", "--db", daemon.db)
    assert daemon.stop() == 0


@pytest.mark.full
def test_the_containerfile_describes_the_same_image(sandbox: Sandbox) -> None:
    engine = podman(sandbox)
    output(*engine, "load", "--quiet", "--input", product("oci.tar"))
    output(*engine, "build", "--quiet", "--file", ROOT / "packaging/Containerfile", "--tag=rebuilt", BUILD / "dist" / ARCH / "image")

    def described(image: str) -> Any:
        settings = output(*engine, "inspect", "--format={{.Config.Env}} {{.Config.Entrypoint}} {{.Config.Cmd}}", image)
        top = output(*engine, "image", "mount", image).strip()
        return settings, sorted(output("find", top, "-mindepth", 1, "-printf", "%P %m %U\n").splitlines())

    assert described("rebuilt") == described(f"pilotlight:{VERSION}")


@pytest.mark.full
def test_each_form_works_under_systemd() -> None:
    assert run_in_guest("6.1", [*PYTEST, "tests/e2e/test_dist_service.py"], init="systemd") == 0


@pytest.mark.full
def test_the_arm64_archive_works_in_an_arm64_guest() -> None:
    require("aarch64-linux-gnu-gcc", "mmdebstrap", "patchelf", "qemu-system-aarch64")
    make_dist("aarch64")
    assert (BUILD / f"pilotlight-{VERSION}-linux-aarch64.tar.gz").stat().st_size <= 15_000_000
    assert run_in_guest("arm64", [*PYTEST, __file__], machine=arm64.machine()) == 0
