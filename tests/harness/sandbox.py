"""A cgroup and a directory of a test's own. Tests profile only what they start in it."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Optional, Union

from harness.waiting import PATIENCE_SECONDS, wait_for

Word = Union[str, int, Path]


def cgroup_mount(kind: str = "cgroup2", controller: str = "rw") -> Optional[Path]:
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, point, found, options, *_ = line.split()
        if found == kind and controller in options.split(","):
            return Path(point)
    return None


def remove_cgroup(cgroup: Path) -> None:
    """Ends the processes in a cgroup that a test made, and removes it with those below it."""

    def removed() -> bool:
        for directory, _, _ in os.walk(cgroup, topdown=False):
            with suppress(OSError):
                for pid in Path(directory, "cgroup.procs").read_text().split():
                    if int(pid) > 0:
                        os.kill(int(pid), signal.SIGKILL)
                os.rmdir(directory)
        return not cgroup.exists()

    wait_for(removed, f"{cgroup} to empty")


class Sandbox(ExitStack):
    """On exit, ends every process started in it and removes its cgroups and directory."""

    def __init__(self) -> None:
        super().__init__()
        self.directory = Path(tempfile.mkdtemp(prefix="pilotlight-test-"))
        self.directory.chmod(0o755)  # the server and the reader run as another user
        self.callback(shutil.rmtree, self.directory, ignore_errors=True)
        root = cgroup_mount()
        assert root, "the tests need a writable cgroup v2 mount"
        self.cgroup = self._home = self.make_cgroup(root / self.directory.name)

    def make_cgroup(self, path: Path) -> Path:
        path.mkdir(parents=True)
        self.callback(remove_cgroup, path)
        return path

    def child_cgroup(self, name: str) -> Path:
        """A cgroup below the sandbox's, such as "web.service"."""
        return self.make_cgroup(self.cgroup / name)

    def limited_cgroup(self, percent: int, name: str = "limited") -> Path:
        """A cgroup for spawn(also_in=…) whose quota is `percent` of one CPU."""
        if v1 := cgroup_mount("cgroup", "cpu"):
            path = self.make_cgroup(v1 / f"{self.directory.name}-{percent}")
            (path / "cpu.cfs_quota_us").write_text(str(percent * 1000))
            return path
        (self.cgroup / "cgroup.subtree_control").write_text("+cpu")
        self._home = self.child_cgroup("unlimited")  # a cgroup that hands out a controller holds no process
        path = self.child_cgroup(name)
        (path / "cpu.max").write_text(f"{percent * 1000} 100000")
        return path

    def spawn(
        self, *command: Word, cgroup: Optional[Path] = None, also_in: Optional[Path] = None, **options: Any
    ) -> "subprocess.Popen[str]":
        """Starts a command in the sandbox's cgroup. `options` are Popen's; output is piped."""

        def enter() -> None:
            for target in filter(None, [cgroup or self._home, also_in]):
                (target / "cgroup.procs").write_text("0")

        return self.spawn_outside(*command, preexec_fn=enter, **options)

    def spawn_ready(self, *command: Word, **options: Any) -> "subprocess.Popen[str]":
        """Starts a workload, and waits until it prints "ready"."""
        process = self.spawn(*command, **options)
        assert process.stdout and process.stdout.readline() == "ready\n"
        return process

    def spawn_outside(self, *command: Word, **options: Any) -> "subprocess.Popen[str]":
        """Starts a command that a daemon scoped to the sandbox does not see."""
        options = {"cwd": self.directory, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        process = subprocess.Popen([str(word) for word in command], text=True, **options)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def run(self, *command: Word, **options: Any) -> str:
        """Runs a command in the sandbox's cgroup to its successful end, and returns its output."""
        process = self.spawn(*command, **options)
        output, _ = process.communicate(timeout=4 * PATIENCE_SECONDS)
        assert process.returncode == 0, f"{command} exited with {process.returncode}"
        return output
