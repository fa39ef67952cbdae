"""Incidents on Debian's gunicorn and PostgreSQL. The first row and the first finding name the cause."""

import shutil
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest
from pytest import approx

from harness.causes import ask, default_daemon, first_finding, stalled_object
from harness.disks import slow_disk
from harness.paths import workload_source
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for

SHOP = workload_source("python_shop.py")
POSTGRES = Path("/usr/lib/postgresql/15/bin")
AS_POSTGRES = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]


def start_gunicorn(sandbox: Sandbox, *flags: Word, backends: str = "") -> str:
    """Returns its URL."""
    shutil.copy(SHOP, sandbox.directory)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        bind = f"fd://{listener.fileno()}"
        command = ["/usr/bin/gunicorn", "--log-level=error", "-e", f"BACKENDS={backends}", "-b", bind, *flags, "python_shop:application"]
        sandbox.spawn(*command, pass_fds=[listener.fileno()], cgroup=sandbox.child_cgroup("shop.service"))
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


def start_backend(sandbox: Sandbox, seconds: float) -> str:
    process = sandbox.spawn("/usr/bin/python3", SHOP, "backend", str(seconds), stderr=subprocess.DEVNULL)
    assert process.stdout
    return str(int(process.stdout.readline()))


def test_gunicorn_with_one_slow_backend_of_three(sandbox: Sandbox) -> None:
    daemon = default_daemon(sandbox)
    ports = [start_backend(sandbox, seconds) for seconds in (0.005, 0.2, 0.005)]
    url = start_gunicorn(sandbox, "--workers=3", backends=" ".join(ports))
    client = sandbox.spawn("/usr/bin/python3", SHOP, "client", url, stderr=subprocess.DEVNULL)
    stalled_object(daemon, 8, unit="shop")
    for finding in first_finding(daemon, unit="shop"), first_finding(daemon):
        assert (finding["type"], finding["object"]) == ("downstream", f"127.0.0.1:{ports[1]}"), finding
        assert finding["function"].startswith("call_backend") and "sleeping in Backend.do_GET" in finding["text"]
    client.kill()
    log = sandbox.directory / f"waited-{ports[1]}"
    wait_for(lambda: time.time() > log.stat().st_mtime + 0.6, "the queue to empty")
    slow = stalled_object(daemon, unit="shop")
    assert (slow["type"], slow["name"]) == ("socket", f"127.0.0.1:{ports[1]}")
    assert slow["wait_ns"] == approx(sum(map(int, log.read_text().split())), rel=0.1)


def test_gunicorn_bound_by_the_gil(sandbox: Sandbox) -> None:
    daemon = default_daemon(sandbox)
    url = start_gunicorn(sandbox, "--threads=6")
    sandbox.spawn_outside("/usr/bin/python3", SHOP, "client", url + "/report", stderr=subprocess.DEVNULL)
    gil, finding = stalled_object(daemon, 8), first_finding(daemon)
    assert (gil["name"], gil["reason"]) == ("GIL", "gil")
    assert gil["holders"][0]["function"].startswith("render_report") and gil["holders"][0]["share"] > 0.7, gil
    assert finding["type"] == "gil" and finding["function"].startswith("render_report"), finding


def start_postgres(sandbox: Sandbox, home: Path, *settings: str) -> list[Word]:
    """Makes pgbench's tables, and returns the command that runs it. The server has no TCP port."""
    data = home / "data"
    data.mkdir()
    shutil.chown(data, "postgres")
    quiet: dict[str, Any] = {"cwd": data, "stderr": subprocess.DEVNULL}
    subprocess.run([*AS_POSTGRES, POSTGRES / "initdb", "--no-sync", "-A", "trust", data], check=True, stdout=subprocess.DEVNULL, cwd=data)
    flags = [f"--{setting}" for setting in ("listen_addresses=", "dynamic_shared_memory_type=mmap", *settings)]
    sandbox.spawn(*AS_POSTGRES, POSTGRES / "postgres", "-D", data, "-k", data, *flags, **quiet)
    pgbench: list[Word] = [POSTGRES / "pgbench", "-h", data, "-U", "postgres", "postgres"]
    wait_for(lambda: sandbox.spawn_outside(*pgbench, "-i", **quiet).wait() == 0, "PostgreSQL")
    return [*pgbench, "-n", "-c", 8, "-T", 600]


def test_pgbench_on_one_hot_row(sandbox: Sandbox) -> None:
    pgbench = start_postgres(sandbox, sandbox.directory, "synchronous_commit=off")
    script = sandbox.directory / "hot.sql"
    script.write_text("BEGIN;\nUPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1;\n\\sleep 5 ms\nEND;\n")
    daemon = default_daemon(sandbox)
    sandbox.spawn(*pgbench, "-f", script)
    lock, finding = stalled_object(daemon, 12), first_finding(daemon)
    assert (lock["type"], lock["name"], lock["reason"], lock["holders"][0]["name"]) == ("lock", "row lock", "lock", "postgres")
    assert (finding["type"], finding["object"]) == ("lock", "row lock")
    assert daemon.folded(kind="offcpu", reason="poll").weight("ProcSleep") == 0


@pytest.mark.parametrize("script", ["simple-update", pytest.param("tpcb-like", marks=pytest.mark.full)])
def test_pgbench_on_a_slow_disk(sandbox: Sandbox, script: str) -> None:
    disk, slow_down = slow_disk(sandbox)
    pgbench = start_postgres(sandbox, disk)
    daemon = default_daemon(sandbox)
    slow_down(0.05)
    sandbox.spawn(*pgbench, "-b", script, "-j", 8)
    server = stalled_object(daemon, 20, comm="pgbench")
    assert (server["type"], server["name"]) == ("socket", f"{disk}/data/.s.PGSQL.5432")
    last = server["chain"][-1]
    assert (last["name"], last["type"]) == ("postgres: client backend", "file") and last["object"].startswith(f"{disk}/data/pg_wal/"), server
    for finding in first_finding(daemon), first_finding(daemon, comm="postgres"):
        assert finding["type"] == "disk" and "/pg_wal/" in finding["object"] and "device loop" in finding["text"], finding
    assert ask(daemon, "objects", object="^loop")["objects"][0]["device"].startswith("loop")
