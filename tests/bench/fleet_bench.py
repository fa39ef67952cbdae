"""What one host with 16 busy cores sends and stores in a day, and what a fleet of such hosts would need."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from bench.store_bench import Novelty, capture, fill, start_with_compilers
from harness.clickhouse import start_clickhouse
from harness.daemon import Daemon
from harness.receiver import Receiver
from harness.sandbox import Sandbox
from harness.tables import print_table
from harness.waiting import wait_for

SECONDS = 180
DAY = 86400


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def push_backlog(sandbox: Sandbox, store: Path, target: str, url: str) -> None:
    """A daemon whose scope is empty sends the store that it finds."""
    with closing(sqlite3.connect(store)) as db:
        newest = db.execute("SELECT max(to_ns) / 1000000000 FROM slices").fetchone()[0]
    copy = Path(tempfile.mktemp(".db", target, sandbox.directory))
    copy.write_bytes(store.read_bytes())
    daemon = Daemon(sandbox, f"--{target}", url, "--bucket", "1h", db=copy)
    wait_for(lambda: bool(daemon.json("status")["push"][target]["until_timestamp_seconds"] >= newest), "the backlog")
    daemon.stop()


def report(sandbox: Sandbox, captured: Path, novelty: Novelty) -> None:
    store = sandbox.directory / "host.db"
    fill(captured, store, SECONDS, novelty)
    sent = {}
    for target in ("parca", "otlp", "clickhouse"):
        with Receiver() as sink:
            sink.interfere = lambda: (200, {}, b"{}" if target == "parca" else b"")
            push_backlog(sandbox, store, target, sink.url)
            assert sink.requests, f"nothing was sent to {target}"
            sent[target] = sum(int(headers["Content-Length"]) for _, headers in sink.requests) * DAY / SECONDS
    (server,) = start_clickhouse(sandbox, 1)
    before = cpu_seconds(server.process.pid)
    push_backlog(sandbox, store, "clickhouse", server.url)
    server.sql("OPTIMIZE TABLE samples FINAL")
    cores = (cpu_seconds(server.process.pid) - before) / SECONDS
    parts = "FROM system.parts WHERE active AND table = 'samples'"
    rows, size = (int(word) / SECONDS for word in server.sql(f"SELECT sum(rows), sum(bytes_on_disk) {parts}").split())
    print_table(
        f"Pushes from hosts with 16 busy cores; a projection from {SECONDS} s of one, in which all stacks are new."
        f" ClickHouse took and merged {rows / cores:,.0f} rows a CPU second",
        ["", "1 host", "100 hosts", "10,000 hosts"],
        [
            [name, *(f"{value * hosts:,.{3 if value * hosts < 1 else 1 if value * hosts < 100 else 0}f}" for hosts in (1, 100, 10000))]
            for name, value in {
                "GB a day sent to Pyroscope or Parca": sent["parca"] / 1e9,
                "GB a day sent as OTLP": sent["otlp"] / 1e9,
                "GB a day sent to ClickHouse": sent["clickhouse"] / 1e9,
                "GB a day in ClickHouse's `samples`": size * DAY / 1e9,
                "rows a second into ClickHouse": rows,
                "cores for ClickHouse to take them": cores,
            }.items()
        ],
    )


def main() -> None:
    with Sandbox() as sandbox:
        captured = sandbox.directory / "captured.db"
        report(sandbox, captured, capture(start_with_compilers, captured))


if __name__ == "__main__":
    main()
