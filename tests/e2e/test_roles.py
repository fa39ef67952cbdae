"""The workers of Debian's own servers merge by the roles in their titles."""

import socket
from typing import Callable

import pytest
from pytest import approx

from harness import servers
from harness.crew import settle, view
from harness.daemon import Daemon
from harness.sandbox import Sandbox
from harness.waiting import wait_for

SLOW_ONCE = """
import fcntl
def save_order():
    with open("orders.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
def app(environ, start_response):
    save_order()
    start_response("200 OK", [])
    return [b""]
"""


@pytest.mark.parametrize(
    "start, master, worker",
    [
        (servers.nginx, "nginx: master process", "nginx: worker process"),
        pytest.param(servers.gunicorn, "gunicorn: master", "gunicorn: worker", marks=pytest.mark.full),
        pytest.param(servers.php_fpm, "php-fpm: master process", "php-fpm: pool", marks=pytest.mark.full),
    ],
    ids=["nginx", "gunicorn", "php-fpm"],
)
def test_workers_merge_under_their_role(sandbox: Sandbox, start: Callable[[Sandbox, int], object], master: str, worker: str) -> None:
    daemon = Daemon(sandbox)
    start(sandbox, 3)

    def roles() -> dict[str, int]:
        return {row["role"]: row["count"] for row in view(daemon, "processes", group="name")["processes"] if row["role"]}

    wait_for(lambda: roles() == {master: 1, worker: 3}, "one master and three workers")
    daemon.wait_for_weight(1, f"^{worker};", kind="offcpu", group="name")
    assert worker in [row["name"] for row in view(daemon, "timeline", kind="offcpu", by="name")["series"]]
    assert {row["name"]: row["count"] for row in view(daemon, "scheduler", group="name")["threads"]}[worker] == 3
    snapshot = daemon.request("/api/v1/snapshot").body
    assert worker.encode() in snapshot and b"secret_pool" not in snapshot and b"secret_app:app" not in snapshot


@pytest.mark.full
def test_the_backends_of_postgresql_are_one_waker(sandbox: Sandbox) -> None:
    postgres = servers.Postgres(sandbox)
    daemon = Daemon(sandbox, "--bucket", "10s")
    postgres.pgbench("-c", 24, "-T", 8)  # with one branch, every transaction updates the same row
    settle(daemon)
    for group in "", "name":
        first = view(daemon, "wakers", group=group)["wakers"][0]
        assert first["blocked"]["role"] == first["waker"]["role"] == "postgres: client backend"
        assert "ProcSleep" in first["blocked"]["stack"] and first["blocked"]["pid"] == 0
    apart, merged = view(daemon, "wakers", group="process", limit=1), view(daemon, "wakers", limit=1)
    assert apart["omitted"] > 5 * merged["omitted"] and apart["total_ns"] == approx(merged["total_ns"], rel=0.01)
    roles = {row["role"]: row["count"] for row in view(daemon, "processes", group="name")["processes"]}
    assert roles["postgres: client backend"] >= 24 and roles["postgres: walwriter"] == 1


@pytest.mark.full
def test_one_slow_flock_in_gunicorn_is_the_first_stall(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "--bucket", "10s")
    path = servers.gunicorn(sandbox, 3, SLOW_ONCE)
    for number in range(1000):
        if number == 500:
            holder = sandbox.spawn_outside("flock", "orders.lock", "sh", "-c", "echo held; sleep 0.3")
            assert holder.stdout and holder.stdout.readline() == "held\n"
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(path))
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert b"200 OK" in client.makefile("rb").read()
    settle(daemon)
    first = view(daemon, "stalls")["stalls"][0]
    assert first["function"].startswith("save_order ") and first["role"] == "gunicorn: worker"
    assert first["object"].endswith("orders.lock") and first["wait_ns"] == approx(0.3e9, rel=0.1)
