"""File systems of a test's own, to fill, to freeze or to slow down."""

import errno
import fcntl
import os
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

import pytest

from harness.sandbox import Sandbox, Word


FREEZE, THAW = 0xC0045877, 0xC0045878


def _mount(sandbox: Sandbox, *arguments: Word, name: str = "disk") -> Path:
    disk = sandbox.directory / name
    disk.mkdir()
    subprocess.run(["mount", *map(str, arguments), disk], check=True)
    sandbox.callback(lambda: subprocess.run(["umount", "--lazy", disk], check=True))
    return disk


def small_disk(sandbox: Sandbox, size: str, name: str = "disk") -> Path:
    return _mount(sandbox, "-t", "tmpfs", "-o", f"size={size}", "tmpfs", name=name)


def freezable_disk(sandbox: Sandbox) -> Path:
    image = sandbox.directory / "disk.img"
    subprocess.run(["mkfs.ext4", "-q", image, "512M"], check=True, stdout=subprocess.DEVNULL)
    return _mount(sandbox, "-o", "loop", image)


def slow_disk(sandbox: Sandbox) -> tuple[Path, Callable[[float], None]]:
    """A disk, and a call after which each write takes about so many seconds: its image lies on one that keeps freezing."""
    below = freezable_disk(sandbox)
    subprocess.run(["mkfs.ext4", "-q", below / "image", "300M"], check=True, stdout=subprocess.DEVNULL)
    disk = _mount(sandbox, "-o", "loop", below / "image", name="slow")
    done = threading.Event()

    def keep_freezing(seconds: float) -> None:
        handle = os.open(below, os.O_RDONLY)
        while not done.wait(0.001):
            fcntl.ioctl(handle, FREEZE)
            done.wait(seconds)
            fcntl.ioctl(handle, THAW)
        os.close(handle)

    def slow_down(seconds: float) -> None:
        thread = threading.Thread(target=keep_freezing, args=(seconds,))
        thread.start()
        sandbox.callback(thread.join)
        sandbox.callback(done.set)

    return disk, slow_down


@contextmanager
def frozen(disk: Path) -> Iterator[None]:
    """Meanwhile, every write to a disk from freezable_disk() blocks."""
    assert disk.is_mount() and disk.with_suffix(".img").exists()
    subprocess.run(["fsfreeze", "--freeze", disk], check=True)
    try:
        yield
    finally:
        subprocess.run(["fsfreeze", "--unfreeze", disk], check=True)


def fill_up(path: Path) -> None:
    with pytest.raises(OSError) as refusal, path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    assert refusal.value.errno == errno.ENOSPC
