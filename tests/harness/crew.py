"""Runs the workloads built on crew.h, and sets what they report beside what the daemon saw."""

import json
from typing import Any

from harness.daemon import Daemon
from harness.paths import workload
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for

Row = dict[str, Any]
STATES = ("on_cpu_ns", "runnable_ns", "sleeping_ns", "uninterruptible_ns")


def run_crew(sandbox: Sandbox, daemon: Daemon, program: str, *arguments: Word, **options: Any) -> dict[str, Row]:
    """Each thread's own report, by the name that it started with, once the daemon has named all it saw."""
    reports = map(json.loads, sandbox.run(workload(program), *arguments, **options).splitlines())
    settle(daemon)
    return {report["name"]: report for report in reports}


def settle(daemon: Daemon) -> None:
    """A query waits only two seconds for names, and a busy machine can take longer."""
    daemon.json("processes")
    wait_for(lambda: collector_status(daemon)["stacks"]["waiting"] == 0, "all stacks to be named")


def view(daemon: Daemon, route: str, **query: Any) -> Any:
    """A view of all that the daemon has seen, unless `from_` says otherwise."""
    return daemon.json(route, **{"from_": f"{daemon.started - 1:.3f}", **query})


def threads_by_tid(daemon: Daemon, route: str = "scheduler", **query: Any) -> dict[int, Row]:
    return {thread["tid"]: thread for thread in view(daemon, route, **query)["threads"]}


def off_cpu_ns(thread: Row) -> int:
    return sum(int(thread[state]) for state in STATES[1:])


def collector_status(daemon: Daemon) -> Any:
    return daemon.json("status")["collector"]


def symbol_counters(daemon: Daemon) -> Any:
    return collector_status(daemon)["symbols"]
