"""What the preload library and the JVM's probe cost, beside heaptrack and memleak where they are installed.

A shared machine changes speed from one second to the next, so the programs that are compared take
turns many times on one CPU, and each is charged its own CPU time.
"""

import os
import random
import shutil
import statistics
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable

from harness.allocation import do_rounds, wait_until_armed, watch_of
from harness.daemon import Daemon
from harness.java import start_java
from harness.paths import BUILD, workload
from harness.sandbox import Sandbox, Word
from harness.tables import median_interval, print_table, rounded
from harness.waiting import wait_for

PINNED: list[Word] = ["taskset", "-c", max(os.sched_getaffinity(0))]
MEMLEAK = shutil.which("memleak") or shutil.which("memleak-bpfcc")


def ways(sandbox: Sandbox) -> dict[str, list[Word]]:
    """The prefix that starts a program in each way."""
    found: dict[str, list[Word]] = {
        "alone": [],
        "nothing, as a control": [],
        "libpilotlight-heap.so": ["env", f"LD_PRELOAD={shutil.copy(BUILD / 'libpilotlight-heap.so', sandbox.directory)}"],
    }
    for library in Path("/usr/lib").glob("heaptrack/libheaptrack_preload.so"):
        found["heaptrack"] = ["env", f"LD_PRELOAD={library}", "DUMP_HEAPTRACK_OUTPUT=/dev/null"]
    if MEMLEAK:
        found["memleak"] = []
    return found


def attach(sandbox: Sandbox, daemon: Daemon, way: str, pid: int) -> None:
    if way.endswith(".so"):
        wait_until_armed(daemon, pid)
    elif way == "memleak" and MEMLEAK:
        tool = sandbox.spawn_outside(MEMLEAK, "-p", pid, 3600, env={**os.environ, "PYTHONUNBUFFERED": "1"})
        assert tool.stdout and tool.stdout.readline()
        time.sleep(3)


def take_turns(measures: dict[str, Callable[[], float]], seconds: float) -> dict[str, list[float]]:
    results: dict[str, list[float]] = {way: [] for way in measures}
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for way, measure in measures.items():
            results[way].append(measure())
    return results


def pair_costs(sandbox: Sandbox, daemon: Daemon) -> dict[str, str]:
    def start(way: str, prefix: list[Word]) -> Callable[[], float]:
        process = sandbox.spawn_ready(*PINNED, *prefix, workload("malloc_pairs"), stdin=subprocess.PIPE)
        attach(sandbox, daemon, way, process.pid)

        def measure() -> float:
            assert process.stdin and process.stdout
            print(1, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        return measure

    times = take_turns({way: start(way, prefix) for way, prefix in ways(sandbox).items()}, 5)
    return {way: median_interval([ns - alone for ns, alone in zip(each, times["alone"])], " ns") for way, each in times.items()}


def redis_turns(sandbox: Sandbox, daemon: Daemon) -> dict[str, float]:
    """Each way's CPU time as a multiple of that alone. All servers and their clients run at once, so the scheduler makes them take turns."""
    prefixes = ways(sandbox)
    servers: dict[str, tuple[int, Path]] = {}
    for way in random.sample(list(prefixes), len(prefixes)):
        socket = sandbox.directory / f"{len(servers)}.sock"
        server = sandbox.spawn(*PINNED, *prefixes[way], "redis-server", "--port", 0, "--unixsocket", socket, "--save", "")
        wait_for(socket.exists, "redis to listen")
        attach(sandbox, daemon, way, server.pid)
        servers[way] = (server.pid, socket)

    def cpu_ns(way: str) -> int:
        return int(Path(f"/proc/{servers[way][0]}/schedstat").read_text().split()[0])

    def load(way: str) -> "subprocess.Popen[str]":
        options = ["-q", "-P", "16", "-n", "40000", "-r", "1000", "-t", "set,get,hset,zadd"]
        return sandbox.spawn_outside(*PINNED, "redis-benchmark", "-s", servers[way][1], *options)

    def turn() -> dict[str, int]:
        before = {way: cpu_ns(way) for way in servers}
        for client in [load(way) for way in random.sample(list(servers), len(servers))]:
            client.communicate()
        return {way: cpu_ns(way) - before[way] for way in servers}

    turn()  # fills the keys
    turns = [turn() for _ in range(3)]
    return {way: statistics.median(times[way] / times["alone"] for times in turns) for way in servers}


def redis_costs() -> dict[str, str]:
    """Two like servers differ by several percent for life, with their addresses and hash seeds, so each round has new ones."""
    rounds = []
    for _ in range(20):
        with Sandbox() as sandbox:
            rounds.append(redis_turns(sandbox, Daemon(sandbox, "--bucket", "10s")))
    return {way: median_interval([100 * (ratios[way] - 1) for ratios in rounds], "%") for way in rounds[0]}


def jvm_costs(sandbox: Sandbox, daemon: Daemon) -> list[str]:
    """A hit is counted at twice its cost in a tight loop, as the budget counts it."""
    process = start_java(sandbox, 17, "-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "Allocating")
    do_rounds(process, 200_000)
    wait_until_armed(daemon, process.pid)

    def counts() -> tuple[int, int, int]:
        time.sleep(1.2)  # the status follows the hits once a second
        return do_rounds(process, 0)[0], watch_of(daemon, process.pid)["hits"], daemon.json("status")["collector"]["counters"]["alloc_samples"]

    do_rounds(process, 500_000)
    before = counts()
    for _ in range(50):
        due = time.monotonic() + 0.1
        do_rounds(process, 12_207)
        with suppress(ValueError):
            time.sleep(due - time.monotonic())
    allocated, hits, stacks = (after - earlier for after, earlier in zip(counts(), before))
    status = daemon.json("status")["collector"]
    stack_ns = status["counters"]["stack_ns"] / sum(count for name, count in status["counters"].items() if name.endswith("_samples"))
    hit_ns = watch_of(daemon, process.pid)["hit_cost_ns"]
    percent = 100 * (2 * hits * hit_ns + stacks * stack_ns) / allocated
    return [rounded(hits / allocated * 1e9), f"{hit_ns} ns", rounded(stacks / allocated * 1e9), f"{rounded(percent)}%"]


if __name__ == "__main__":
    # Each has its own sandbox, since a process under heaptrack locks its output until it ends.
    with Sandbox() as box:
        pairs = pair_costs(box, Daemon(box, "--bucket", "10s"))
    redis = redis_costs()
    rows = [[way, pairs[way], redis[way]] for way in pairs if way != "alone"]
    print_table("Following live blocks", ["tool", "added to a malloc and free", "added to redis's CPU time"], rows)
    rows = []
    for label, budget in {"within the default budget": "2", "never resting": "100"}.items():
        with Sandbox() as box:
            rows.append([label, *jvm_costs(box, Daemon(box, "--bucket", "10s", "--alloc-budget", budget))])
    print_table("A JVM at 1 GB a second", ["probe", "hits a GB", "a hit", "stacks a GB", "of one CPU"], rows)
