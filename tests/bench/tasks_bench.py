"""What reading parked tasks costs at the daemon's defaults, by their number."""

import time
from typing import Callable

from harness.daemon import Daemon
from harness.loads import accounted_daemon
from harness.paths import workload_source
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox, Word
from harness.services import go_service
from harness.tables import print_table, rounded

SECONDS = 30


def asyncio_tasks(python: Word, count: int) -> Callable[[Sandbox], object]:
    return lambda sandbox: sandbox.spawn_ready(python, workload_source("python_tasks.py"), "crowd", count)


def figures(daemon: Daemon) -> list[float]:
    tasks = daemon.json("status")["collector"]["tasks"]
    return [time.monotonic(), tasks["cpu_ns"], tasks["samples"], tasks["moved"]]


def main() -> None:
    loads: dict[str, Callable[[Sandbox], object]] = {
        "1,000 goroutines": lambda sandbox: go_service(sandbox, "/lock=8", idle=1000),
        "10,000 goroutines": lambda sandbox: go_service(sandbox, "/lock=8", idle=10_000),
        "100,000 goroutines": lambda sandbox: go_service(sandbox, "/lock=8", idle=100_000),
        "1,000 asyncio tasks, Python 3.11": asyncio_tasks("/usr/bin/python3", 1000),
        "100,000 asyncio tasks, Python 3.11": asyncio_tasks("/usr/bin/python3", 100_000),
        "1,000 asyncio tasks, Python 3.14": asyncio_tasks(conda_prefix("python=3.14") / "bin/python3", 1000),
    }
    with Sandbox() as outer:
        daemons = {}
        for name, start in loads.items():  # side by side, each under a daemon of its own
            sandbox = outer.enter_context(Sandbox())
            start(sandbox)
            daemons[name] = accounted_daemon(sandbox)[0]
        for daemon in daemons.values():
            daemon.wait_for_tasks(150)
        before = {name: figures(daemon) for name, daemon in daemons.items()}
        time.sleep(SECONDS)
        rows = []
        for name, daemon in daemons.items():
            seconds, cpu_ns, samples, moved = (after - first for first, after in zip(before[name], figures(daemon)))
            rows.append([name, f"{rounded(cpu_ns / seconds / 1e7)}%", rounded(samples / seconds), f"{rounded(100 * moved / (samples + moved))}%"])
    print_table("Reading parked tasks", ["process", "of one CPU", "tasks read a second", "dropped as moved"], rows)


if __name__ == "__main__":
    main()
