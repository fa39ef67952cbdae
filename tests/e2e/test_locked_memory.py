"""Starting with little locked memory, when other programs hold the allowance for perf rings."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.daemon import Daemon
from harness.paths import PILOTLIGHT, ROOT, workload
from harness.sandbox import Sandbox

# The allowance is counted by real user ID. One of the test's own leaves root's to other programs.
OWN_ALLOWANCE = ["setpriv", "--ruid=54321"]
WITHOUT_IPC_LOCK = "-ipc_lock"


def capabilities_of_the_unit() -> str:
    line = re.findall(r"(?m)^CapabilityBoundingSet=(.*)", (ROOT / "systemd/pilotlight.service").read_text())[0]
    return ",".join(["-all", *("+" + name.removeprefix("CAP_").lower() for name in line.split())])


def limited(sandbox: Sandbox, kib: int, capabilities: str) -> list[str]:
    allowance_kib = Path("/proc/sys/kernel/perf_event_mlock_kb").read_text().strip()
    sandbox.spawn_ready(*OWN_ALLOWANCE, workload("perf_hog"), allowance_kib)
    return ["prlimit", f"--memlock={kib << 10}", *OWN_ALLOWANCE, f"--bounding-set={capabilities}"]


@pytest.mark.parametrize("is_unit", [True, False], ids=["unit", "no_ipc_lock"])
def test_it_starts_and_follows_processes(sandbox: Sandbox, is_unit: bool) -> None:
    daemon = Daemon(sandbox, prefix=limited(sandbox, 256, capabilities_of_the_unit() if is_unit else WITHOUT_IPC_LOCK))
    for _ in range(300):  # enough events to wrap a small ring
        sandbox.run("true")
    sandbox.run(workload("spinner_a"), 300)
    daemon.wait_for_weight(10, "main;.*spin_in_a", comm="spinner_a")
    assert daemon.log().count("locked memory is short") == (0 if is_unit else 1)


def test_with_no_locked_memory_the_remedy_is_named(sandbox: Sandbox) -> None:
    command = [*limited(sandbox, 0, WITHOUT_IPC_LOCK), str(PILOTLIGHT), "run", "--stacks-only=-", "true"]
    result = subprocess.run(command, text=True, capture_output=True)
    assert result.returncode == 1 and "CAP_IPC_LOCK" in result.stderr and "ulimit -l" in result.stderr
