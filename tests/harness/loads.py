"""The mixed load of the benchmarks and the soak, and what the daemon costs beside it."""

import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any, Sequence

from harness.daemon import Daemon
from harness.family import children_of
from harness.java import start_java
from harness.paths import workload_source
from harness.programs import PROGRAMS
from harness.runtimes import conda_prefix
from harness.sandbox import Sandbox
from harness.services import go_service


def start_mixed_load(sandbox: Sandbox) -> list[int]:
    """Redis under load, a JVM, Node.js, Python, a Go service with 10,000 goroutines, and a build that compiles two files at a time."""
    build = 'while :; do ls "$0"/*.c | xargs -P2 -n1 gcc -D_GNU_SOURCE -O2 -c -o /dev/null; done'
    started = [
        PROGRAMS["redis-server"](sandbox),
        start_java(sandbox, 17, "Split"),
        sandbox.spawn_ready(conda_prefix("nodejs=26") / "bin/node", workload_source("node_shapes.mjs"), "split"),
        sandbox.spawn_ready("/usr/bin/python3", workload_source("python_shapes.py"), "library"),
        go_service(sandbox, "/search,/cart,/health=2=20ms", "/lock=8", "/sleep=20", idle=10_000).process,
        sandbox.spawn("sh", "-c", build, workload_source(""), stderr=subprocess.DEVNULL),
    ]
    return [process.pid for process in started]


def family(daemon: Daemon) -> list[int]:
    return [daemon.process.pid, *children_of(daemon.process.pid)]


def figure(path: object, label: str) -> int:
    """The number after a label in a file of the kernel's."""
    return int(re.findall(rf"^{label}:?\s+(\d+)", Path(str(path)).read_text(), re.M)[0])


def cgroup_cpu_seconds(cgroup: Path) -> float:
    return figure(cgroup / "cpu.stat", "usage_usec") / 1e6


def pss_bytes(pids: Sequence[int]) -> int:
    """Without the rings, which count among the BPF maps."""
    total = 0
    for pid in pids:
        with suppress(OSError):
            mappings = re.findall(r"^([0-9a-f]+-.*)\n(?:.*\n)*?Pss: +(\d+)", Path(f"/proc/{pid}/smaps").read_text(), re.M)
            total += sum(1024 * int(kib) for line, kib in mappings if "bpf-map" not in line)
    return total


def memory_bytes(daemon: Daemon) -> int:
    return int(daemon.json("status")["collector"]["cost"]["bpf_bytes"]) + pss_bytes(family(daemon))


def accounted_daemon(sandbox: Sandbox, *flags: str, **options: Any) -> tuple[Daemon, Path]:
    """A daemon at its defaults, and a cgroup that counts the CPU time of all its processes."""
    cgroup = sandbox.enter_context(Sandbox()).cgroup
    enter = ("sh", "-c", 'echo 0 > "$0/cgroup.procs" && exec "$@"', cgroup)
    return Daemon(sandbox, "--bucket", "10s", *flags, prefix=enter, **options), cgroup
