"""The daemon's own processes, as /proc shows them."""

from contextlib import suppress
from pathlib import Path


def proc_status(pid: int) -> dict[str, str]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def children_of(pid: int) -> dict[int, str]:
    """Each child's PID, and the pilotlight command that it runs."""
    children = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if int(proc_status(int(entry.name))["PPid"]) == pid:
                children[int(entry.name)] = (entry / "cmdline").read_text().split("\0")[1]
    return children
