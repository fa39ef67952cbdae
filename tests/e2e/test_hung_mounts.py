"""A file system whose server stops answering costs only the processes that use it."""

import shutil
import signal
import time
from pathlib import Path

import pytest

from harness.crew import collector_status, symbol_counters
from harness.daemon import Daemon
from harness.paths import workload
from harness.sandbox import Sandbox, Word
from harness.waiting import wait_for

pytestmark = pytest.mark.full


class Mount:
    """FUSE, in a mount namespace of its own so that nothing else on the machine can run into it."""

    def __init__(self, sandbox: Sandbox) -> None:
        if not shutil.which("bindfs"):
            pytest.skip("needs bindfs")
        self.sandbox = sandbox
        self.source, self.point = sandbox.directory / "source", sandbox.directory / "point"
        self.source.mkdir()
        self.point.mkdir()
        self.server = sandbox.spawn_outside("unshare", "--mount", "bindfs", "-f", self.source, self.point)
        wait_for(lambda: str(self.point) in Path(f"/proc/{self.server.pid}/mounts").read_text(), "the mount")
        self.enter: list[Word] = ["nsenter", "--target", self.server.pid, "--mount"]

    def hang(self) -> None:
        self.server.send_signal(signal.SIGSTOP)
        self.sandbox.callback(self.recover)

    def recover(self) -> None:
        self.server.send_signal(signal.SIGCONT)


def test_a_program_on_a_hung_mount_holds_up_no_other(sandbox: Sandbox) -> None:
    mount = Mount(sandbox)
    shutil.copy(workload("waiting"), mount.source)
    process = sandbox.spawn_ready(*mount.enter, mount.point / "waiting", "deadlock")
    daemon = Daemon(sandbox, scope=["--cgroup", sandbox.cgroup / "later"])
    mount.hang()
    # The daemon meets the program only now.
    watched = sandbox.child_cgroup("later")
    (watched / "cgroup.procs").write_text(str(process.pid))
    wait_for(lambda: collector_status(daemon)["counters"]["blocked_stacks"] >= 3, "the blocked stacks")
    spinner = sandbox.spawn(workload("spinner_b"), cgroup=watched)
    daemon.wait_for_weight(50, ";_start;.*;main;spin_in_b")
    assert daemon.folded(kind="offcpu").weight("take_a_then_b") == 0

    mount.recover()
    daemon.wait_for_weight(1, ";take_a_then_b;", kind="offcpu")

    mount.hang()
    for ending in process, spinner:
        ending.kill()
    wait_for(lambda: symbol_counters(daemon)["files_open"] == 0, "the daemon to let go of the files")


def test_a_stack_that_cannot_be_read_holds_up_no_sample(sandbox: Sandbox) -> None:
    mount = Mount(sandbox)
    (mount.source / "stack").write_bytes(bytes(1 << 20))
    script = 'exec "$0" mapped_stack 1048576 < "$1"'
    sandbox.spawn_ready(*mount.enter, "sh", "-c", script, workload("waiting"), mount.point / "stack")
    mount.hang()
    daemon = Daemon(sandbox)
    sandbox.callback(mount.recover)
    wait_for(lambda: collector_status(daemon)["counters"]["blocked_stacks"] == 2, "the blocked stacks")
    sandbox.spawn(workload("spinner_b"))
    daemon.wait_for_weight(50, ";_start;.*;main;spin_in_b")
    assert daemon.folded(kind="offcpu").weight("over_untouched_pages") == 0

    mount.recover()
    daemon.wait_for_weight(1, ";over_untouched_pages;", kind="offcpu")


def test_stacks_that_wait_for_a_file_do_not_hold_back_the_watermark(sandbox: Sandbox) -> None:
    mount = Mount(sandbox)
    shutil.copy(workload("spinner_a"), mount.source)
    process = sandbox.spawn(*mount.enter, mount.point / "spinner_a", 600_000)
    daemon = Daemon(sandbox, "--bucket", "10s", scope=["--cgroup", sandbox.cgroup / "later"])
    mount.hang()
    (sandbox.child_cgroup("later") / "cgroup.procs").write_text(str(process.pid))
    while (asked := time.time()) < daemon.started + 35:
        watermark = daemon.json("status")["store"]["watermark"] or daemon.started
        assert asked - watermark < 21, "two buckets, and a second for a busy machine"
        time.sleep(0.5)
    assert collector_status(daemon)["stacks"]["gave_up_waiting"] > 0
