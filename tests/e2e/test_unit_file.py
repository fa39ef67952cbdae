"""The shipped unit takes nothing away that the daemon needs. It runs under real systemd."""

import json
import re
import subprocess
import time
from pathlib import Path
from typing import Iterator

import pytest

from harness.containers import Node, Pod
from harness.daemon import Daemon
from harness.java import classes
from harness.paths import PILOTLIGHT, ROOT, workload
from harness.receiver import Handler, Receiver
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for

pytestmark = [pytest.mark.guest_only, pytest.mark.systemd, pytest.mark.full]

UNITS = Path("/run/systemd/system")
CONFIG = Path("/etc/pilotlight/pilotlight.conf")
STATE = Path("/var/lib/pilotlight")
SLICE = "/sys/fs/cgroup/work.slice"
TRACING = Path("/sys/kernel/tracing")
# No system call returns this by itself, so it marks those that the unit's filter denies.
DENIED_ERRNO = 4001
OPEN_BY_HANDLE_AT = 304


def run(*command: Word) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


class Service(Daemon):
    """The API of the daemon that systemd runs."""

    def __init__(self) -> None:
        self.started = time.time()
        run("systemctl", "restart", "pilotlight")
        self.url = "http://127.0.0.1:7420"
        self.token = (STATE / "token").read_text().strip()
        wait_for(lambda: self.request("/healthz").status == 200, "/healthz")

    def log(self) -> str:
        return run("journalctl", "-u", "pilotlight")

    def reload(self, config: str) -> None:
        starts = self.log().count("listening on")
        CONFIG.write_text(config)
        run("systemctl", "reload", "pilotlight")
        wait_for(lambda: self.log().count("listening on") > starts, "the reload")
        assert "not reloaded" not in self.log()


def override(name: str, settings: str) -> None:
    (UNITS / f"pilotlight.service.d/{name}.conf").write_text(f"[Service]\n{settings}\n")
    run("systemctl", "daemon-reload")


def denied_calls() -> set[tuple[str, int]]:
    """Each thread's name, with the number of the call."""
    return {(name, int(number)) for name, number in re.findall(r"(\S+)-\d+ .* NR (\d+) = ", (TRACING / "trace").read_text())}


def start(name: str, *command: Word, slice: str = "work.slice") -> int:
    run("systemd-run", "--quiet", f"--unit={name}", f"--slice={slice}", "-p", "CPUAffinity=0", *command)
    return int(run("systemctl", "show", "--value", "-p", "MainPID", name))


SCOPED = f"cgroup = {SLICE}\nbucket = 1s\ncpu-budget = 100\n"


@pytest.fixture
def service(sandbox: Sandbox) -> Iterator[Service]:
    (UNITS / "pilotlight.service.d").mkdir(parents=True)
    unit = (ROOT / "systemd/pilotlight.service").read_text()
    (UNITS / "pilotlight.service").write_text(unit.replace("@BINDIR@", str(PILOTLIGHT.parent)))
    # The limit shows that the unit needs no locked memory. Emulation is too slow for the watchdog.
    override("test", f"SystemCallErrorNumber={DENIED_ERRNO}\nLimitMEMLOCK=256K\nTimeoutSec=300\nWatchdogSec=300")
    sandbox.spawn_ready(workload("perf_hog"), Path("/proc/sys/kernel/perf_event_mlock_kb").read_text().strip())
    CONFIG.parent.mkdir(exist_ok=True)
    CONFIG.write_text(SCOPED)
    (TRACING / "trace").write_text("")
    (TRACING / "events/raw_syscalls/sys_exit/filter").write_text(f"ret == -{DENIED_ERRNO}")
    (TRACING / "events/raw_syscalls/sys_exit/enable").write_text("1")
    try:
        yield Service()
    finally:
        run("systemctl", "stop", "work.slice", "pilotlight")
        print(run("journalctl", "-u", "pilotlight"))
        (TRACING / "events/raw_syscalls/sys_exit/enable").write_text("0")
        run("rm", "-r", STATE, CONFIG.parent, *UNITS.glob("pilotlight.service*"))
        run("systemctl", "daemon-reload")


def profile_each_kind_of_program(service: Service) -> None:
    native = start("native", workload("spinner_a"), 3_600_000)
    service.wait_for_weight(5, "main;.*spin_in_a", pid=native)
    service.json("alloc", "POST", pid=native, source="malloc", seconds=1)
    run("systemctl", "stop", "native")

    python = start("python", "/usr/bin/python3", "-c", "def spin():\n while True: pass\nspin()")
    service.wait_for_weight(5, r"spin \(", pid=python)
    run("systemctl", "stop", "python")

    for_ever = 'echo -1 | /usr/bin/java -Xint -XX:+UseSerialGC -XX:+DTraceAllocProbes -cp "$0" Allocating'
    start("jvm", "sh", "-c", for_ever, classes())
    service.wait_for_weight(1, r"_\[j\];Allocating.Order", kind="alloc")
    run("systemctl", "stop", "jvm")


def call_every_route(service: Service) -> None:
    for path, methods in json.loads((ROOT / "schema/openapi.json").read_text())["paths"].items():
        if "get" in methods and path.startswith("/api/"):
            assert service.request(path).status < 500, path
    for name in "svg", "png", "html", "pprof":
        assert service.request("/api/v1/profile", format=name).status == 200
    assert service.request("/debug/pprof/profile", seconds=1).status == service.request("/metrics").status == 200
    service.json("pause", "POST")
    service.json("resume", "POST")


class AlsoDebuginfod(Handler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(workload("spinner_b").read_bytes())


def push_and_download(service: Service) -> None:
    with Receiver() as receiver:
        receiver.RequestHandlerClass = AlsoDebuginfod
        url = receiver.url.replace("127.0.0.1", "localhost")  # so that a name is resolved
        service.reload(f"{SCOPED}pyroscope = {url}\npush-interval = 1s\ndebuginfod = {url}\n")
        start("stripped", "dd", "if=/dev/zero", "of=/dev/null")
        wait_for(lambda: receiver.total("pyroscope", "cpu"), "a push")
        wait_for(lambda: any(STATE.glob("*.debuginfod/*/debuginfo")), "a download")
        run("systemctl", "stop", "stripped")


def serve_tls(service: Service) -> None:
    cert, key = CONFIG.with_name("cert"), CONFIG.with_name("key")
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=localhost", "-out", cert, "-keyout", key)
    service.reload(f"{SCOPED}tls-cert = {cert}\ntls-key = {key}\n")
    ask = ["curl", "-sf", "--noproxy", "*", "--cacert", str(cert), "https://localhost:7420/healthz"]
    wait_for(lambda: subprocess.run(ask).returncode == 0, "an answer over TLS")


def test_no_system_call_is_denied(service: Service) -> None:
    profile_each_kind_of_program(service)
    call_every_route(service)
    push_and_download(service)
    serve_tls(service)
    assert run("systemctl", "show", "--value", "-p", "NRestarts", "pilotlight") == "0\n"
    run("systemctl", "stop", "pilotlight")
    assert denied_calls() == set()
    assert "locked memory" not in service.log()

    # The trace does show a call that the filter lacks.
    CONFIG.write_text(SCOPED)
    override("narrower", "SystemCallFilter=~open_by_handle_at")
    Service()
    start("again", workload("spinner_a"), 3_600_000)
    wait_for(lambda: ("pilotlight", OPEN_BY_HANDLE_AT) in denied_calls(), "the denial")


def test_labels_are_as_complete_as_without_the_unit(sandbox: Sandbox, service: Service) -> None:
    plain = Daemon(sandbox, scope=["--cgroup", SLICE])
    start("rival", workload("spinner_b"), 3_600_000, slice="system.slice")
    sandbox.callback(run, "systemctl", "stop", "rival")
    start("short", "sh", "-c", "while :; do /bin/true; done")
    service.wait_for_weight(150, comm="true")
    run("systemctl", "stop", "short")
    stopped = time.time()
    for daemon in plain, service:
        # Under emulation a daemon can be behind, and then a later answer holds more than an earlier one.
        wait_for(lambda: (daemon.json("status")["store"]["watermark"] or 0) >= stopped, "the range to be sealed")
        everything = daemon.folded(comm="true").total
        assert daemon.folded(comm="true", unit="short.service").total == everything > 50
        contenders = daemon.json("contenders", from_="-1h")
        assert "/system.slice/rival.service" in json.dumps(contenders["cgroups"]), contenders


def test_pods_are_named_under_the_unit_and_from_a_container(sandbox: Sandbox, service: Service) -> None:
    node, cart, db = Node(Path("/")), Pod("shop", "cart-7d9c5b6f4-x2x9z"), Pod("shop", "db-0")
    start("first", "sleep", 3600)
    for cgroup in node.containerd(cart, "server"), node.crio(db, "postgres"):
        sandbox.spawn("sleep", 3600, cgroup=sandbox.make_cgroup(Path(SLICE, cgroup)))
    # As in the DaemonSet, it has the host's PIDs and none of the runtimes' folders.
    script = 'mount -t tmpfs none /run/containerd && mount -t tmpfs none /run/containers && exec "$@"'
    contained = Daemon(sandbox, "--host-root", "/proc/1/root", scope=["--cgroup", SLICE], prefix=["unshare", "--mount", "sh", "-c", script, "sh"])

    def containers(daemon: Daemon) -> set[tuple[str, str]]:
        return {(row["workload"], row["container_name"]) for row in daemon.json("processes", namespace="shop")["processes"]}

    for daemon in service, contained:
        wait_for(lambda: containers(daemon) == {("cart", "server"), ("db", "postgres")}, "the names")
    assert denied_calls() == set()
