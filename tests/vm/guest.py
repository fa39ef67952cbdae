"""Runs a command in a guest: `python3 -m vm.guest 6.1 COMMAND…`, or `make guest`."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Sequence

from harness.paths import CACHE, ROOT
from vm.kernels import build_initramfs, kernel_directory

# With a thread for each CPU, QEMU 7.2 crashes an x86 guest that sets or clears a busy kprobe, even through tracefs alone.
X86_QEMU = "qemu-system-x86_64 -cpu Nehalem -accel tcg,thread=single"
TIME_LIMIT_SECONDS = 3600
# A kernel that hangs says where, and ends.
END_ON_HANG = "panic=-1 oops=panic softlockup_panic=1 sysctl.kernel.hung_task_panic=1 sysctl.kernel.panic_on_rcu_stall=1"


@dataclass
class Machine:
    qemu: str
    console: str
    kernel: Path
    root: Path


def run_in_guest(version: str, command: Sequence[str], init: str = "shell", machine: Optional[Machine] = None) -> int:
    """Copies the console to standard output, and returns the command's exit status."""
    machine = machine or Machine(X86_QEMU, "ttyS0", kernel_directory(version), Path("/"))
    environment = {
        "PATH": os.environ["PATH"],
        "PILOTLIGHT_GUEST": version,
        "PILOTLIGHT_GUEST_INIT": init,
        "PILOTLIGHT_TEST_CACHE": str(CACHE),
    }
    job = shlex.join(["env", "-C", str(ROOT), *(f"{name}={value}" for name, value in environment.items()), *command])
    status = 1
    with tempfile.TemporaryDirectory() as scratch:
        initramfs = build_initramfs(machine.kernel, machine.root, job, Path(scratch))
        options = f"console={machine.console} quiet loglevel=3 mitigations=off {END_ON_HANG}"
        share = "security_model=none,readonly=on,multidevs=remap"
        qemu = [
            *f"timeout --foreground {TIME_LIMIT_SECONDS} {machine.qemu} -smp 2 -m 3G".split(),
            *"-nodefaults -nic none -display none -serial stdio -no-reboot".split(),
            *("-kernel", str(machine.kernel / "vmlinuz"), "-initrd", str(initramfs)),
            *("-append", f'{options} guest_init={init} guest_project="{ROOT}"'),
            *("-virtfs", f"local,path={machine.root},mount_tag=host,{share}"),
            *("-virtfs", f"local,path={ROOT},mount_tag=project,{share}"),
        ]
        with subprocess.Popen(qemu, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace") as guest:
            for line in guest.stdout or ():
                print(line, end="", flush=True)
                if found := re.search(r"guest exit status: (\d+)", line):
                    status = int(found[1])
    return status


if __name__ == "__main__":
    sys.exit(run_in_guest(sys.argv[1], sys.argv[2:], os.environ.get("INIT", "shell")))
