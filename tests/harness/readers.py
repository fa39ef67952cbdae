"""The daemon's file readers, as /proc shows them."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.daemon import Daemon


def status_of(pid: int) -> dict[str, str]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def is_running(pid: int) -> bool:
    with suppress(OSError):
        return not status_of(pid)["State"].startswith("Z")
    return False


def readers_of(daemon: Daemon) -> list[int]:
    found = []
    for children in Path(f"/proc/{daemon.process.pid}/task").glob("*/children"):
        for pid in map(int, children.read_text().split()):
            with suppress(OSError):
                if status_of(pid)["Name"] == "pilotlight-read" and is_running(pid):
                    found.append(pid)
    return found


def peak_megabytes(pid: int) -> float:
    """The most that was ever resident, or 0 for a process that has ended."""
    with suppress(OSError, KeyError):
        return int(status_of(pid)["VmHWM"].split()[0]) / 1024
    return 0


def symbol_counters(daemon: Daemon) -> Any:
    status = daemon.json("status")
    return status.get("collector", status)["symbols"]
