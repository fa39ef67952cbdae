"""A frozen disk, a process that keeps its memory locked, and a saturated host cost no samples."""

import json
import subprocess
import time

import pytest

from harness.crew import collector_status, settle
from harness.daemon import Daemon
from harness.disks import freezable_disk, frozen
from harness.java import start_java
from harness.paths import workload
from harness.sandbox import Sandbox
from harness.waiting import wait_for

# A write to a frozen disk's page holds its mapping, and mprotect() waits for that with the mmap lock held.
LOCKER = """
import ctypes, mmap, sys, threading, time

def before():
    while not writing.is_set():
        pass
    time.sleep(1)

def after():
    while True:
        pass

# Too long to travel with a sample, so the collector must read it.
after.__code__ = after.__code__.replace(co_filename="long/" * 2000)

def lock():
    sys.stdin.readline()
    writing.set()
    time.sleep(0.3)
    protect(ctypes.c_void_p(address), 4096, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)

def write():
    writing.wait()
    ctypes.memset(address, 1, 1)

with open(sys.argv[1], "wb+") as file:
    file.truncate(4096)
    page = mmap.mmap(file.fileno(), 4096)
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
protect = ctypes.CDLL(None).mprotect
writing = threading.Event()
threading.Thread(target=write).start()
threading.Thread(target=lock).start()
print("ready", flush=True)
before()
after()
"""


def test_no_sample_is_lost_while_the_stores_disk_is_frozen(sandbox: Sandbox) -> None:
    """Each sample brings a copy of its stack, so the ring would fill in about a second."""
    disk = freezable_disk(sandbox)
    daemon = Daemon(sandbox, "--hz", 251, "--unwind", "copy", db=disk / "profiles.db")
    sandbox.run(workload("scheduling"), "split", 200)
    settle(daemon)
    with frozen(disk):
        time.sleep(1.5)
        before = time.time()
        sandbox.run(workload("scheduling"), "split", 3000)
    wait_for(lambda: not daemon.json("functions", from_="-1s")["quality"]["gaps"], "the collector to catch up")
    settle(daemon)
    status = collector_status(daemon)
    assert not any(status["losses"].values()) and status["stacks"]["record_bytes"] > 2 << 20
    assert daemon.folded().total == status["counters"]["cpu_samples"]
    assert daemon.folded(from_=f"{before:.3f}").share(";(sixty|thirty|ten)") > 0.95


def test_a_process_that_keeps_its_memory_locked_holds_up_no_other(sandbox: Sandbox, daemon: Daemon) -> None:
    disk = freezable_disk(sandbox)
    locker = sandbox.spawn_ready("/usr/bin/python3", "-c", LOCKER, disk / "page", stdin=subprocess.PIPE)
    daemon.wait_for_weight(20, ";before ")
    assert locker.stdin
    with frozen(disk):
        print(file=locker.stdin, flush=True)
        wait_for(lambda: f"the memory of process {locker.pid} is locked" in daemon.log(), "the read to time out")
        sandbox.run(workload("scheduling"), "split", 500)
        daemon.wait_for_weight(10, ";sixty")
    daemon.wait_for_weight(5, ";after ")


@pytest.mark.full
def test_a_daemon_that_starts_among_a_hundred_spinners_gives_up_on_no_stack(sandbox: Sandbox) -> None:
    java = start_java(sandbox, 17, "Split")
    sandbox.spawn_ready(workload("storms"), "spinners", 100)
    daemon = Daemon(sandbox, "--bucket", "10s", "--cpu-budget", 1)
    time.sleep(30)
    settle(daemon)
    status = collector_status(daemon)
    assert status["stacks"]["gave_up_waiting"] == 0 and not any(status["losses"].values()), json.dumps(status)
    assert status["hz"] == 99
    assert daemon.folded(pid=java.pid, kind="wall").share(r"\[incomplete\]") < 0.05
