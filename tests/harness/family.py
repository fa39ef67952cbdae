"""Processes and threads as /proc shows them. Any of them may end between a listing and a read."""

import os
from contextlib import suppress
from pathlib import Path

SERVER, READER = "daemon-server", "read-files"
ENDED = (FileNotFoundError, ProcessLookupError)


def read_each(directory: str, name: str = "") -> dict[int, str]:
    """The text of each numbered entry, or of a file in it, for those that last until they are read."""
    texts = {}
    with suppress(*ENDED):
        for number in filter(str.isdigit, os.listdir(directory)):
            with suppress(*ENDED):
                texts[int(number)] = Path(directory, number, name).read_text(errors="replace")
    return texts


def thread_statuses(pid: int) -> dict[int, dict[str, str]]:
    """The fields of `status`, by thread ID."""
    return {
        tid: {name: value.strip() for name, _, value in (line.partition(":") for line in text.splitlines())}
        for tid, text in read_each(f"/proc/{pid}/task", "status").items()
    }


def proc_status(pid: int) -> dict[str, str]:
    """Empty once the process has gone."""
    return thread_statuses(pid).get(pid, {})


def is_running(pid: int) -> bool:
    return proc_status(pid).get("State", "X")[0] not in "XZ"


def peak_megabytes(pid: int) -> float:
    """The most that was ever resident, or 0 for a process that has ended."""
    return int(proc_status(pid).get("VmHWM", "0").split()[0]) / 1024


def children_of(pid: int) -> list[int]:
    return [int(child) for text in read_each(f"/proc/{pid}/task", "children").values() for child in text.split()]


def process_tree(pid: int) -> list[int]:
    """A process and its descendants, parents first."""
    return [pid, *(member for child in children_of(pid) for member in process_tree(child))]


def _arguments_of(pid: int) -> list[str]:
    with suppress(*ENDED):
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")[1:]
    return []


def helpers_of(pid: int, role: str) -> list[int]:
    """The running children of a pilotlight that have this role."""
    return [child for child in children_of(pid) if _arguments_of(child)[:1] == [role]]
