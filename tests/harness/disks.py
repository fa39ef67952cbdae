"""File systems of a test's own, to fill or to freeze."""

import errno
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

import pytest

from harness.sandbox import Sandbox, Word


def _mount(sandbox: Sandbox, *arguments: Word) -> Path:
    disk = sandbox.directory / "disk"
    disk.mkdir()
    subprocess.run(["mount", *map(str, arguments), disk], check=True)
    sandbox.callback(lambda: subprocess.run(["umount", "--lazy", disk], check=True))
    return disk


def small_disk(sandbox: Sandbox, size: str) -> Path:
    return _mount(sandbox, "-t", "tmpfs", "-o", f"size={size}", "tmpfs")


def freezable_disk(sandbox: Sandbox) -> Path:
    image = sandbox.directory / "disk.img"
    subprocess.run(["mkfs.ext4", "-q", image, "512M"], check=True, stdout=subprocess.DEVNULL)
    return _mount(sandbox, "-o", "loop", image)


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
