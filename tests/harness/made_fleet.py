"""Rows of a fleet that ClickHouse makes up itself: batches of 30 s, in which each row is one CPU sample."""

from harness.clickhouse import ClickHouse

PERIOD_NS = 10**7


def make_stacks(server: ClickHouse, count: int) -> None:
    """Stack N calls f1 or f2 by its parity, and then one function for each three of its digits."""
    server.insert("frames (id, name, module) SELECT number + 1, concat('f', toString(number + 1)), '/app' FROM numbers(2002)")
    frames = "[1 + number % 2, 3 + intDiv(number, 1000) % 1000, 1003 + number % 1000]"
    server.insert(f"stacks SELECT number + 1, arrayMap(id -> toUInt64(id), {frames}) FROM numbers({count})")


def make_batches(server: ClickHouse, start: int, hosts: range, batches: int, rows: int, stacks: int, lost: int = 0) -> None:
    """The hosts run the service s0, go through the stacks in turn, and have a new container every two minutes."""

    def insert(table: str, each: int, columns: dict[str, str]) -> None:
        batch = f"(intDiv(number, {each}) % {batches})"
        shared = {
            "time": f"toDateTime({start} + 30 * {batch})",
            "duration_ns": "30000000000",
            "host": f"concat('host-', toString({hosts.start} + intDiv(number, {each * batches})))",
            "batch": batch,
            "version": "2",
        }
        every = {**shared, **columns}
        values = ", ".join(f"{value} AS c{index}" for index, value in enumerate(every.values())).replace("BATCH", batch)
        server.insert(f"{table} ({', '.join(every)}) SELECT {values} FROM numbers({len(hosts) * batches * each})")

    who = {"service": "'s0'", "comm": "'app'", "thread": "'worker'"}
    insert("samples", rows, {**who, "kind": "'cpu'", "stack": f"1 + number % {stacks}", "count": "1", "amount": str(PERIOD_NS)})
    counters = {"on_cpu_ns": str(rows * PERIOD_NS), "runnable_ns": "2000000", "latency": "[toUInt64(0), 2]", "latency_max_ns": "2000"}
    insert("counters", 1, {**who, "container": "toString(intDiv(BATCH, 4))", "lived_ns": "30000000000", **counters})
    losses = {"loss_names": "['cpu', 'cpu_ring_full']", "lost": f"[toUInt64(0), {lost}]", "kept": f"[toUInt64({rows}), 0]"}
    insert("batches", 1, {"from_ns": f"toInt64({start} + 30 * BATCH) * 1000000000", "period_ns": str(PERIOD_NS), **losses})
