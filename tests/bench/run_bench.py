"""`run` beside 0x and py-spy, each at about 1,000 Hz: what it costs the program, and the wait after."""

import os
import statistics
import subprocess
import time
from typing import NamedTuple, Sequence

from harness.paths import PILOTLIGHT, workload_source
from harness.runtimes import conda_prefix, npm_prefix
from harness.sandbox import Sandbox, Word
from harness.tables import print_table, spread

ROUNDS = int(os.environ.get("ROUNDS", 9))


class Timing(NamedTuple):
    work_seconds: float  # by the program's own clock
    work_cpu_seconds: float
    other_seconds: float  # before and after the work, until the flame graph is written


def time_once(command: Sequence[Word], picture: str) -> Timing:
    with Sandbox() as sandbox:
        started = time.monotonic()
        # py-spy's status says nothing: it often fails to reap a child that has ended.
        output, _ = sandbox.spawn(*command, stderr=subprocess.DEVNULL).communicate()
        whole = time.monotonic() - started
        assert not picture or list(sandbox.directory.glob(picture)), f"{command} wrote no flame graph"
    wall, cpu = map(float, output.partition("worked ")[2].split()[:2])
    return Timing(wall, cpu, whole - wall)


def compare(title: str, commands: dict[str, tuple[Sequence[Word], str]]) -> None:
    rounds = [{name: time_once(*command) for name, command in commands.items()} for _ in range(ROUNDS)]
    alone = Timing(*(statistics.median(column) for column in zip(*(timings["none"] for timings in rounds))))
    rows = [
        [
            name,
            spread([timings[name].work_seconds / alone.work_seconds for timings in rounds]),
            spread([timings[name].work_cpu_seconds / alone.work_cpu_seconds for timings in rounds]),
            spread([timings[name].other_seconds for timings in rounds], " s"),
            spread([timings[name].other_seconds + timings[name].work_seconds for timings in rounds], " s"),
        ]
        for name in commands
    ]
    header = ["profiler", "the work's time, as a multiple", "its CPU time", "time before and after it", "from launch to flame graph"]
    print_table(f"{title}, {alone.work_seconds:.1f} s of work", header, rows)


node: list[Word] = ["node", workload_source("timed_work.js")]
python: list[Word] = ["/usr/bin/python3", workload_source("timed_work.py")]
py_spy = conda_prefix("py-spy") / "bin/py-spy"
compare(
    "Node.js",
    {
        "none": (node, ""),
        "pilotlight run": ([PILOTLIGHT, "run", *node], "*/flamegraph.html"),
        "0x": ([npm_prefix("0x@6.0.0") / "node_modules/.bin/0x", "--", *node], "*/flamegraph.html"),
    },
)
compare(
    "Python",
    {
        "none": (python, ""),
        "pilotlight run": ([PILOTLIGHT, "run", *python], "*/flamegraph.html"),
        "py-spy": ([py_spy, "record", "--rate", 997, "-o", "out.svg", "--", *python], "out.svg"),
    },
)
