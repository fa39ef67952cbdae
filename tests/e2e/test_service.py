"""The daemon as a service: its start, its roles, its restarts and its reload."""

import os
import pty
import signal
import socket
import subprocess

import pytest

from harness.daemon import Daemon, pilotlight
from harness.family import SERVER, children_of, helpers_of, is_running, thread_statuses
from harness.paths import PILOTLIGHT
from harness.sandbox import Sandbox, Word
from harness.waiting import PATIENCE_SECONDS, wait_for

SPIN = ("sh", "-c", "while :; do :; done")


def failed_start(sandbox: Sandbox, *flags: Word) -> "subprocess.CompletedProcess[str]":
    store = sandbox.directory / "store" / "profiles.db"
    defaults = ("--config", "/dev/null", "--db", store, "--listen", "127.0.0.1:0", "--cgroup", sandbox.cgroup)
    result = pilotlight("daemon", *defaults, *flags)
    assert result.returncode != 0
    return result


def server_of(daemon: Daemon) -> int:
    return next(iter(helpers_of(daemon.process.pid, SERVER)), 0)


def test_the_server_and_the_reader_hold_no_capability(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.spawn(*SPIN)
    daemon.wait_for_weight(10, "__libc_start_main")
    server, reader = server_of(daemon), daemon.readers()[0]  # a later reader may still be starting
    for pid in server, reader:
        threads = thread_statuses(pid)
        assert pid in threads
        for status in threads.values():
            assert [int(status[name], 16) for name in ("CapPrm", "CapEff", "CapInh", "CapAmb")] == [0] * 4
            assert "0" not in status["Uid"].split() + status["Gid"].split()
            assert status["NoNewPrivs"] == "1"
            assert pid == server or status["Seccomp"] == "2"


def test_a_dead_server_is_started_again_and_none_outlives_the_collector(sandbox: Sandbox, daemon: Daemon) -> None:
    first = server_of(daemon)
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: server_of(daemon) not in (0, first), "a new server")
    assert daemon.json("status")["collector"]["counters"]["server_restarts"] == 1

    children = children_of(daemon.process.pid)
    daemon.process.kill()
    wait_for(lambda: not any(map(is_running, children)), "the children to end")


def test_history_survives_a_restart_and_sigterm_writes_the_open_bucket(sandbox: Sandbox) -> None:
    private = sandbox.directory / "private"
    private.mkdir(mode=0o700)
    first = Daemon(sandbox, "--bucket", "1h", "--hz", 997, db=private / "p.db")
    sandbox.run("sh", "-c", "i=0; while [ $((i+=1)) -lt 300000 ]; do :; done")
    assert first.stop() == 0

    second = Daemon(sandbox, db=private / "p.db")
    assert second.folded(from_=first.started).weight("^sh;") > 50
    assert second.token == first.token
    assert private.stat().st_mode & 0o777 == 0o700


def test_a_second_daemon_on_the_store_is_refused(sandbox: Sandbox, daemon: Daemon) -> None:
    assert str(daemon.db) in failed_start(sandbox).stderr
    assert daemon.request("/healthz").status == 200
    assert pilotlight("url", "--db", daemon.db).stdout.startswith(daemon.url)


def test_a_busy_port_is_named_by_the_start_and_by_doctor(sandbox: Sandbox) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "--listen" in failed_start(sandbox, "--listen", address).stderr
        flags = ("--config", "/dev/null", "--db", sandbox.directory / "a" / "b.db", "--listen", address)
        report = pilotlight("doctor", *flags)
        assert (report.returncode, report.stdout.count("MISSING")) == (1, 1)
        assert address in report.stdout
    assert pilotlight("doctor", *flags).returncode == 0
    assert not (sandbox.directory / "a").exists()


@pytest.mark.parametrize("command", ["daemon", "doctor"])
def test_missing_privileges_are_named_with_the_remedy(sandbox: Sandbox, command: str) -> None:
    unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", str(PILOTLIGHT), command]
    flags = ["--config=/dev/null", f"--db={sandbox.directory}/p.db", "--listen=127.0.0.1:0", f"--cgroup={sandbox.cgroup}"]
    result = subprocess.run(unprivileged + flags, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert result.returncode == 1
    assert "CAP_" in result.stdout and "root" in result.stdout
    assert len(result.stdout.splitlines()) < 10


@pytest.mark.parametrize("command", ["daemon", "doctor"])
def test_missing_btf_is_named_with_the_remedy(sandbox: Sandbox, command: str) -> None:
    without_btf = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh", str(PILOTLIGHT), command]
    flags = ["--config=/dev/null", f"--db={sandbox.directory}/p.db", "--listen=127.0.0.1:0", f"--cgroup={sandbox.cgroup}"]
    result = subprocess.run(without_btf + flags, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert result.returncode == 1 and "CONFIG_DEBUG_INFO_BTF" in result.stdout
    assert len(result.stdout.splitlines()) < 20


def test_usage_errors_exit_with_two(sandbox: Sandbox) -> None:
    config = sandbox.directory / "conf"
    config.write_text("# mine\nretension = 3d\n")
    result = failed_start(sandbox, "--config", config)
    assert (result.returncode, f"{config}:2" in result.stderr, '"retention"' in result.stderr) == (2, True, True)
    for flags in [("--hz", "0"), ("--pid", "me"), ("--config", "/no/such"), ("--nonsense",), ("operand",)]:
        assert failed_start(sandbox, *flags).returncode == 2
    assert pilotlight("nonsense").returncode == 2


def test_the_link_goes_to_a_terminal_and_never_to_a_log(sandbox: Sandbox) -> None:
    terminal, its_end = pty.openpty()
    daemon = Daemon(sandbox, stdout=its_end)
    link = pilotlight("url", "--db", daemon.db).stdout.strip()
    assert daemon.token in link
    assert link in os.read(terminal, 4096).decode()
    assert daemon.token not in daemon.log()
    daemon.stop()
    assert "no daemon is running" in pilotlight("url", "--db", daemon.db).stderr


def test_sighup_applies_a_good_config_and_survives_a_bad_one(sandbox: Sandbox) -> None:
    config = sandbox.directory / "conf"
    config.write_text("hz = 49\n")
    daemon = Daemon(sandbox, "--config", config)
    assert daemon.json("status")["collector"]["hz"] == 49

    config.write_text("hz = many\n")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "not reloaded" in daemon.log())
    assert daemon.json("status")["collector"]["hz"] == 49

    config.write_text("hz = 199\n")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.log().count("listening on") == 2)
    daemon.url = pilotlight("url", "--db", daemon.db).stdout.partition("/login")[0]
    assert daemon.json("status")["collector"]["hz"] == 199


def reload(daemon: Daemon) -> None:
    starts = daemon.log().count("listening on")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.log().count("listening on") > starts or daemon.process.poll(), "the reload")
    assert daemon.process.poll() is None
    daemon.url = pilotlight("url", "--db", daemon.db).stdout.partition("/login")[0]


def test_the_service_manager_hears_of_each_state_and_its_watchdog_is_fed(sandbox: Sandbox) -> None:
    manager = sandbox.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(str(sandbox.directory / "notify"))
    manager.settimeout(PATIENCE_SECONDS)
    daemon = Daemon(sandbox, env={**os.environ, "NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "1000000"})

    def hear(*states: str) -> None:
        for state in states:
            wait_for(lambda: state in manager.recv(4096).decode().split("\n"), state)

    hear("READY=1", "WATCHDOG=1", "WATCHDOG=1")
    daemon.text("pause", "POST")
    hear("WATCHDOG=1", "WATCHDOG=1", "WATCHDOG=1")
    daemon.process.send_signal(signal.SIGHUP)
    hear("RELOADING=1", "READY=1", "WATCHDOG=1", "WATCHDOG=1")
    daemon.process.terminate()
    hear("STOPPING=1")


def test_settings_that_fail_in_use_give_way_to_the_last_good_ones(sandbox: Sandbox) -> None:
    config = sandbox.directory / "conf"
    config.write_text("hz = 49\nallow-host = proxy.example\n")
    daemon = Daemon(sandbox, "--config", config)
    config.write_text("hz = 199\ntls-cert = /no/such.pem\ntls-key = /no/such.pem\n")
    reload(daemon)
    assert "/no/such.pem" in daemon.log() and "not reloaded" in daemon.log()
    assert daemon.json("status")["collector"]["hz"] == 49

    config.write_text("nonsense\n")
    first = server_of(daemon)
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: server_of(daemon) not in (0, first), "a new server")
    assert daemon.request("/healthz", headers={"Host": "proxy.example"}).status == 200


@pytest.mark.full
def test_collection_outlasts_a_reload_with_spoilt_secrets(sandbox: Sandbox) -> None:
    headers = sandbox.directory / "headers"
    headers.write_text("Authorization: Bearer secret\n")
    closed = sandbox.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    daemon = Daemon(sandbox, "--otlp", f"http://127.0.0.1:{closed.getsockname()[1]}", "--otlp-headers", headers)
    daemon.token_path.write_text("short")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "not reloaded" in daemon.log())
    assert daemon.request("/api/v1/status").status == 200

    daemon.token_path.write_text(daemon.token)
    away = headers.rename(sandbox.directory / "away")
    reload(daemon)
    sandbox.run("sh", "-c", "i=0; while [ $((i+=1)) -lt 300000 ]; do :; done")
    away.rename(headers)
    assert daemon.folded().weight("^sh;") > 0
