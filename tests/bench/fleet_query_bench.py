"""How quickly `serve --clickhouse` answers over an hour of 1,000 hosts on two shards, and in how much memory.

A real daemon pushes javac's stacks, and ClickHouse replays them as one service on every host. The argument is the
number of rows in each host's batch of 30 s.
"""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable

from harness.clickhouse import ClickHouse, start_clickhouse
from harness.daemon import Daemon, pilotlight
from harness.fleet import finish_pushes, serve_fleet
from harness.made_fleet import PERIOD_NS, make_batches
from harness.paths import workload_source
from harness.sandbox import Sandbox
from harness.tables import print_table

BATCHES = 120
FLAME: dict[str, Any] = {"service": "s0", "format": "flat", "max_nodes": 20000}
VIEWS: dict[str, tuple[str, dict[str, Any]]] = {
    "services": ("services", {}),
    "timeline by host": ("timeline", {"service": "s0", "by": "host"}),
    "peers": ("peers", {"service": "s0"}),
    "findings": ("findings", {"service": "s0"}),
}


def capture_stacks(sandbox: Sandbox, server: ClickHouse) -> int:
    """Numbers them from 1, and returns how many there are."""
    daemon = Daemon(sandbox, "--clickhouse", server.url, "--push-interval", "1s", "--hz", 997)
    sandbox.spawn("javac", "-d", ".", *workload_source("java").glob("*.java"), stderr=subprocess.DEVNULL).wait()
    finish_pushes(daemon)
    daemon.stop()
    count = int(server.sql("SELECT count() FROM stacks"))
    server.insert("stacks SELECT rowNumberInAllBlocks() + 1, frames FROM (SELECT frames FROM stacks ORDER BY id)")
    return count


def seconds(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def peak_mib(daemon: Daemon) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[0]) / 1024


def main(rows: int) -> None:
    with Sandbox() as sandbox:
        shards = start_clickhouse(sandbox, 2)
        stacks = capture_stacks(sandbox, shards[0])
        # As "the last hour" mostly does, the range cuts a roll-up at each end.
        start = int(time.time()) // 300 * 300 - 3 * 3600 + 150
        span: dict[str, Any] = {"from_": start, "to": start + 3600}
        rows_sql = f"WHERE kind = 'cpu' AND service = 's0' AND time >= toDateTime({start}) AND time < toDateTime({start + 3600})"
        columns: dict[str, dict[str, str]] = {}

        def measure(title: str, hosts: int) -> None:
            server = serve_fleet(sandbox, shards[0].url)
            assert server.json("functions", service="s0", **span)["total"] == hosts * BATCHES * rows * PERIOD_NS
            # They take turns, so that other load on the machine meets all alike.
            actions: list[Callable[[], object]] = [
                lambda: server.text("profile", **FLAME, **span),
                lambda: shards[0].sql(f"SELECT sum(amount) FROM samples FINAL {rows_sql}"),
                lambda: shards[0].sql(f"SELECT sum(amount) FROM samples {rows_sql}"),
            ]
            turns = [[seconds(action) for action in actions] for _ in range(3)]
            flame, bare, raw = (statistics.median(turn[index] for turn in turns) for index in range(3))
            columns[title] = {
                "a service's flame graph": f"{flame:.2f} s",
                "a bare `sum` over its rows, with FINAL": f"{bare:.2f} s",
                "the flame graph, as a multiple of that": f"{flame / bare:.1f}",
                "the same `sum` without FINAL, which may count a batch twice": f"{raw:.2f} s",
                **{name: f"{seconds(lambda: server.text(view, **query, **span)):.2f} s" for name, (view, query) in VIEWS.items()},
                "peak memory of `serve`": f"{peak_mib(server):.0f} MiB",
            }
            server.stop()

        for hosts in range(100), range(100, 1000):
            make_batches(shards[0], start, hosts, BATCHES, rows, stacks)
            for shard in shards:
                for table in "samples", "counters", "batches":
                    shard.sql(f"OPTIMIZE TABLE {table}", "pilotlight_shard")
            measure(f"{hosts.stop:,} hosts", hosts.stop)
        for shard in shards:
            pilotlight("roll-up", "--clickhouse", f"{shard.url}?database=pilotlight_shard", check=True)
        measure("rolled up", 1000)
        # Times grow with the hosts at most in proportion.
        columns["10,000 hosts, projected"] = {
            name: f"{10 * float(figure[:-2]):.0f} s" if figure.endswith(" s") else figure for name, figure in columns["rolled up"].items()
        }
        print_table(
            f"An hour of a fleet: {rows} rows a batch, {1000 * BATCHES * rows:,} in all, of {stacks:,} stacks",
            ["", *columns],
            [[name, *(column[name] for column in columns.values())] for name in columns["rolled up"]],
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 40)
