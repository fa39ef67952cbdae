"""Fetches a Debian kernel, and builds the initramfs that boots it."""

import fcntl
import lzma
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness.paths import CACHE

KERNELS = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
# Too old to profile, and from another release of Debian.
OLD_KERNELS = {"5.10": "bullseye"}
# In loading order. A kernel may have some built in.
MODULES = """virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci netfs fscache
9pnet 9pnet_virtio 9p overlay""".split()


def collect_kernel(tree: Path, target: Path) -> None:
    """Copies the image and the modules that a guest needs to `target`."""
    target.mkdir(exist_ok=True)
    for module in MODULES:
        for path in (tree / "lib/modules").rglob(f"{module}.ko*"):
            code = path.read_bytes()
            (target / f"{module}.ko").write_bytes(lzma.decompress(code) if path.suffix == ".xz" else code)
    shutil.copy(next(tree.glob("boot/vmlinuz-*")), target / "vmlinuz")


def use_suite(suite: str, scratch: Path) -> list[str]:
    """Returns apt's options for another suite of the host's own mirror, with its lists in `scratch`."""
    listing = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    mirror = subprocess.check_output(listing, text=True).split()[0]
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (scratch / "sources.list").write_text(f"deb [signed-by={keyring}] {mirror} {suite} main\n")
    (scratch / "lists/partial").mkdir(parents=True)
    options = [
        f"-oDir::Etc::SourceList={scratch}/sources.list",
        "-oDir::Etc::SourceParts=-",
        f"-oDir::State::Lists={scratch}/lists",
        f"-oDir::Cache={scratch}",
        "-oDir::State::Status=/dev/null",
    ]
    subprocess.run(["apt-get", "-q", *options, "update"], check=True)
    return options


def unpack_kernel(version: str, target: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        scratch.chmod(0o777)  # apt downloads as a user of its own
        options = use_suite(OLD_KERNELS[version], scratch) if version in OLD_KERNELS else []
        metapackage = KERNELS.get(version, "linux-image-amd64")
        depends = subprocess.check_output(["apt-cache", *options, "depends", metapackage], text=True)
        package = re.findall(r"Depends: (linux-image-\S+)", depends)[0]
        subprocess.run(["apt-get", "-q", *options, "download", package], cwd=scratch, check=True)
        subprocess.run(["dpkg", "-x", next(scratch.glob("*.deb")), scratch], check=True)
        collect_kernel(scratch, target)


def kernel_directory(version: str) -> Path:
    directory = CACHE / f"linux-{version}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "kernel.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / "vmlinuz").exists():
            unpack_kernel(version, directory)
    return directory


def build_initramfs(kernel: Path, root: Path, job: str, scratch: Path) -> Path:
    """`job` is the shell script that the guest runs."""
    tree = scratch / "initramfs"
    (tree / "modules").mkdir(parents=True)
    for order, module in enumerate(MODULES):
        for path in kernel.glob(f"{module}.ko"):
            shutil.copy(path, tree / "modules" / f"{order:02}-{path.name}")
    shutil.copy(root / "bin/busybox", tree)
    shutil.copy(Path(__file__).with_name("init"), tree)
    (tree / "job").write_text(job)
    subprocess.run("find . | cpio --quiet -o -H newc > ../initrd", shell=True, cwd=tree, check=True)
    return scratch / "initrd"
