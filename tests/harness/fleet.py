"""Several daemons that push to a ClickHouse of two shards, and `serve` over it."""

import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness.causes import stalled_object
from harness.clickhouse import ClickHouse, start_clickhouse
from harness.daemon import Daemon
from harness.folded import Folded
from harness.containers import Node, Pod
from harness.paths import workload
from harness.sandbox import Sandbox, Word
from harness.services import go_program, go_service
from harness.waiting import PATIENCE_SECONDS, wait_for

# In turn: the one with a lock, the one with Go, and the canary. They spread over both shards.
HOSTS = ("web-1", "web-2", "web'3<b>")
PODS = ("cart-7d9c5b6f4-x2x9z", "cart-7d9c5b6f4-b4b4b", "cart-5f6b8c9d7-qq7qq")
# Each takes 2 ms in price_basket and 1 ms in look_up_stock, and on the canary 6 ms in validate_coupons.
REQUESTS = 120


class RecordingHandler(BaseHTTPRequestHandler):
    server: "Recorder"

    def do_POST(self) -> None:
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


class Recorder(ThreadingHTTPServer):
    """Takes every request, and keeps its body as it was sent."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), RecordingHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies: list[bytes] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *arguments: Any) -> None:
        self.shutdown()
        self.server_close()


def finish_pushes(*daemons: Daemon) -> None:
    """Pauses collection, which seals everything, and waits until ClickHouse has all of it."""
    for daemon in daemons:
        daemon.json("pause", "POST")
    for daemon in daemons:
        newest = daemon.json("status")["store"]["newest"]
        wait_for(lambda: bool(daemon.json("status")["push"]["clickhouse"]["until_timestamp_seconds"] >= newest - 0.002), "pushes")


def serve_fleet(sandbox: Sandbox, url: str, *flags: Word, **options: Any) -> Daemon:
    return Daemon(sandbox, "--clickhouse", url, *flags, command="serve", **options)


@dataclass
class Fleet:
    sandbox: Sandbox
    shards: list[ClickHouse]
    daemons: dict[str, Daemon]
    server: Daemon
    span: dict[str, Any]

    def ask(self, view: str, **query: Any) -> Any:
        return self.server.json(view, **{**self.span, **query})

    def folded(self, **query: Any) -> Folded:
        return self.server.folded(**{**self.span, **query})

    def ask_hosts(self, view: str, **query: Any) -> list[Any]:
        return [daemon.json(view, **self.span, **query) for daemon in self.daemons.values()]

    def hosts_stacks(self, **query: Any) -> Counter[str]:
        total: Counter[str] = Counter()
        for daemon in self.daemons.values():
            total.update(daemon.folded(**self.span, **query).stacks)
        return total


def stage_fleet(sandbox: Sandbox, engine: type[ClickHouse] = ClickHouse) -> Fleet:
    """Each host has a pod of `cart`. The canary's runs other code, and its host is paused for a while."""
    shards = start_clickhouse(sandbox, 2 if engine is ClickHouse else 1, engine)
    program = go_program()
    started = int(time.time()) - 1
    daemons = {}
    for number, host in enumerate(HOSTS):
        flags = ("--clickhouse", shards[0].url, "--push-interval", "1s", "--push-host", host, "--hz", 1000)
        track = ("--push-label", "track=canary") if host == HOSTS[2] else ()
        scope: list[Word] = ["--cgroup", sandbox.child_cgroup(f"host{number}")]
        daemons[host] = Daemon(sandbox, *flags, *track, scope=scope, db=sandbox.directory / f"host{number}" / "db")
    first, second, canary = daemons.values()

    def cgroup(number: int, path: str) -> Path:
        return sandbox.child_cgroup(f"host{number}/{path}")

    ledger = cgroup(0, "ledger.service")
    locks = sandbox.spawn_ready(workload("locks"), "mutex", sandbox.directory / "lock", stdin=subprocess.PIPE, cgroup=ledger)
    shop = go_service(sandbox, "/cart=1=20ms", "/sleep=2", program=program, cgroup=cgroup(1, "shop.service"))
    carts = []
    for number, pod in enumerate(PODS):
        home = cgroup(number, Node.of(sandbox).containerd(Pod("shop", pod), "app"))
        carts.append(sandbox.spawn(workload("incident"), "requests", REQUESTS, 2 if number == 2 else 1, cgroup=home))
    assert [cart.wait(PATIENCE_SECONDS) for cart in carts] == [0, 0, 0]
    canary.json("pause", "POST")
    paused = time.time()
    sandbox.run(workload("incident"), "requests", REQUESTS // 2, 1, cgroup=cgroup(1, "report.service"))
    stalled_object(first, 2, comm="locks")
    second.wait_for_weight(20, label="route=/cart")
    second.wait_for_weight(1, kind="tasks", label="route=/sleep")
    second.wait_for_weight(1, kind="inuse", pid=shop.process.pid)
    wait_for(lambda: time.time() > paused + 1, "a gap")
    canary.json("resume", "POST")
    sandbox.run("sleep", "0.2", cgroup=cgroup(2, "nap.service"))
    finish_pushes(*daemons.values())
    locks.communicate(timeout=PATIENCE_SECONDS)
    shop.process.kill()
    url = shards[0].url
    if len(shards) > 1:
        url = f"{shards[1].url}?readonly=1"
        # Batches of a second leave hundreds of parts, which make each query slow.
        for shard in shards:
            for table in "samples", "counters", "batches", "stacks", "frames":
                shard.sql(f"OPTIMIZE TABLE {table}", "pilotlight_shard")
    server = serve_fleet(sandbox, url, "--host-url", "https://{host}.example:7420")
    return Fleet(sandbox, shards, daemons, server, {"from_": started, "to": int(time.time()) + 1})
