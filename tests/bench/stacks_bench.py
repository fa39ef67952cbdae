"""How many stacks reach their root and what each costs, beside perf; and our walker beside the kernel's."""

import os
import re
import statistics
import subprocess
import time
from collections import defaultdict
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Callable, Sequence

from harness.daemon import Daemon
from harness.family import process_tree, read_each
from harness.paths import BUILD, PILOTLIGHT, workload
from harness.programs import PROGRAMS, built
from harness.sandbox import Sandbox, Word
from harness.tables import print_table, spread

HZ = 4999
SECONDS = 3
ROUNDS = 3
PERF_MODES = {"fp": "perf, frame pointers", "dwarf": "perf, DWARF"}
LOADS: dict[str, Callable[[Sandbox], "subprocess.Popen[str]"]] = {
    **{name: PROGRAMS[name] for name in ("sqlite3", "python3", "xz")},
    "200 deep": lambda sandbox: sandbox.spawn(workload("shapes"), "deep", 200),
}


@dataclass
class Result:
    samples: float
    complete: float
    cpu_seconds: float
    size_bytes: float

    def less(self, earlier: "Result") -> "Result":
        return Result(*(mine - theirs for mine, theirs in zip(astuple(self), astuple(earlier))))


def cpu_seconds(pid: int) -> float:
    threads = (text for member in process_tree(pid) for text in read_each(f"/proc/{member}/task", "schedstat").values())
    return sum(int(text.split()[0]) for text in threads) / 1e9


def measure_ours(daemon: Daemon) -> Result:
    """Counts BPF's time for stacks and all of the daemon's processes, storing included."""

    def totals() -> Result:
        status = daemon.json("status")["collector"]
        stacks = status["stacks"]
        return Result(
            stacks["complete"] + stacks["incomplete"] + stacks["truncated"],
            stacks["complete"],
            cpu_seconds(daemon.process.pid) + status["counters"]["stack_ns"] / 1e9,
            stacks["record_bytes"],
        )

    daemon.text("resume", "POST")
    time.sleep(0.3)
    before = totals()
    time.sleep(SECONDS)
    result = totals().less(before)
    daemon.text("pause", "POST")
    return result


def run_timed(sandbox: Sandbox, *command: Word, output: Path) -> float:
    with output.open("w") as file:
        process = sandbox.spawn_outside(*command, stdout=file, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command} failed"
    return float(usage.ru_utime + usage.ru_stime)


def record_and_script(sandbox: Sandbox, pids: Sequence[int], mode: str, hz: int, span: float) -> Result:
    """Counts `perf record` and `perf script`. Its time in the kernel is charged to the load, and left out."""
    data, text = sandbox.directory / "perf.data", sandbox.directory / "perf.txt"
    options: list[Word] = ["--no-buildid", "--no-bpf-event", "-e", "cpu-clock", "-F", hz, "--call-graph", mode]
    scope = ["-p", ",".join(map(str, pids))]
    seconds = run_timed(sandbox, "perf", "record", *options, *scope, "-o", data, "sleep", str(span), output=text)
    seconds += run_timed(sandbox, "perf", "script", "--no-inline", "-F", "comm,ip,sym", "-i", data, output=text)
    stacks = text.read_text(errors="replace").strip().split("\n\n")
    complete = sum(bool(re.search(r"__libc_start_main|start_thread", stack)) for stack in stacks)
    return Result(len(stacks), complete, seconds, data.stat().st_size)


def compare_with_perf() -> None:
    rows = []
    for name, start in LOADS.items():
        results: dict[str, list[Result]] = defaultdict(list)
        with Sandbox() as sandbox:
            daemon = Daemon(sandbox, "--hz", HZ, "--bucket", "10s", "--disable", "offcpu,wakers,alloc,faults")
            pid = start(sandbox).pid
            daemon.wait_for_weight(HZ / 2)
            # Ours is measured once it is warm, so perf is spared what it spends on starting.
            starts = {mode: record_and_script(sandbox, [pid], mode, HZ, 0.05) for mode in PERF_MODES}
            for _ in range(ROUNDS):
                results["pilotlight"].append(measure_ours(daemon))
                for mode, tool in PERF_MODES.items():
                    results[tool].append(record_and_script(sandbox, [pid], mode, HZ, SECONDS).less(starts[mode]))
        for tool, runs in results.items():
            complete = spread([100 * run.complete / run.samples for run in runs], "%")
            costs = [1e6 * run.cpu_seconds / run.samples for run in runs]
            cost = spread(costs, " µs") if min(costs) > 0 else "less than its start varies"
            rows.append([name, tool, complete, cost, round(statistics.median(run.size_bytes / run.samples for run in runs))])
    header = ["program", "profiler", "reach the root", "CPU a sample", "bytes a sample from the kernel"]
    print_table(f"Native stacks at {HZ} Hz", header, rows)


def compare_walkers() -> None:
    flags = ["-D_GNU_SOURCE", "-O2", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"]
    runs = []
    for _ in range(ROUNDS):
        with Sandbox() as sandbox:
            pid = sandbox.spawn(built("shapes.c", "shapes_with_frame_pointers", "gcc", *flags), "deep", 27).pid
            tool = [BUILD / "bench" / "stack_cost", PILOTLIGHT, BUILD / "bench" / "stack_cost.bpf.o"]
            values = defaultdict(list)
            for line in sandbox.run(*tool, pid).splitlines():
                values[line.split()[0]].append(int(line.split()[1]))
        assert statistics.median(values["frames"]) == 32
        runs.append([statistics.median(values[str(method)]) - statistics.median(values["0"]) for method in range(5)])
    rows = [
        [what, *(spread([run[i] / 1000 for run in runs], " µs") for i in (ours, theirs))]
        + [spread([run[ours] / run[theirs] for run in runs], "×")]
        for what, theirs, ours in [("the user stack alone", 1, 2), ("both stacks, written to a ring", 3, 4)]
    ]
    print_table("BPF time for a 32-frame stack", ["work", "pilotlight", "bpf_get_stack", "ratio"], rows)


if __name__ == "__main__":
    compare_walkers()
    compare_with_perf()
