"""Drives the workloads that allocate on demand."""

import subprocess
from pathlib import Path
from typing import Any

from harness.daemon import Daemon
from harness.waiting import wait_for

JVM_FLAG = "-XX:+DTraceAllocProbes"


def do_rounds(process: "subprocess.Popen[str]", rounds: int) -> list[int]:
    """Returns the numbers that the workload then reports, of which the first is its bytes so far."""
    assert process.stdin and process.stdout
    print(rounds, file=process.stdin, flush=True)
    return [int(word) for word in process.stdout.readline().split()] if rounds >= 0 else []


def watch_of(daemon: Daemon, pid: int) -> Any:
    """What the status says of the probes on a process, or None."""
    return next((session for session in daemon.json("status")["collector"]["alloc"] if session["pid"] == pid), None)


def wait_until_armed(daemon: Daemon, pid: int) -> None:
    wait_for(lambda: bool((watch_of(daemon, pid) or {}).get("state") == "armed"), "probes to be armed")


def has_breakpoints(pid: int) -> bool:
    """Whether any code in the process differs from its file, as a uprobe makes it."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights, offset, _, inode = line.split()[:5]
            start, end = (int(word, 16) for word in span.split("-"))
            if "x" in rights and int(inode):
                memory.seek(start)
                code = Path(f"/proc/{pid}/map_files/{start:x}-{end:x}").read_bytes()[int(offset, 16) :][: end - start]
                if memory.read(len(code)) != code:
                    return True
    return False
